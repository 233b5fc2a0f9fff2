// The CUDA driver, opened at run time.
#pragma once

#include "backends/cuda/compiler.hpp"
#include "backends/cuda_hip/gpu.hpp"

namespace isokern::cuda {

/// Returns the driver's functions. Throws DeviceError if there is no driver.
const cuda_hip::Api& api();

/// Starts the driver, and returns the number of GPUs.
int count_devices();
int count_multiprocessors(int ordinal);
Architecture architecture_of(int ordinal);

/// Opens a GPU. It retains for good the device's primary context, which the CUDA runtime and the libraries on it share.
cuda_hip::Gpu open_gpu(int ordinal);

}  // namespace isokern::cuda

// Chooses the native baseline for a device's backend.
#include "bench/baselines/baseline.hpp"

#include <isokern/error.hpp>

#include "backends/cuda/api.hpp"
#include "backends/hip/api.hpp"

namespace isokern::bench {

std::unique_ptr<Baseline> make_baseline(const Device& device) {
  const std::string& backend = device.info().backend;
  if (backend == "cpu") return make_openmp_baseline(device);
#ifdef ISOKERN_HAS_CUDA
  if (backend == "cuda") return make_cuda_hip_baseline(device, cuda::open_gpu);
#endif
  if (backend == "hip") return make_cuda_hip_baseline(device, hip::open_gpu);
#ifdef ISOKERN_HAS_OPENCL
  if (backend == "opencl") return make_opencl_baseline(device);
#endif
  throw DeviceError(device.id() + " has no native baseline to be compared with");
}

}  // namespace isokern::bench

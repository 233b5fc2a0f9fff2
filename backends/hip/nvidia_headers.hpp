// HIP's headers for NVIDIA's platform. Those of HIP 5.2 use names that CUDA 12 and 13 removed or retyped, which this
// supplies.
#pragma once
#pragma GCC system_header

#define __HIP_PLATFORM_NVIDIA__
#define __HIP_DISABLE_CPP_FUNCTIONS__

#include <cuda.h>
#include <cuda_runtime_api.h>
#if CUDART_VERSION >= 12000  // texture references are gone
#define cudaBindTexture(...) cudaErrorNotSupported
#define cudaBindTexture2D(...) cudaErrorNotSupported
#define cudaGetTextureAlignmentOffset(...) cudaErrorNotSupported
#endif
#if CUDART_VERSION >= 13000
namespace hipnv {
struct Prop : cudaDeviceProp {  // fields CUDA 13 moved to attributes
  int clockRate, memoryClockRate, computeMode, kernelExecTimeoutEnabled, cooperativeMultiDeviceLaunch;
};
inline cudaError_t props(Prop* p, int d) {
  *p = {};
  cudaError_t e = cudaGetDeviceProperties(p, d);
  if (!e) e = cudaDeviceGetAttribute(&p->clockRate, cudaDevAttrClockRate, d);
  if (!e) e = cudaDeviceGetAttribute(&p->memoryClockRate, cudaDevAttrMemoryClockRate, d);
  if (!e) e = cudaDeviceGetAttribute(&p->computeMode, cudaDevAttrComputeMode, d);
  if (!e) e = cudaDeviceGetAttribute(&p->kernelExecTimeoutEnabled, cudaDevAttrKernelExecTimeout, d);
  return e;
}
inline cudaMemLocation location(int d) {
  cudaMemLocation l{};
  l.type = d == cudaCpuDeviceId ? cudaMemLocationTypeHost : cudaMemLocationTypeDevice;
  l.id = d == cudaCpuDeviceId ? 0 : d;
  return l;
}
}  // namespace hipnv
#define cudaDeviceProp hipnv::Prop
#define cudaGetDeviceProperties hipnv::props
#define cudaMemAdvise(p, n, a, d) cudaMemAdvise(p, n, a, hipnv::location(d))
#define cudaMemPrefetchAsync(p, n, d, s) cudaMemPrefetchAsync(p, n, hipnv::location(d), 0, s)
#define cudaDevAttrCooperativeMultiDeviceLaunch cudaDevAttrReserved96
#define cudaLaunchCooperativeKernelMultiDevice(...) cudaErrorNotSupported
#pragma push_macro("cuCtxCreate")
#undef cuCtxCreate
#define cuCtxCreate(c, f, d) cuCtxCreate_v4(c, nullptr, f, d)
#endif

#include <hip/hip_runtime_api.h>
#include <hip/hiprtc.h>

#undef cudaBindTexture
#undef cudaBindTexture2D
#undef cudaGetTextureAlignmentOffset
#if CUDART_VERSION >= 13000
#undef cudaDeviceProp
#undef cudaGetDeviceProperties
#undef cudaMemAdvise
#undef cudaMemPrefetchAsync
#undef cudaDevAttrCooperativeMultiDeviceLaunch
#undef cudaLaunchCooperativeKernelMultiDevice
#pragma pop_macro("cuCtxCreate")
#endif

// The headers have these wrappers only under nvcc.
#define hipStreamBeginCapture cudaStreamBeginCapture
#define hipStreamIsCapturing cudaStreamIsCapturing
#define hipStreamEndCapture cudaStreamEndCapture
#define hipGraphDestroy cudaGraphDestroy
#define hipGraphInstantiateWithFlags cudaGraphInstantiateWithFlags
#define hipGraphExecDestroy cudaGraphExecDestroy
#define hipGraphLaunch cudaGraphLaunch

// The fixed parts of a reproducer. Each API's part defines buffer_t, open_device, build, allocate, upload, download,
// copy, launch, and the macros BUFFER, for an argument that is a pointer, and ADDRESS, if memory has addresses.
#pragma once

#include <string_view>

namespace isokern::conformance::text {

inline constexpr std::string_view head = R"c(#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* A narrow value is in the low bytes. */
struct argument { size_t size; uint64_t value; };

static void check(int status, const char* call) {
  if (status == 0) return;
  printf("FAIL: status %d from %s\n", status, call);
  exit(1);
}
#define CHECK(call) check((int)(call), #call)
)c";

inline constexpr std::string_view opencl = R"c(
#define CL_TARGET_OPENCL_VERSION 210
#define CL_USE_DEPRECATED_OPENCL_1_2_APIS
#include <CL/cl.h>

typedef cl_mem buffer_t;
#define BUFFER(buffer, offset) {sizeof(cl_mem), (uintptr_t)(buffer)}
static cl_device_id device;
static cl_context context;
static cl_command_queue queue;
static cl_kernel kernel;
static cl_int status;

/* The first device whose name holds `wanted`, or else the first of all. */
static void open_device(const char* wanted) {
  cl_platform_id platforms[32];
  cl_device_id devices[32];
  cl_uint platform_count = 0, count = 0;
  char name[1024];
  clGetPlatformIDs(32, platforms, &platform_count);
  for (int any = 0; any < 2; ++any)
    for (cl_uint p = 0; p < platform_count && p < 32; ++p) {
      if (clGetDeviceIDs(platforms[p], CL_DEVICE_TYPE_ALL, 32, devices, &count) != CL_SUCCESS) continue;
      for (cl_uint d = 0; d < count && d < 32 && !device; ++d) {
        CHECK(clGetDeviceInfo(devices[d], CL_DEVICE_NAME, sizeof name, name, NULL));
        if (any || strstr(name, wanted)) device = devices[d];
      }
    }
  if (!device) puts("there is no OpenCL device"), exit(2);
  printf("on %s\n", name);
  CHECK((context = clCreateContext(NULL, 1, &device, NULL, NULL, &status), status));
  CHECK((queue = clCreateCommandQueue(context, device, 0, &status), status));
}

static void build(void) {
  static char log[1 << 16];
  cl_program program;
#ifdef SPIRV
  CHECK((program = clCreateProgramWithIL(context, code, sizeof code, &status), status));
#else
  const char* source = code;
  CHECK((program = clCreateProgramWithSource(context, 1, &source, NULL, &status), status));
#endif
  status = clBuildProgram(program, 1, &device, options[0], NULL, NULL);
  clGetProgramBuildInfo(program, device, CL_PROGRAM_BUILD_LOG, sizeof log - 1, log, NULL);
  fputs(log, stdout);
  check(status, "clBuildProgram");
  CHECK((kernel = clCreateKernel(program, KERNEL_NAME, &status), status));
}

static buffer_t allocate(size_t size) {
  buffer_t buffer;
  CHECK((buffer = clCreateBuffer(context, CL_MEM_READ_WRITE, size, NULL, &status), status));
  return buffer;
}
static void upload(buffer_t to, size_t offset, size_t size, const void* from) {
  CHECK(clEnqueueWriteBuffer(queue, to, CL_TRUE, offset, size, from, 0, NULL, NULL));
}
static void download(buffer_t from, size_t offset, size_t size, void* to) {
  CHECK(clEnqueueReadBuffer(queue, from, CL_TRUE, offset, size, to, 0, NULL, NULL));
}
static inline void copy(buffer_t to, size_t to_offset, buffer_t from, size_t from_offset, size_t size) {
  CHECK(clEnqueueCopyBuffer(queue, from, to, from_offset, to_offset, size, 0, NULL, NULL));
}

static void launch(size_t count, const struct argument* arguments) {
  size_t local = GROUP_SIZE, most = 0;
  for (cl_uint k = 0; arguments[k].size; ++k) CHECK(clSetKernelArg(kernel, k, arguments[k].size, &arguments[k].value));
  CHECK(clGetKernelWorkGroupInfo(kernel, device, CL_KERNEL_WORK_GROUP_SIZE, sizeof most, &most, NULL));
  while (!COUNTS_GROUPS && local > most) local /= 2;
  const size_t global = (COUNTS_GROUPS ? count : (count + local - 1) / local) * local;
  CHECK(clEnqueueNDRangeKernel(queue, kernel, 1, NULL, &global, &local, 0, NULL, NULL));
  CHECK(clFinish(queue));
}
)c";

inline constexpr std::string_view cuda = R"c(
#include <cuda.h>
#include <nvrtc.h>

typedef CUdeviceptr buffer_t;
typedef CUmodule module_t;
typedef CUfunction function_t;
#define API(name) cu##name
#define RTC(name) nvrtc##name
#define LAUNCH cuLaunchKernel
#define LAUNCH_PARAM(name) CU_LAUNCH_PARAM_##name
#define SYNCHRONIZE cuCtxSynchronize
#define ALLOCATE cuMemAlloc
#define TO_PTX (strstr(options[0], "compute_") != NULL)
#define CODE_SIZE (TO_PTX ? nvrtcGetPTXSize : nvrtcGetCUBINSize)
#define GET_CODE (TO_PTX ? nvrtcGetPTX : nvrtcGetCUBIN)

static void open_device(const char* ordinal) {
  CUdevice device;
  CUcontext context;
  if (cuInit(0) || cuDeviceGet(&device, atoi(ordinal))) puts("there is no such CUDA device"), exit(2);
  CHECK(cuDevicePrimaryCtxRetain(&context, device));
  CHECK(cuCtxSetCurrent(context));
}
)c";

inline constexpr std::string_view hip = R"c(
#include <hip/hip_runtime_api.h>
#include <hip/hiprtc.h>

typedef hipDeviceptr_t buffer_t;
typedef hipModule_t module_t;
typedef hipFunction_t function_t;
#define API(name) hip##name
#define RTC(name) hiprtc##name
#define LAUNCH hipModuleLaunchKernel
#define LAUNCH_PARAM(name) HIP_LAUNCH_PARAM_##name
#define SYNCHRONIZE hipDeviceSynchronize
#define ALLOCATE(buffer, size) hipMalloc((void**)(buffer), size)
#define CODE_SIZE hiprtcGetCodeSize
#define GET_CODE hiprtcGetCode

static void open_device(const char* ordinal) {
  if (hipSetDevice(atoi(ordinal)) != hipSuccess) puts("there is no such HIP device"), exit(2);
}
)c";

/// The part that CUDA and HIP share. It follows `cuda` or `hip`.
inline constexpr std::string_view modules = R"c(
#define ADDRESS(buffer, offset) ((uintptr_t)(buffer) + (offset))
#define BUFFER(buffer, offset) {8, ADDRESS(buffer, offset)}
static function_t kernel;

static void build(void) {
  RTC(Program) program;
  size_t size = 0;
  module_t module;
  CHECK(RTC(CreateProgram)(&program, code, "kernel.cu", 0, NULL, NULL));
  const int status = RTC(CompileProgram)(program, sizeof options / sizeof *options, options);
  CHECK(RTC(GetProgramLogSize)(program, &size));
  char* log = (char*)calloc(size + 1, 1);
  if (size > 0) CHECK(RTC(GetProgramLog)(program, log));
  fputs(log, stdout);
  check(status, "compiling");
  CHECK(CODE_SIZE(program, &size));
  char* image = (char*)calloc(size + 1, 1);
  CHECK(GET_CODE(program, image));
  CHECK(API(ModuleLoadData)(&module, image));
  CHECK(API(ModuleGetFunction)(&kernel, module, KERNEL_NAME));
}

static buffer_t allocate(size_t size) {
  buffer_t buffer;
  CHECK(ALLOCATE(&buffer, size));
  return buffer;
}
static void upload(buffer_t to, size_t offset, size_t size, const void* from) {
  CHECK(API(MemcpyHtoD)((buffer_t)ADDRESS(to, offset), (void*)from, size));
}
static void download(buffer_t from, size_t offset, size_t size, void* to) {
  CHECK(API(MemcpyDtoH)(to, (buffer_t)ADDRESS(from, offset), size));
}

static void launch(size_t count, const struct argument* arguments) {
  static uint64_t packed[513];
  size_t size = 0;
  for (; arguments->size; ++arguments) {
    size = (size + arguments->size - 1) / arguments->size * arguments->size;
    memcpy((char*)packed + size, &arguments->value, arguments->size);
    size += arguments->size;
  }
  void* extra[] = {LAUNCH_PARAM(BUFFER_POINTER), packed, LAUNCH_PARAM(BUFFER_SIZE), &size, LAUNCH_PARAM(END)};
  const size_t blocks = COUNTS_GROUPS ? count : (count + GROUP_SIZE - 1) / GROUP_SIZE;
  CHECK(LAUNCH(kernel, (unsigned)blocks, 1, 1, GROUP_SIZE, 1, 1, 0, NULL, NULL, size > 0 ? extra : NULL));
  CHECK(SYNCHRONIZE());
}
)c";

/// What stands for the source of a kernel that is in LLVM's IR, in a file of its own.
inline constexpr std::string_view declaration = R"c(typedef uint8_t u8; typedef int64_t i64; typedef uint64_t u64;
void KERNEL(const u64* words, i64 begin, i64 end, u8* workspace);
)c";

/// The CPU's part. It follows the kernel's own source.
inline constexpr std::string_view cpu = R"c(
typedef char* buffer_t;
#define ADDRESS(buffer, offset) ((uintptr_t)(buffer) + (offset))
#define BUFFER(buffer, offset) {8, ADDRESS(buffer, offset)}

static void open_device(const char* unused) {}
static void build(void) {}
static buffer_t allocate(size_t size) {
  void* buffer;
  CHECK(posix_memalign(&buffer, 64, size));
  return buffer;
}
static void upload(buffer_t to, size_t offset, size_t size, const void* from) { memcpy(to + offset, from, size); }
static void download(buffer_t from, size_t offset, size_t size, void* to) { memcpy(to, from + offset, size); }

static void launch(size_t count, const struct argument* arguments) {
  size_t size = 0;
  while (arguments[size].size) ++size;
  u64* words = (u64*)allocate(8 * size + 8);
  while (size-- > 0) words[size] = arguments[size].value;
  /* Through a pointer, so that the kernel is compiled knowing nothing of its arguments. */
  void (*volatile kernel)(const u64*, i64, i64, u8*) = KERNEL;
  kernel(words, 0, count, (u8*)allocate(WORKSPACE_BYTES + 64));
}
)c";

inline constexpr std::string_view checks = R"c(
static long wrong;

/* Compares a part of a buffer, in numbers of `unit` bytes. In `rules`, 'n' at a byte lets the float that starts there be
 * any NaN ('h' for a half, 'b' for a bfloat16, 'd' for a double), and '?' lets the byte be anything. */
static void expect(buffer_t* buffers, int buffer, size_t offset, size_t size, size_t unit, const char* bytes,
                   const char* rules) {
  char* actual = (char*)calloc(size + 8, 1);
  download(buffers[buffer], offset, size, actual);
  for (size_t at = 0; rules && at < size; ++at) {
    const char rule = rules[at];
    const size_t width = rule == 'd' ? 8 : rule == 'n' ? 4 : 2;
    const uint64_t infinity = rule == 'd' ? 0x7ffULL << 52 : rule == 'n' ? 0x7f800000 : rule == 'h' ? 0x7c00 : 0x7f80;
    uint64_t bits = 0;
    memcpy(&bits, actual + at, width);
    if (rule == '?') actual[at] = bytes[at];
    else if (rule != '.' && (bits & ~(1ULL << (8 * width - 1))) > infinity) memcpy(actual + at, bytes + at, width);
  }
  for (size_t at = 0; at < size; at += unit) {
    unsigned long long got = 0, wanted = 0;
    memcpy(&got, actual + at, size - at < unit ? size - at : unit);
    memcpy(&wanted, bytes + at, size - at < unit ? size - at : unit);
    if (got != wanted && wrong++ < 16)
      printf("buffer %d, byte %zu: expected 0x%0*llx, actual 0x%0*llx\n", buffer, offset + at, (int)(2 * unit), wanted,
             (int)(2 * unit), got);
  }
  free(actual);
}
)c";

}  // namespace isokern::conformance::text

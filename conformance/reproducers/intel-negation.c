/* One launch, with nothing but the vendor's API. It prints PASS and exits with 0 if the result is right.
 *   cc reproduce.c -o reproduce -l:libOpenCL.so.1 && ./reproduce
 */
#define FOUND_ON "AMD EPYC (Intel(R) OpenCL 2026.22.10.0.01_160000, OpenCL C)"
#include <stdint.h>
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

static const char code[] =
    "typedef short i16; typedef int i32; typedef long i64;\n"
    "typedef unsigned char u8; typedef unsigned short u16; typedef unsigned u32; typedef unsigned long u64;\n"
    "#pragma OPENCL FP_CONTRACT OFF\n"
    "typedef char i8; typedef float f32;\n"
    "#ifdef cl_khr_fp64\n"
    "#pragma OPENCL EXTENSION cl_khr_fp64 : enable\n"
    "typedef double f64;\n"
    "#endif\n"
    "#ifdef cl_khr_int64_extended_atomics\n"
    "#pragma OPENCL EXTENSION cl_khr_int64_base_atomics : enable\n"
    "#pragma OPENCL EXTENSION cl_khr_int64_extended_atomics : enable\n"
    "#endif\n"
    "#define SQRT_f32 sqrt\n"
    "#define SQRT_f64 sqrt\n"
    "#define FMA_f32 fma\n"
    "#define FMA_f64 fma\n"
    "#define FLOOR_f32 floor\n"
    "#define FLOOR_f64 floor\n"
    "#define CEIL_f32 ceil\n"
    "#define CEIL_f64 ceil\n"
    "#define TRUNC_f32 trunc\n"
    "#define TRUNC_f64 trunc\n"
    "#define RINT_f32 rint\n"
    "#define RINT_f64 rint\n"
    "#define POPCOUNT_u32 popcount\n"
    "#define POPCOUNT_u64 popcount\n"
    "#define CLZ_u32 clz\n"
    "#define CLZ_u64 clz\n"
    "#define FAST_EXP2_f32 native_exp2\n"
    "#define FAST_LOG2_f32 native_log2\n"
    "#define FAST_SIN_f32 native_sin\n"
    "#define FAST_COS_f32 native_cos\n"
    "#define FAST_RSQRT_f32 native_rsqrt\n"
    "#define FAST_DIV_f32 native_divide\n"
    "#define MUL_HI_u32 mul_hi\n"
    "#define MUL_HI_u64 mul_hi\n"
    "#define BITS_OF_f32 as_uint\n"
    "#define BITS_OF_f64 as_ulong\n"
    "#define FROM_BITS_f32 as_float\n"
    "#define FROM_BITS_f64 as_double\n"
    "#define THREAD_u32 (u32)get_global_id(0)\n"
    "#define THREAD_u64 (u64)get_global_id(0)\n"
    "#define GROUP (u32)get_group_id(0)\n"
    "#define LOCAL_ITEM (u32)get_local_id(0)\n"
    "#define BARRIER barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE)\n"
    "#define SHARED_BARRIER barrier(CLK_LOCAL_MEM_FENCE)\n"
    "#define INDEPENDENT\n"
    "#define ROUNDED(x) x\n"
    "\n"
    "__kernel void ik_conform(\n"
    "    __global const u8* restrict a0_buffer,\n"
    "    __global const u8* restrict a1_buffer,\n"
    "    __global u8* restrict a2_buffer,\n"
    "    const u64 a0_offset,\n"
    "    const u64 a1_offset,\n"
    "    const u64 a2_offset,\n"
    "    const u32 first_thread,\n"
    "    const u32 threads) {\n"
    "  __global const i16* a0 = (__global const i16*)(a0_buffer + a0_offset);\n"
    "  __global const i64* a1 = (__global const i64*)(a1_buffer + a1_offset);\n"
    "  __global i16* a2 = (__global i16*)(a2_buffer + a2_offset);\n"
    "  const u32 v1 = THREAD_u32;\n"
    "  const u32 v2 = first_thread + v1;\n"
    "  const bool v4 = v2 < threads;\n"
    "  if (v4) {\n"
    "    const i32 v6 = (i32)v2;\n"
    "    const i16 v7 = a0[v6];\n"
    "    const i16 v8 = (i16)((u32)0 - (u32)v7);\n"
    "    const i64 v9 = a1[v6];\n"
    "    const u64 v10 = (u64)v9;\n"
    "    const bool v12 = v10 < 16UL;\n"
    "    const i16 v14 = (i16)v9;\n"
    "    const i16 v15 = v14 & 15;\n"
    "    const i16 v16 = v8 >> v15;\n"
    "    const i16 v17 = v8 >> 15;\n"
    "    const i16 v18 = v12 \? v16 : v17;\n"
    "    a2[v6] = v18;\n"
    "  }\n"
    "}\n";
static const char* options[] = {"-w"};
#define KERNEL_NAME "ik_conform"
#define COUNTS_GROUPS 0
#define GROUP_SIZE 256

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

int main(int argc, char** argv) {
  setvbuf(stdout, NULL, _IONBF, 0);
  alarm(120);
  open_device(argc > 1 ? argv[1] : "AMD EPYC");
  build();
  buffer_t b[4];
  b[0] = allocate(256u);
  b[1] = allocate(256u);
  b[2] = allocate(256u);
  upload(b[0], 62, 130,
    "\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5"
    "\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5"
    "\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5"
    "\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5"
    "\x00\x80\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5"
    "\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5"
    "\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5"
    "\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5"
    "\xa5\xa5");
  upload(b[1], 48, 136,
    "\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5"
    "\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5"
    "\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5"
    "\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5"
    "\x40\x00\x00\x00\x00\x00\x00\x00\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5"
    "\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5"
    "\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5"
    "\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5"
    "\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5");
  upload(b[2], 28, 130,
    "\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5"
    "\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5"
    "\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5"
    "\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5"
    "\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5"
    "\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5"
    "\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5"
    "\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5"
    "\xa5\xa5");
  {
    const struct argument arguments[] = {
        BUFFER(b[0], 0),
        BUFFER(b[1], 0),
        BUFFER(b[2], 0),
        {8, 0x7e}, /* a0_offset */
        {8, 0x70}, /* a1_offset */
        {8, 0x5c}, /* a2_offset */
        {4, 0x0}, /* first_thread */
        {4, 0x1}, /* threads */
        {0, 0}};
    launch(1u, arguments);
  }
  expect(b, 0, 62, 130, 2,
    "\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5"
    "\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5"
    "\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5"
    "\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5"
    "\x00\x80\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5"
    "\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5"
    "\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5"
    "\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5"
    "\xa5\xa5", NULL);
  expect(b, 1, 48, 136, 8,
    "\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5"
    "\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5"
    "\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5"
    "\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5"
    "\x40\x00\x00\x00\x00\x00\x00\x00\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5"
    "\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5"
    "\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5"
    "\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5"
    "\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5", NULL);
  expect(b, 2, 28, 130, 2,
    "\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5"
    "\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5"
    "\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5"
    "\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5"
    "\xff\xff\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5"
    "\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5"
    "\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5"
    "\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5"
    "\xa5\xa5", NULL);
  puts(wrong ? "FAIL" : "PASS");
  return wrong != 0;
}

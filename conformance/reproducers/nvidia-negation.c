/* One launch, with nothing but the vendor's API. It prints PASS and exits with 0 if the result is right.
 *   cc -I${CUDA_HOME:-/usr/local/cuda}/include reproduce.c -o reproduce -L${CUDA_HOME:-/usr/local/cuda}/lib64 -lnvrtc -l:libcuda.so.1 && ./reproduce
 */
#define FOUND_ON "NVIDIA H100 80GB HBM3 (CUDA 13.0, sm_90)"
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
    "typedef signed char i8; typedef float f32; typedef double f64;\n"
    "template <class T, int N> struct __attribute__((aligned(sizeof(T) * N), may_alias)) Wide { T lane[N]; };\n"
    "#define SQRT_f32 __fsqrt_rn\n"
    "#define SQRT_f64 __dsqrt_rn\n"
    "#define FMA_f32 __fmaf_rn\n"
    "#define FMA_f64 __fma_rn\n"
    "#define FLOOR_f32 floorf\n"
    "#define FLOOR_f64 floor\n"
    "#define CEIL_f32 ceilf\n"
    "#define CEIL_f64 ceil\n"
    "#define TRUNC_f32 truncf\n"
    "#define TRUNC_f64 trunc\n"
    "#define RINT_f32 rintf\n"
    "#define RINT_f64 rint\n"
    "#define POPCOUNT_u32 __popc\n"
    "#define POPCOUNT_u64 __popcll\n"
    "#define CLZ_u32 __clz\n"
    "#define CLZ_u64 __clzll\n"
    "#define FAST_EXP2_f32 exp2f\n"
    "#define FAST_LOG2_f32 __log2f\n"
    "#define FAST_SIN_f32 __sinf\n"
    "#define FAST_COS_f32 __cosf\n"
    "#define FAST_DIV_f32 __fdividef\n"
    "#define MUL_HI_u32 __umulhi\n"
    "#define MUL_HI_u64 __umul64hi\n"
    "#define BITS_OF_f32 __float_as_uint\n"
    "#define BITS_OF_f64 __double_as_longlong\n"
    "#define FROM_BITS_f32 __uint_as_float\n"
    "#define FROM_BITS_f64 __longlong_as_double\n"
    "#define THREAD_u32 (blockIdx.x * blockDim.x + threadIdx.x)\n"
    "#define THREAD_u64 ((u64)blockIdx.x * blockDim.x + threadIdx.x)\n"
    "#define GROUP blockIdx.x\n"
    "#define LOCAL_ITEM threadIdx.x\n"
    "#define BARRIER __syncthreads()\n"
    "#define SHARED_BARRIER __syncthreads()\n"
    "#ifdef __AMDGCN__\n"
    "#define FAST_RSQRT_f32 rsqrtf\n"
    "#define ATOMIC_MIN_i64(address, x) __atomic_fetch_min(address, x, __ATOMIC_RELAXED) /* HIP 5 has no overload */\n"
    "#define ATOMIC_MAX_i64(address, x) __atomic_fetch_max(address, x, __ATOMIC_RELAXED)\n"
    "#define SHUFFLE __shfl\n"
    "#define VOTES(c, width) (__ballot(c) >> (__lane_id() & -width))\n"
    "#else\n"
    "/* rsqrtf would spend three more instructions on subnormals */\n"
    "__device__ inline f32 FAST_RSQRT_f32(f32 x) { asm(\"rsqrt.approx.ftz.f32 %0, %0;\" : \"+f\"(x)); return x; }\n"
    "#define ATOMIC_MIN_i64 atomicMin\n"
    "#define ATOMIC_MAX_i64 atomicMax\n"
    "#define SHUFFLE(x, from, width) __shfl_sync(~0U, x, from, width)\n"
    "#define VOTES(c, width) (__ballot_sync(~0U, c) >> (threadIdx.x & 31 & -width))\n"
    "#endif\n"
    "#define BALLOT(c, width) ((u32)VOTES(c, width) & ~0U >> (32 - width))\n"
    "#define ROUNDED(x) x\n"
    "\n"
    "extern \"C\" __global__ __launch_bounds__(256) void ik_conform(\n"
    "    const i16* __restrict__ a0,\n"
    "    const u32* __restrict__ a1,\n"
    "    i16* __restrict__ a2,\n"
    "    const u32 first_thread,\n"
    "    const u32 threads) {\n"
    "  const u32 v1 = THREAD_u32;\n"
    "  const u32 v2 = first_thread + v1;\n"
    "  const bool v4 = v2 < threads;\n"
    "  if (v4) {\n"
    "    const i32 v6 = (i32)v2;\n"
    "    const i16 v7 = a0[v6];\n"
    "    const i16 v8 = (i16)((u32)0 - (u32)v7);\n"
    "    const u32 v9 = a1[v6];\n"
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
static const char* options[] = {"--gpu-architecture=sm_90", "--std=c++17", "-w", "--fmad=false", "--ftz=false", "--prec-div=true", "--prec-sqrt=true"};
#define KERNEL_NAME "ik_conform"
#define COUNTS_GROUPS 0
#define GROUP_SIZE 256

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
  open_device(argc > 1 ? argv[1] : "0");
  build();
  buffer_t b[4];
  b[0] = allocate(256u);
  b[1] = allocate(256u);
  b[2] = allocate(256u);
  upload(b[0], 50, 130,
    "\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5"
    "\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5"
    "\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5"
    "\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5"
    "\x00\x80\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5"
    "\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5"
    "\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5"
    "\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5"
    "\xa5\xa5");
  upload(b[1], 56, 132,
    "\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5"
    "\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5"
    "\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5"
    "\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5"
    "\x49\x00\x00\x00\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5"
    "\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5"
    "\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5"
    "\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5"
    "\xa5\xa5\xa5\xa5");
  upload(b[2], 60, 130,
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
        BUFFER(b[0], 114),
        BUFFER(b[1], 120),
        BUFFER(b[2], 124),
        {4, 0x0}, /* first_thread */
        {4, 0x1}, /* threads */
        {0, 0}};
    launch(1u, arguments);
  }
  expect(b, 0, 50, 130, 2,
    "\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5"
    "\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5"
    "\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5"
    "\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5"
    "\x00\x80\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5"
    "\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5"
    "\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5"
    "\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5"
    "\xa5\xa5", NULL);
  expect(b, 1, 56, 132, 4,
    "\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5"
    "\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5"
    "\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5"
    "\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5"
    "\x49\x00\x00\x00\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5"
    "\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5"
    "\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5"
    "\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5"
    "\xa5\xa5\xa5\xa5", NULL);
  expect(b, 2, 60, 130, 2,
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

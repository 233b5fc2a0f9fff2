// An OpenCL layer that plants the fault named by ISOKERN_TEST_FAULT in whichever driver is below it.
#define CL_TARGET_OPENCL_VERSION 300
#include <CL/cl_layer.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <cstdlib>
#include <cstring>
#include <map>
#include <regex>
#include <string>
#include <utility>

namespace {

cl_icd_dispatch below;
cl_icd_dispatch own;
std::string fault;
std::map<cl_program, std::string> sources;
std::map<cl_kernel, int> launches;

constexpr size_t small_group = 64;
constexpr size_t most_groups = 65535;

struct Rewrite {
  const char* pattern;
  const char* replacement;
};

/// The faults of a compiler.
const std::map<std::string, Rewrite>& rewrites() {
  static const std::map<std::string, Rewrite> all{
      {"no-barrier", {R"(BARRIER barrier\(.*)", "BARRIER"}},
      {"contraction", {R"(f32 (v\d+) = ROUNDED(\(.*\));)", "\n#define $1 $2"}},
      {"index-32-bits", {R"((a\d+)\[(v\d+)\])", "$1[(int)$2]"}},
      {"one-item-more", {" < threads;", " <= threads;"}},
      {"floor-truncates", {"FLOOR_f32 floor", "FLOOR_f32 trunc"}},
      {"clz-of-zero", {"CLZ_u32 clz", "CLZ_u32(x) ((x) ? clz(x) : 0u)"}},
      {"atomic-max-for-add", {R"(atomic_add\()", "atomic_max("}},
      {"refusal", {"POPCOUNT_u32 popcount", "POPCOUNT_u32 not_a_builtin"}},
      {"loop-stops", {R"((for \(\w+ v\d+ = [^;]*);)", "$1, trips = 0; trips++ < 65535 &&"}},
      {"rare-sqrt",
       {"SQRT_f32 sqrt", "SQRT_f32(x) as_float(as_uint(sqrt(x)) + (as_uint(x) % 100000 == 4711 ? 1 : 0))"}},
  };
  return all;
}

bool mentions(cl_kernel kernel, const char* word) {
  cl_program program = nullptr;
  below.clGetKernelInfo(kernel, CL_KERNEL_PROGRAM, sizeof(cl_program), &program, nullptr);
  const std::string& source = sources[program];
  return source.find(word, source.find("__kernel")) != std::string::npos;
}

cl_program create_program(cl_context context, cl_uint /*count*/, const char** strings, const size_t* /*lengths*/,
                          cl_int* status) {
  std::string source = strings[0];
  if (const auto known = rewrites().find(fault); known != rewrites().end())
    source = std::regex_replace(source, std::regex(known->second.pattern), known->second.replacement);
  if (fault == "contraction") source = std::regex_replace(source, std::regex("FP_CONTRACT OFF"), "FP_CONTRACT ON");
  // A read that comes too early would otherwise see what some earlier kernel left, which differs from run to run.
  if (fault == "no-barrier") {
    source = std::regex_replace(
        source, std::regex(R"(__local \w+ (a\d+)\[(\d+)\].*;)"),
        "$& if (LOCAL_ITEM == 0) for (int k = 0; k < $2; ++k) $1[k] = 0; barrier(CLK_LOCAL_MEM_FENCE);");
  }
  const char* text = source.c_str();
  cl_program program = below.clCreateProgramWithSource(context, 1, &text, nullptr, status);
  sources[program] = source;
  return program;
}

cl_int build_program(cl_program program, cl_uint count, const cl_device_id* devices, const char* options,
                     void (*notify)(cl_program, void*), void* data) {
  const std::string all = std::string(options) + (fault.starts_with("flush") ? " -cl-denorms-are-zero" : "");
  return below.clBuildProgram(program, count, devices, all.c_str(), notify, data);
}

cl_int device_info(cl_device_id device, cl_device_info which, size_t size, void* value, size_t* size_out) {
  const cl_int status = below.clGetDeviceInfo(device, which, size, value, size_out);
  if (fault == "flush-and-say-so" && which == CL_DEVICE_SINGLE_FP_CONFIG && value != nullptr)
    *static_cast<cl_device_fp_config*>(value) &= ~cl_device_fp_config{CL_FP_DENORM};
  if (fault == "gpu-without-fp64" && value != nullptr) {
    if (which == CL_DEVICE_TYPE) *static_cast<cl_device_type*>(value) = CL_DEVICE_TYPE_GPU;
    if (which == CL_DEVICE_EXTENSIONS) std::memset(value, ' ', std::strlen(static_cast<char*>(value)));
  }
  return status;
}

cl_int group_info(cl_kernel kernel, cl_device_id device, cl_kernel_work_group_info which, size_t size, void* value,
                  size_t* size_out) {
  const cl_int status = below.clGetKernelWorkGroupInfo(kernel, device, which, size, value, size_out);
  if (fault == "small-groups" && which == CL_KERNEL_WORK_GROUP_SIZE && value != nullptr)
    *static_cast<size_t*>(value) = small_group;
  return status;
}

cl_int set_argument(cl_kernel kernel, cl_uint index, size_t size, const void* value) {
  if (fault == "stale-arguments" && launches[kernel] >= 256) return CL_SUCCESS;
  if (fault != "shifted-argument" || size != 4) return below.clSetKernelArg(kernel, index, size, value);
  // From the ninth on, a 32-bit argument gets the value of the one before it.
  static uint32_t latest = 0;
  const uint32_t before = std::exchange(latest, *static_cast<const uint32_t*>(value));
  return below.clSetKernelArg(kernel, index, size, index < 8 ? &latest : &before);
}

cl_int enqueue(cl_command_queue queue, cl_kernel kernel, cl_uint rank, const size_t* offset, const size_t* global,
               const size_t* local, cl_uint count, const cl_event* waits, cl_event* event) {
  if (fault == "rank-above-1" && mentions(kernel, "tiles1")) return CL_SUCCESS;
  if (fault == "small-groups" && *local > small_group) return CL_INVALID_WORK_GROUP_SIZE;
  if (fault == "crash" && mentions(kernel, "SQRT_f32")) {
    std::signal(SIGSEGV, SIG_DFL);  // LLVM's handler would return
    std::raise(SIGSEGV);
  }
  while (fault == "hang" && mentions(kernel, "ROUNDED")) pause();
  static bool has_dropped = false;
  if (fault == "first-launch-dropped" && !std::exchange(has_dropped, true)) return CL_SUCCESS;
  if (fault == "stale-arguments") ++launches[kernel];
  size_t threads = *global - (fault == "last-group-dropped" && *global > *local ? *local : 0);
  if (fault == "grid-cut") threads = std::min(threads, most_groups * *local);
  return below.clEnqueueNDRangeKernel(queue, kernel, rank, offset, &threads, local, count, waits, event);
}

size_t copied(size_t bytes) { return fault == "copy-cut" ? std::min(bytes, size_t{16} << 20) : bytes; }

cl_int copy_buffer(cl_command_queue queue, cl_mem source, cl_mem target, size_t from, size_t to, size_t bytes,
                   cl_uint count, const cl_event* waits, cl_event* event) {
  return below.clEnqueueCopyBuffer(queue, source, target, from, to, copied(bytes), count, waits, event);
}

cl_int write_buffer(cl_command_queue queue, cl_mem target, cl_bool blocks, size_t to, size_t bytes, const void* source,
                    cl_uint count, const cl_event* waits, cl_event* event) {
  return below.clEnqueueWriteBuffer(queue, target, blocks, to, copied(bytes), source, count, waits, event);
}

cl_int release_buffer(cl_mem buffer) { return fault == "never-freed" ? CL_SUCCESS : below.clReleaseMemObject(buffer); }

cl_int event_time(cl_event event, cl_profiling_info which, size_t size, void* value, size_t* size_out) {
  const cl_int status = below.clGetEventProfilingInfo(event, which, size, value, size_out);
  if (fault == "ticks" && value != nullptr) *static_cast<cl_ulong*>(value) /= 52;  // a timer of 19.2 MHz
  return status;
}

}  // namespace

// NOLINTBEGIN(readability-identifier-naming): the loader looks for these names

cl_int clGetLayerInfo(cl_layer_info param_name, size_t /*param_value_size*/, void* param_value,
                      size_t* param_value_size_ret) {
  if (param_name != CL_LAYER_API_VERSION) return CL_INVALID_VALUE;
  if (param_value != nullptr) *static_cast<cl_layer_api_version*>(param_value) = CL_LAYER_API_VERSION_100;
  if (param_value_size_ret != nullptr) *param_value_size_ret = sizeof(cl_layer_api_version);
  return CL_SUCCESS;
}

cl_int clInitLayer(cl_uint num_entries, const cl_icd_dispatch* target_dispatch, cl_uint* num_entries_ret,
                   const cl_icd_dispatch** layer_dispatch_ret) {
  const char* const name = std::getenv("ISOKERN_TEST_FAULT");
  fault = name != nullptr ? name : "";
  if (fault == "crash-on-load") std::abort();
  *num_entries_ret = std::min<cl_uint>(num_entries, sizeof below / sizeof(void*));
  std::memcpy(&below, target_dispatch, *num_entries_ret * sizeof(void*));
  own = below;
  own.clCreateProgramWithSource = create_program;
  own.clBuildProgram = build_program;
  own.clGetDeviceInfo = device_info;
  own.clGetKernelWorkGroupInfo = group_info;
  own.clSetKernelArg = set_argument;
  own.clEnqueueNDRangeKernel = enqueue;
  own.clEnqueueCopyBuffer = copy_buffer;
  own.clEnqueueWriteBuffer = write_buffer;
  own.clReleaseMemObject = release_buffer;
  own.clGetEventProfilingInfo = event_time;
  *layer_dispatch_ret = &own;
  return CL_SUCCESS;
}

// NOLINTEND(readability-identifier-naming)

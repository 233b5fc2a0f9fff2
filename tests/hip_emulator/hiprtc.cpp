// The emulator's libhiprtc. It stands in front of the real one, whose path is REAL_HIPRTC.
#include <dlfcn.h>

#include <filesystem>
#include <fstream>
#include <iterator>

#include "tests/hip_emulator/emulator.hpp"
#include "tests/hip_emulator/retarget.hpp"

namespace hip_emulator {
namespace {

template <class Result = int, class... Args>
Result real(const char* name, Args... args) {
  static void* const library = dlopen(REAL_HIPRTC, RTLD_NOW | RTLD_LOCAL);
  if (library == nullptr) stop("{}", dlerror());
  return reinterpret_cast<Result (*)(Args...)>(dlsym(library, name))(args...);
}

/// Returns the shared library that holds the object.
std::string linked(const std::string& object) {
  std::string folder = "/tmp/hip-emulator-XXXXXX";
  if (mkdtemp(folder.data()) == nullptr) stop("cannot make {}", folder);
  std::ofstream(folder + "/kernel.o") << object;
  if (std::system(fmt::format("cd {} && exec ld -shared -Bsymbolic kernel.o -o kernel.so", folder).c_str()) != 0)
    stop("cannot link the kernel in {}", folder);
  std::ifstream file(folder + "/kernel.so");
  std::string library(std::istreambuf_iterator<char>(file), {});
  std::filesystem::remove_all(folder);
  return library;
}

struct Program {
  void* real = nullptr;
  std::string code;
};

}  // namespace

#pragma GCC visibility push(default)
extern "C" {

const char* hiprtcGetErrorString(int status) { return real<const char*>("hiprtcGetErrorString", status); }

int hiprtcCreateProgram(Program** program, const char* source, const char* name, int count, const char** headers,
                        const char** header_names) {
  *program = new Program;
  return real("hiprtcCreateProgram", &(*program)->real, source, name, count, headers, header_names);
}

int hiprtcDestroyProgram(Program** program) {
  const std::unique_ptr<Program> owner(*program);
  return real("hiprtcDestroyProgram", &owner->real);
}

int hiprtcCompileProgram(Program* program, int count, const char** options) {
  std::vector<const char*> all(options, options + count);
  all.push_back("-fgpu-rdc");  // which ends the compilation before the code generator
  if (is_planted("contraction")) all.push_back("-ffp-contract=fast");
  if (is_planted("subnormals")) all.push_back("-fgpu-flush-denormals-to-zero");
  if (const int status = real("hiprtcCompileProgram", program->real, static_cast<int>(all.size()), all.data()))
    return status;
  size_t size = 0;
  real("hiprtcGetBitcodeSize", program->real, &size);
  std::string bitcode(size, '\0');
  real("hiprtcGetBitcode", program->real, bitcode.data());
  program->code = linked(retarget(bitcode));
  return 0;
}

int hiprtcGetProgramLogSize(Program* program, size_t* size) {
  return real("hiprtcGetProgramLogSize", program->real, size);
}

int hiprtcGetProgramLog(Program* program, char* log) { return real("hiprtcGetProgramLog", program->real, log); }

int hiprtcGetCodeSize(Program* program, size_t* size) {
  *size = program->code.size();
  return 0;
}

int hiprtcGetCode(Program* program, char* code) {
  program->code.copy(code, program->code.size());
  return 0;
}
}
#pragma GCC visibility pop

}  // namespace hip_emulator

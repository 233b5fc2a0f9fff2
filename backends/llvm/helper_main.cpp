// isokern-llvm: compiles LLVM IR to object files for the library, in a process of its own. OpenCL drivers and ROCm
// bring other versions of LLVM, and two in one process can crash. Its argument is the path of libLLVM, and its standard
// input and error are a socket: see protocol.hpp.
#include <dlfcn.h>
#include <poll.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <unistd.h>

#include <cstdio>
#include <iterator>
#include <span>
#include <sstream>
#include <string>
#include <thread>
#include <vector>

#include "backends/llvm/protocol.hpp"

namespace {

using isokern::llvm::MessageLength;

[[noreturn]] void fail(const char* what, const char* why) {
  std::fprintf(stderr, "%s: %s\n", what, why);
  _exit(1);
}

/// LLVM's C interface, whose objects are all pointers.
class Llvm {
 public:
  explicit Llvm(const char* path) : library_(dlopen(path, RTLD_LAZY)) {
    if (library_ == nullptr) fail("cannot load LLVM", dlerror());
    find("DeleteInstruction");  // it came with LLVM 15
  }

  /// Compiles a module whose first line is "; TRIPLE PASSES OPTIONS...". All modules have the same triple.
  std::string compile(const std::string& source) {
    constexpr int object_file = 1;
    std::istringstream recipe(source.substr(0, source.find('\n')));
    const std::vector<std::string> words{std::istream_iterator<std::string>(recipe), {}};
    if (words.size() < 3) fail("cannot compile the kernel", "it names no passes");
    const char* const triple = words[1].c_str();
    if (machine_ == nullptr) open_target(words[1]);
    std::vector<const char*> options;
    for (const std::string& word : std::span(words).subspan(2)) options.push_back(word.c_str());
    call<void>("ParseCommandLineOptions", static_cast<int>(options.size()), options.data(), "");  // it skips the first

    char* error = nullptr;
    void* const context = call("ContextCreate");
    void* const text = call("CreateMemoryBufferWithMemoryRangeCopy", source.data(), source.size(), "kernel");
    void* module = nullptr;
    if (call<int>("ParseIRInContext", context, text, &module, &error) != 0) fail("cannot parse the kernel", error);
    void* const layout = call("CreateTargetDataLayout", machine_);
    call<void>("SetTarget", module, triple);
    call<void>("SetModuleDataLayout", module, layout);
    call<void>("DisposeTargetData", layout);

    void* const tuning = call("CreatePassBuilderOptions");
    if (void* const failure = call("RunPasses", module, words[2].c_str(), machine_, tuning))
      fail("cannot run the passes", call<char*>("GetErrorMessage", failure));
    call<void>("DisposePassBuilderOptions", tuning);

    void* buffer = nullptr;
    if (call<int>("TargetMachineEmitToMemoryBuffer", machine_, module, object_file, &error, &buffer) != 0)
      fail("cannot generate code", error);
    std::string object(call<const char*>("GetBufferStart", buffer), call<size_t>("GetBufferSize", buffer));
    call<void>("DisposeMemoryBuffer", buffer);
    call<void>("ContextDispose", context);  // with its module
    return object;
  }

 private:
  // The triple decides, and not this program's own processor, so that it can also serve a library that is emulated.
  void open_target(const std::string& triple) {
    for (const char* part : {"TargetInfo", "Target", "TargetMC", "AsmPrinter"})
      call<void>(std::string(triple.starts_with("aarch64") ? "InitializeAArch64" : "InitializeX86") + part);
    constexpr int default_level = 2;
    constexpr int position_independent = 2;
    constexpr int default_code_model = 0;
    char* error = nullptr;
    void* target = nullptr;
    if (call<int>("GetTargetFromTriple", triple.c_str(), &target, &error) != 0) fail("no target", error);
    machine_ = call("CreateTargetMachine", target, triple.c_str(), "", "", default_level, position_independent,
                    default_code_model);
  }

  void* find(const std::string& name) {
    void* const function = dlsym(library_, ("LLVM" + name).c_str());
    if (function == nullptr) fail("this is no LLVM 15 or later", dlerror());
    return function;
  }

  template <class Result = void*, class... Args>
  Result call(const std::string& name, Args... args) {
    return reinterpret_cast<Result (*)(Args...)>(find(name))(args...);
  }

  void* library_;
  void* machine_ = nullptr;
};

/// Ends the process if the library has gone.
void receive(void* data, size_t size) {
  for (auto* next = static_cast<char*>(data); size > 0;) {
    const ssize_t count = recv(STDIN_FILENO, next, size, 0);
    if (count <= 0) _exit(0);
    next += count;
    size -= static_cast<size_t>(count);
  }
}

}  // namespace

int main(int argc, char** argv) {
  if (argc != 2) fail("isokern-llvm", "the isokern library runs this program by itself");
  closefrom(STDERR_FILENO + 1);
  constexpr rlimit no_core_file{0, 0};
  setrlimit(RLIMIT_CORE, &no_core_file);
  // A long compilation does not outlive its application.
  std::thread([] {
    pollfd socket{STDIN_FILENO, POLLRDHUP, 0};
    while (poll(&socket, 1, -1) < 0) {
    }
    _exit(0);
  }).detach();

  Llvm llvm(argv[1]);
  for (pollfd socket{STDIN_FILENO, POLLIN, 0}; poll(&socket, 1, 1000 * isokern::llvm::max_idle_seconds) != 0;) {
    MessageLength length = 0;
    receive(&length, sizeof length);
    std::string source(length, '\0');
    receive(source.data(), source.size());
    const std::string object = llvm.compile(source);
    length = object.size();
    const std::string reply = '\0' + std::string(reinterpret_cast<const char*>(&length), sizeof length) + object;
    if (std::fwrite(reply.data(), 1, reply.size(), stderr) != reply.size()) break;
  }
  _exit(0);
}

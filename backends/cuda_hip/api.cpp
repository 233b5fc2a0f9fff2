#include "backends/cuda_hip/api.hpp"

#include "core/support/fail.hpp"

namespace isokern::cuda_hip {

void Api::fail(int status, const char* action) const {
  forget_error();
  const std::string message = fmt::format("{} failed at {}: {}", vendor, action, explain(status));
  if (status == out_of_memory) throw OutOfMemory(message + "; drop some arrays, or call trim()");
  if (status == illegal_address) {
    throw DeviceError(message + "; an earlier kernel indexed out of range, and ISOKERN_CHECK=1 finds its line");
  }
  throw DeviceError(message);
}

bool Api::fails_with(int tolerated, int status, const char* action) const {
  if (status == success) return false;
  if (status != tolerated) fail(status, action);
  forget_error();
  return true;
}

void Compiler::check(int status) const {
  if (status != success) detail::fail<DeviceError>("{} failed: {}", name, explain(status));
}

std::string Compiler::compile(const std::string& source, const std::vector<std::string>& options) const {
  void* program = nullptr;
  check(create(&program, source.c_str(), "kernel.cu", 0, nullptr, nullptr));
  const std::unique_ptr<void*, decltype(destroy)> owner(&program, destroy);
  const auto fetch = [&](auto get_size, auto get) {
    size_t size = 0;
    check(get_size(program, &size));
    std::string bytes(size, '\0');
    if (size > 0) check(get(program, bytes.data()));
    return bytes;
  };

  std::vector<const char*> words;
  words.reserve(options.size());
  for (const std::string& option : options) words.push_back(option.c_str());
  if (build(program, static_cast<int>(words.size()), words.data()) != success) {
    detail::fail<DeviceError>("{} refused the kernel; set ISOKERN_DUMP to see the source. It said:\n{:.2000}", name,
                              fetch(log_size, log).c_str());
  }
  return fetch(code_size, code);
}

}  // namespace isokern::cuda_hip

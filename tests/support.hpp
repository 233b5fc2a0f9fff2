#pragma once

#if __has_include(<catch2/catch_test_macros.hpp>)
#include <catch2/catch_template_test_macros.hpp>
#include <catch2/catch_test_macros.hpp>
#include <catch2/generators/catch_generators.hpp>
#include <catch2/generators/catch_generators_adapters.hpp>
#include <catch2/generators/catch_generators_range.hpp>
#else
#include <catch2/catch.hpp>
#endif

#include <cstdlib>
#include <initializer_list>
#include <isokern/isokern.hpp>
#include <optional>
#include <string>
#include <vector>

namespace ik = isokern;

/// Runs the rest of the test once for each device that meets the condition, as the default `device`. If none does, the
/// test fails.
#define ON_DEVICES_WHERE(condition)                                                                                \
  const ik::Device device = GENERATE_COPY(                                                                         \
      filter([=]([[maybe_unused]] const ik::Device& candidate) { return condition; }, from_range(ik::devices()))); \
  const ik::UseDevice use_device(device);                                                                          \
  INFO("on " << device.id())

/// Runs the rest of the test once for each device present, as the default `device`.
#define ON_EVERY_DEVICE()                                          \
  const ik::Device device = GENERATE(from_range(test::devices())); \
  const ik::UseDevice use_device(device);                          \
  INFO("on " << device.id())

/// The statement must throw E, with a message that starts with this line and holds each of the phrases.
#define CHECK_FAILS(E, statement, ...) test::check_fails<E>([&] { statement; }, __builtin_LINE(), {__VA_ARGS__})

namespace test {

/// Tests count compilations.
inline const bool has_no_disk_cache = setenv("ISOKERN_CACHE_SIZE", "0", 1) == 0;

/// The devices present, or only those of the backend that ISOKERN_TEST_BACKEND names.
inline std::vector<ik::Device> devices() {
  std::vector<ik::Device> all = ik::devices();
  if (const char* backend = std::getenv("ISOKERN_TEST_BACKEND"))
    std::erase_if(all, [&](const ik::Device& device) { return device.info().backend != backend; });
  return all;
}

/// The message of the E that `action` throws.
template <class E, class Action>
std::string message_of(Action&& action) {
  try {
    action();
  } catch (const E& error) {
    return error.what();
  }
  return "nothing was thrown";
}

inline std::string at(unsigned line, const char* file = __builtin_FILE()) {
  return file + (':' + std::to_string(line));
}

inline bool has(const std::string& text, const std::string& phrase) { return text.find(phrase) != std::string::npos; }

/// After any error, the next launch must work.
inline void check_still_works() {
  const ik::Array<int32_t> out = ik::empty<int32_t>(3);
  ik::launch(3, [&](const ik::Index& i) { out[i] = ik::cast<int32_t>(i) * 2; });
  CHECK(out.to_vector() == std::vector<int32_t>{0, 2, 4});
}

template <class E, class Action>
void check_fails(Action&& action, unsigned line, std::initializer_list<std::string> phrases,
                 const char* file = __builtin_FILE()) {
  const std::string message = message_of<E>(action);
  INFO("the message: " << message);
  CHECK(message.starts_with(at(line, file) + ": "));
  for (const std::string& phrase : phrases) {
    INFO("expected in it: " << phrase);
    CHECK(has(message, phrase));
  }
}

/// Sets an environment variable until the end of the scope.
class Setting {
 public:
  Setting(const char* name, const std::string& value) : name_(name) {
    if (const char* old = std::getenv(name)) old_ = old;
    setenv(name, value.c_str(), 1);
  }
  Setting(const Setting&) = delete;
  Setting& operator=(const Setting&) = delete;
  ~Setting() { old_ ? setenv(name_, old_->c_str(), 1) : unsetenv(name_); }

 private:
  const char* name_;
  std::optional<std::string> old_;
};

}  // namespace test

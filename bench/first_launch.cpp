// The time of a process's first launch: cold, and from the disk cache, beside the vendor's compiler alone.
// usage: isokern_first_launch DEVICE TARGET, such as cuda cuda:sm_90. Each sample is a new process.
#include <fmt/format.h>

#include <chrono>
#include <filesystem>
#include <isokern/isokern.hpp>

#include "conformance/processes/child.hpp"
#include "core/device/device_state.hpp"
#include "core/runtime/variants/collector.hpp"
#include "core/support/file.hpp"
#include "core/support/scratch.hpp"

namespace isokern::bench {
namespace {

using conformance::Message;

constexpr size_t samples = 9;

template <class Work>
double milliseconds(const Work& work) {
  const auto start = std::chrono::steady_clock::now();
  work();
  return std::chrono::duration<double, std::milli>(std::chrono::steady_clock::now() - start).count();
}

/// The milliseconds that the first launch takes, on a device that has compiled and loaded nothing. Opening the device
/// is not counted, since every program pays for that.
double launch_first(const Device& on) {
  const Array<float> x = array(std::vector<float>(1024, 1), on);
  const Array<float> y = array(std::vector<float>(1024, 2), on);
  on.synchronize();
  const double time = milliseconds([&] {
    launch(y.shape(), [&](const Index& i) { y[i] = 3.0F * x[i] + y[i]; });
    on.synchronize();
  });
  if (y.to_vector() != std::vector<float>(1024, 5)) throw Error("the result is wrong");
  return time;
}

/// Returns the result of `work`, run in a new process in which the environment variable is set to `value`.
template <class Work>
double in_child(const char* variable, const std::string& value, const Work& work) {
  conformance::Child child([&](const Message& /*request*/, const conformance::Send& send) {
    setenv(variable, value.c_str(), 1);
    send({std::to_string(work())});
  });
  child.allow(conformance::Seconds(120));
  child.send({});
  conformance::Child::Death death{};
  const std::optional<Message> answer = child.receive(death);
  if (!answer) throw Error("a sample " + death.cause + ": " + child.take_output());
  return std::stod(answer->at(0));
}

std::string dumped_source(const std::string& id) {
  const detail::ScratchFolder dumps;
  in_child("ISOKERN_DUMP", dumps.path(), [&] { return launch_first(device(id)); });
  for (const std::filesystem::directory_entry& file : std::filesystem::directory_iterator(dumps.path())) {
    if (file.path().extension() != ".ir" && file.path().filename() != detail::ScratchFolder::lock_name)
      return io::read_file(file.path());
  }
  throw Error("no source was dumped");
}

void run(const std::string& id, const std::string& target) {
  setenv("CUDA_CACHE_DISABLE", "1", 1);  // NVRTC and the driver have a cache of their own
  const detail::Precompiler compiler = detail::driver_for(target).precompiler(target);
  const std::string source = dumped_source(id);
  const auto compile = [&] {
    device(id).state().backend();
    return milliseconds([&] { compiler.compile(source, compiler.sections.back()); });
  };
  const auto cached = [&](int64_t loads) {
    const double time = launch_first(device(id));
    if (device(id).stats().loads != loads) throw Error("the disk cache was not used as expected");
    return time;
  };

  std::array<std::array<double, samples>, 4> times{};
  for (size_t k = 0; k < samples; ++k) {
    const detail::ScratchFolder cache;
    times[0][k] = in_child("ISOKERN_CACHE_DIR", cache.path(), compile);
    times[1][k] = in_child("ISOKERN_CACHE_DIR", cache.path(), [&] { return cached(0); });
    times[2][k] = times[1][k] - times[0][k];
    times[3][k] = in_child("ISOKERN_CACHE_DIR", cache.path(), [&] { return cached(1); });
  }
  constexpr std::array names{"the compiler alone", "a cold launch", "their difference", "from the disk cache"};
  for (size_t row = 0; row < times.size(); ++row) {
    std::ranges::sort(times[row]);
    fmt::print("{:20} {:7.2f} ms, from {:.2f} to {:.2f}\n", names[row], times[row][samples / 2], times[row].front(),
               times[row].back());
  }
}

}  // namespace
}  // namespace isokern::bench

int main(int argc, char** argv) try {
  if (argc != 3) throw isokern::Error("usage: isokern_first_launch DEVICE TARGET");
  isokern::bench::run(argv[1], argv[2]);
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 2;
}

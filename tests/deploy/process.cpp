// What a program may do around the library. Each mode runs on the default device, and exits with 0 if all is well.
#include <sys/wait.h>
#include <unistd.h>

#include <chrono>
#include <cstdio>
#include <fstream>
#include <isokern/isokern.hpp>
#include <optional>
#include <thread>

namespace ik = isokern;

namespace {

void require(bool holds, const char* what) {
  if (holds) return;
  std::printf("FAILED: %s\n", what);
  std::fflush(stdout);
  _exit(1);
}

bool sums_right(int64_t n) { return ik::sum(ik::arange<int64_t>(0, n)).item() == n * (n - 1) / 2; }

/// The child ends as any program does, with its destructors and exit handlers.
template <class Work>
void in_child(const Work& work) {
  const pid_t child = fork();
  if (child == 0) {
    alarm(60);
    work();
    std::exit(0);
  }
  int status = -1;
  waitpid(child, &status, 0);
  require(status == 0, "the child's exit");
}

template <class Use>
void require_refusal(const char* what, const Use& use) {
  try {
    use();
  } catch (const ik::DeviceError& error) {
    const std::string message = error.what();
    return require(message.starts_with(__FILE__) && message.find("fork") != std::string::npos, error.what());
  }
  require(false, what);
}

void forks() {
  in_child([] { require(sums_right(1000), "a fork before any use"); });
  std::optional<ik::Array<int32_t>> a = ik::zeros<int32_t>(1 << 18);
  const auto step = [&] {
    ik::launch(a->shape(), [&](const ik::Index& i) {
      ik::check((*a)[i] >= 0, "negative");
      (*a)[i] += 1;
    });
  };
  std::optional<ik::Queue> queue(ik::device());
  step();
  const ik::Graph graph = ik::record(step);
  const ik::Event event = queue->record();
  in_child([&] {
    require_refusal("a launch", step);
    require_refusal("a read", [&] { return a->to_vector(); });
    require_refusal("an allocation", [] { return ik::empty<float>(1); });
    require_refusal("a replay", [&] { graph.replay(); });
    require_refusal("an event", [&] { event.wait(); });
    require_refusal("a queue", [&] { queue->synchronize(); });
    require_refusal("a device", [] { ik::device().synchronize(); });
    queue.reset();
    a.reset();
  });
  step();
  require(a->to_vector().back() == 2, "the parent's array");
}

/// Leaves a better variant compiling in the background. With a `compiler`, that is what compiles it on `cpu`.
void start_background_compilation(const char* compiler) {
  const auto a = ik::zeros<float>(1000);
  const auto step = [&](ik::Specialize when) {
    ik::launch(a.shape(), [&](const ik::Index& i) { a[i] = ik::tgamma(a[i] + 3) - ik::sin(a[i]); },
               {.specialize = when});
  };
  step(ik::Specialize::never);
  require(a.to_vector().back() == 2, "the general variant's result");
  if (compiler != nullptr) setenv("ISOKERN_CC", compiler, 1);
  const int64_t before = ik::device().stats().compilations;
  step(ik::Specialize::automatic);
  require(ik::device().stats().compilations == before + 1, "a second compilation");
  unsetenv("ISOKERN_CC");
}

/// Ends the process in one of several ways, while a compilation is under way.
void ends_early(const std::string& how, const char* compiler) {
  start_background_compilation(compiler);
  std::this_thread::sleep_for(std::chrono::milliseconds(20));  // so that the compiler has most likely begun
  if (how == "fork") in_child([] {});
  if (how != "thread") return;
  std::puts("done early");
  std::jthread([] { std::exit(0); });
}

void threads() {
  std::vector<std::jthread> all;
  all.reserve(5);
  for (int k = 0; k < 5; ++k) all.emplace_back([k] { require(sums_right(3000 + k % 2), "a sum"); });
}

/// Compiles one kernel, waits for the end of its input, and compiles another.
void pause_between_compilations() {
  const auto a = ik::full<int>(8, 3);
  std::puts("paused");
  std::fflush(stdout);
  std::getchar();
  ik::launch(8, [&](const ik::Index& i) { a[i] *= a[i]; });
  require(a.to_vector().back() == 9, "the second kernel's result");
}

/// Compiles for the default device, with no program on the PATH, once another has loaded its compiler.
void compile_after(const char* other) {
  {
    const ik::UseDevice use(ik::device(other));
    require(sums_right(1000), "the other device's sum");
  }
  setenv("PATH", "", 1);
  require(sums_right(1000), "the sum");
}

/// Made before any of the library's own statics, so destroyed after them.
struct Survivor {
  std::optional<ik::Array<int64_t>> values;

  ~Survivor() {
    if (!values || values->device().id() != "cpu") return;  // a driver may have shut down
    require(ik::amax(*values * 3).item() == 27, "a new kernel after main");
    std::puts("survived");
  }
} survivor;

int64_t resident_bytes() {
  int64_t size = 0;
  int64_t pages = 0;
  std::ifstream("/proc/self/statm") >> size >> pages;
  return pages * getpagesize();
}

void stays_flat(int64_t rounds) {
  const auto total = ik::zeros<int64_t>(1);
  const auto run = [&](int64_t count) {
    for (int64_t k = 0; k < count; ++k) {
      const auto fresh = ik::empty<int64_t>(1 + k % 97);
      ik::launch(fresh.shape(), [&](const ik::Index& i) {
        fresh[i] = i + k;
        ik::if_(i == 0, [&] { total[0] += 1; });
      });
      if (k % 1000 == 0) ik::device().synchronize();
    }
    ik::device().synchronize();
  };
  constexpr int64_t warm_up = 20000;
  run(warm_up);
  const ik::DeviceStats before = ik::device().stats();
  const int64_t resident = resident_bytes();
  run(rounds);
  const ik::DeviceStats after = ik::device().stats();
  const int64_t growth = resident_bytes() - resident;
  std::printf("grew by %ld bytes\n", growth);
  require(total.item() == warm_up + rounds, "the count");
  require(after.bytes_in_use == before.bytes_in_use && after.bytes_pooled == before.bytes_pooled, "a flat pool");
#ifndef __SANITIZE_ADDRESS__  // which holds on to freed memory, and reports leaks itself
  require(growth < 2 << 20, "flat memory");
#endif
}

/// Does one of each thing that the profiler lists.
void be_profiled(const char* region_name) {
  const auto x = ik::array(std::vector<float>(1000, 1));
  for (int step = 0; step < 5; ++step) {
    const ik::Region region(region_name);
    ik::launch(1000, [&](const ik::Index& i) { x[i] *= 2; }, {.name = "scale"});
  }
  for (int step = 0; step < 3; ++step) require(ik::sum(x).item() == 32000, "the sum");
  const ik::Graph graph = ik::record([&] { ik::launch(1000, [&](const ik::Index& i) { x[i] += 1; }); });
  for (int step = 0; step < 2; ++step) graph.replay();
  std::thread([&] {
    const ik::UseQueue use{ik::Queue(x.device())};
    ik::launch(1000, [&](const ik::Index& i) { x[i] = 0; }, {.name = "aside"});
  }).join();
  x.device().synchronize();
}

}  // namespace

int main(int argc, char** argv) {
  const std::string mode = argc > 1 ? argv[1] : "";
  if (mode == "fork") forks();
  if (mode == "early") ends_early(argv[2], argv[3]);
  if (mode == "threads") threads();
  if (mode == "static") survivor.values = ik::arange<int64_t>(0, 10);
  try {
    if (mode == "profiled") be_profiled(argv[2]);
    if (mode == "paused") pause_between_compilations();
    if (mode == "after") compile_after(argv[2]);
  } catch (const ik::DeviceError& error) {
    require(false, error.what());
  }
  if (mode == "flat") stays_flat(std::stoll(argv[2]));
  std::printf("done %s\n", mode.c_str());
}

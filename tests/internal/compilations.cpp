// Who waits for which compilation. The device here has a compiler that the test holds up and lets go.
#include <condition_variable>
#include <future>

#include "core/runtime/launch_list.hpp"
#include "core/runtime/store/compile_service.hpp"
#include "tests/internal/mock_device.hpp"

namespace compilations_tests {
namespace {

using ik::Specialize;
using ik::detail::LaunchList;

/// Numbers compilations from 1 as they begin. While it is closed, none ends.
class Gate {
 public:
  int pass(const std::stop_token& stop) {
    std::unique_lock lock(mutex_);
    const int number = ++begun_;
    changed_.notify_all();
    if (!changed_.wait(lock, stop, [&] { return is_open_; })) throw ik::DeviceError("it was stopped");
    if (fails_) throw ik::DeviceError("it refused the kernel");
    return number;
  }

  void set(bool is_open, bool fails = false) {
    const std::scoped_lock lock(mutex_);
    is_open_ = is_open;
    fails_ = fails;
    changed_.notify_all();
  }

  /// The limit only turns a hang into a failure.
  bool reaches(int count) {
    std::unique_lock lock(mutex_);
    return changed_.wait_for(lock, std::chrono::minutes(1), [&] { return begun_ >= count; });
  }

  int begun() {
    const std::scoped_lock lock(mutex_);
    return begun_;
  }

 private:
  std::mutex mutex_;
  std::condition_variable_any changed_;
  int begun_ = 0;
  bool is_open_ = true;
  bool fails_ = false;
};

/// The programs that the calling thread has run, by the numbers of their compilations, and by name.
thread_local std::vector<int> numbers_run;
thread_local std::string names_run;

class GatedBackend final : public ik::detail::HostBackend {
 public:
  explicit GatedBackend(Gate& gate) : gate_(gate) {}

  std::unique_ptr<ik::detail::Program> compile(const ik::ir::Kernel& kernel, const std::stop_token& stop) override {
    return std::make_unique<Numbered>(gate_.pass(stop), kernel.name);
  }
  bool compiles_in_background() override { return true; }

 private:
  struct Numbered final : ik::detail::Program {
    Numbered(int own_number, std::string own_name) : number(own_number), name(std::move(own_name)) {}
    void run(ik::detail::Stream& /*stream*/, const ik::detail::Launch& /*launch*/) override {
      numbers_run.push_back(number);
      names_run += name + ' ';
    }

    int number;
    std::string name;
  };

  Gate& gate_;
};

struct Gated {
  /// Launches one kernel on `a`, and gives the number of the compilation whose program ran.
  static int fill(const ik::Array<float>& a, Specialize when = Specialize::automatic, const char* name = "") {
    ik::launch(a.shape(), [&](const ik::Index& i) { a[i] = 1; }, {.name = name, .specialize = when});
    return numbers_run.back();
  }

  static void wait_for_background() { ik::device().state().compiler().wait_for_all(); }

  Gate gate;
  test::ScopedDevice device{{ik::detail::HostBackend::describe("gated", "none"), {}, [this] {
                               return std::make_unique<GatedBackend>(gate);
                             }}};
  ik::Array<float> a = ik::empty<float>(64);
};

}  // namespace

TEST_CASE_METHOD(Gated, "a better variant compiles in the background while the general one runs") {
  CHECK(fill(a, Specialize::never) == 1);
  gate.set(false);
  for (int k = 0; k < 3; ++k) CHECK(fill(a) == 1);
  CHECK(a.device().stats().compilations == 2);
  gate.set(true);
  wait_for_background();
  CHECK(fill(a) == 2);
  CHECK(gate.begun() == 2);
}

TEST_CASE_METHOD(Gated, "a launch that would take longer than a compilation waits for the better variant") {
  const auto over = [&](int64_t items, Specialize when) {
    ik::launch(items, [&](const ik::Index& i) { ik::if_(i == 0, [&] { a[0] = 1; }); }, {.specialize = when});
    return numbers_run.back();
  };
  CHECK(over(8, Specialize::never) == 1);
  CHECK(over(int64_t{1} << 30, Specialize::automatic) == 2);
}

TEST_CASE_METHOD(Gated, "a compilation holds up only the launches that need it, and those share it") {
  CHECK(fill(a) == 1);
  CHECK(fill(a, Specialize::automatic, "other") == 2);
  gate.set(false);
  const auto stepped = [&] { return fill(a.slice(0, 0, 64, 2)); };
  std::array waiting{std::async(std::launch::async, stepped), std::async(std::launch::async, stepped)};
  CHECK(gate.reaches(3));
  // New arrays, so that these are no repeats of recent launches.
  CHECK(fill(ik::empty<float>(32)) == 1);
  CHECK(fill(ik::empty<float>(32), Specialize::automatic, "other") == 2);
  gate.set(true);
  for (std::future<int>& each : waiting) CHECK(each.get() == 3);
  CHECK(gate.begun() == 3);
}

TEST_CASE_METHOD(Gated, "the kernels of a list compile at once, and run in their order") {
  gate.set(false);
  auto opener = std::async(std::launch::async, [&] {
    const bool overlap = gate.reaches(2);
    gate.set(true);
    return overlap;
  });
  names_run.clear();
  LaunchList::run(a.device(), {}, [&](LaunchList& list) {
    for (const char* name : {"first", "second", "first", "third"}) {
      list.launch(
          64, [&](const ik::Index& i) { a[i] = 1; }, {.name = name}, ik::Location::here());
    }
    CHECK(names_run.empty());
  });
  CHECK(opener.get());
  CHECK(names_run == "ik_first ik_second ik_first ik_third ");
  CHECK(gate.begun() == 3);

  // Once they are compiled, nothing is held back.
  names_run.clear();
  LaunchList::run(a.device(), {}, [&](LaunchList& list) {
    list.launch(
        64, [&](const ik::Index& i) { a[i] = 1; }, {.name = "third"}, ik::Location::here());
    CHECK(names_run == "ik_third ");
  });
}

TEST_CASE_METHOD(Gated, "a failed compilation is tried again if a launch threw it, and given up if none waited") {
  gate.set(true, true);
  CHECK_THROWS_AS(fill(a, Specialize::never), ik::DeviceError);
  gate.set(true);
  CHECK(fill(a, Specialize::never) == 2);

  gate.set(false);
  CHECK(fill(a) == 2);
  gate.set(true, true);
  wait_for_background();
  for (int k = 0; k < 3; ++k) CHECK(fill(a) == 2);
  CHECK(gate.begun() == 3);
  CHECK(a.device().stats().compilations == 1);
}

TEST_CASE_METHOD(Gated, "closing a device stops the compilation that nobody waits for") {
  CHECK(fill(a, Specialize::never) == 1);
  gate.set(false);
  CHECK(fill(a) == 1);
  CHECK(gate.reaches(2));  // and the gate is never opened
}

TEST_CASE_METHOD(Gated, "threads that launch many layouts and integers compile each program once") {
  std::vector<std::future<void>> threads;
  threads.reserve(4);
  for (int thread = 0; thread < 4; ++thread) {
    threads.push_back(std::async(std::launch::async, [&, thread] {
      for (int k = 0; k < 60; ++k) {
        const auto view = a.reshape({4, 4, 4}).flip(k % 3).slice((k + thread) % 3, 0, 4, 1 + k % 2);
        ik::launch(view.shape(), [&](const ik::Index& i) { view[i] = ik::cast<float>(i[0] + k / 20); },
                   {.specialize = k % 7 == 0 ? Specialize::never : Specialize::automatic});
      }
    }));
  }
  for (std::future<void>& each : threads) each.get();
  wait_for_background();
  CHECK(a.device().stats().launches == 240);
  CHECK(a.device().stats().compilations == gate.begun());
}

namespace {

/// Launches a kernel of some 2^13 operations an item with these floats, and gives the number of its compilation.
int heavy(const ik::Array<float>& a, int64_t items, const std::vector<float>& floats) {
  ik::launch(items,
             [&](const ik::Index& i) {
               ik::Val<float> x = a[i % 64];
               for ([[maybe_unused]] const auto k : ik::range(1024)) {
                 for (const float factor : floats) x *= factor;
               }
               ik::if_(i == 0, [&] { a[0] = x; });
             },
             {.checked = false});
  return numbers_run.back();
}

}  // namespace

TEST_CASE_METHOD(Gated, "floats are compiled in once a heavy kernel has done enough work with them") {
  std::vector<float> floats(8, 1);
  for (int k = 0; k < 50; ++k) {
    floats[0] = static_cast<float>(k);
    CHECK(heavy(a, 64, floats) == 1);
  }
  CHECK(gate.begun() == 1);
  for (int k = 0; k < 100; ++k) heavy(a, 64, floats);
  wait_for_background();
  floats[0] = -1;  // it has changed before, so it is still an argument
  CHECK(heavy(a, 64, floats) == 2);
  floats[1] = -1;
  CHECK(heavy(a, 64, floats) == 1);
  CHECK(gate.begun() == 2);
}

TEST_CASE_METHOD(Gated, "floats that change one after the other cost few compilations") {
  std::vector<float> floats(8, 1);
  CHECK(heavy(a, 1 << 14, floats) == 1);
  CHECK(heavy(a, 1 << 14, floats) == 1);
  for (float& each : floats) {
    each = 2;
    heavy(a, 1 << 14, floats);
    wait_for_background();
  }
  CHECK(gate.begun() == 3);
}

}  // namespace compilations_tests

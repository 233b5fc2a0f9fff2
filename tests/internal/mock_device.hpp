// A device that compiles nothing and runs nothing, and hands each lowered kernel to the test.
#pragma once

#include <list>

#include "backends/common/host_backend.hpp"
#include "core/device/device_state.hpp"
#include "tests/support.hpp"

namespace test {

using Inspector = std::function<void(const ik::ir::Kernel&)>;

class MockBackend final : public ik::detail::HostBackend {
 public:
  explicit MockBackend(Inspector inspect) : inspect_(std::move(inspect)) {}

  std::unique_ptr<ik::detail::Program> compile(const ik::ir::Kernel& kernel, const std::stop_token& /*stop*/) override {
    inspect_(kernel);
    return std::make_unique<Idle>();
  }

 private:
  struct Idle final : ik::detail::Program {
    void run(ik::detail::Stream& /*stream*/, const ik::detail::Launch& /*launch*/) override {}
  };

  Inspector inspect_;
};

/// The default device for as long as it lives.
class ScopedDevice {
 public:
  explicit ScopedDevice(ik::detail::DeviceDescription description)
      : state_(new (fresh_place()) State("test", std::move(description)), std::destroy_at<State>),
        use_(ik::Device(*state_)) {}

 private:
  using State = ik::detail::DeviceState;

  /// Real devices are never destroyed, so a thread's recent launches know a device by its address.
  static void* fresh_place() {
    struct alignas(State) Place : std::array<std::byte, sizeof(State)> {};
    static std::list<Place> places;
    return &places.emplace_back();
  }

  std::unique_ptr<State, void (*)(State*)> state_;
  ik::UseDevice use_;
};

inline ik::detail::DeviceDescription mock_device(const ik::ir::Target& target, const Inspector& inspect) {
  return {ik::detail::HostBackend::describe("mock", "none"), target,
          [inspect] { return std::make_unique<MockBackend>(inspect); }};
}

/// The last kernel that `action` compiles for `target`.
template <class Action>
ik::ir::Kernel last_kernel(const ik::ir::Target& target, Action&& action) {
  ik::ir::Kernel last;
  const ScopedDevice device(mock_device(target, [&](const ik::ir::Kernel& kernel) { last = kernel; }));
  action();
  return last;
}

}  // namespace test

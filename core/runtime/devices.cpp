// Finding devices by name, and the default one. A driver is loaded only when something asks for its devices.
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <deque>
#include <isokern/device.hpp>
#include <utility>

#include "core/runtime/device_id.hpp"
#include "core/runtime/device_state.hpp"
#include "core/store/collector.hpp"
#include "core/support/environment.hpp"
#include "core/support/fail.hpp"

namespace isokern {
namespace {

using detail::DeviceState;
using detail::fail;

thread_local DeviceState* scoped_default = nullptr;

/// While a workload is precompiled, the stand-in takes its target's place, and no driver is loaded.
detail::Discovery devices_of(const detail::Driver& driver) {
  const std::string target = detail::precompiled_target();
  if (!target.empty() && &detail::driver_for(target) == &driver) return {{detail::stand_in_for(target)}};
  if (!target.empty() && driver.numbered) return {.problem = "this run is precompiled for " + target};
  return driver.discover();
}

BackendStatus discover(const detail::Driver& driver) {
  detail::Discovery found;
  try {
    found = devices_of(driver);
  } catch (const DeviceError& error) {
    found.problem = error.what();
  }
  BackendStatus status{driver.name, {}, std::move(found.problem)};
  for (detail::DeviceDescription& description : found.devices) {
    description.info.backend = driver.name;
    std::string id = driver.numbered ? fmt::format("{}:{}", driver.name, status.devices.size()) : driver.name;
    status.devices.emplace_back(*new DeviceState(std::move(id), std::move(description)));
  }
  return status;
}

/// Never destroyed: a static Array may outlive main, and drivers do not survive being closed during exit.
const BackendStatus& status_of(const detail::Driver& driver) {
  struct Slot {
    std::once_flag once;
    BackendStatus status;
  };
  static auto* const slots = new std::deque<Slot>(detail::drivers().size());
  Slot& slot = (*slots)[static_cast<size_t>(&driver - detail::drivers().data())];
  std::call_once(slot.once, [&] { slot.status = discover(driver); });
  return slot.status;
}

[[noreturn]] void fail_unknown(std::string_view id) {
  std::vector<std::string> forms;
  for (const detail::Driver& driver : detail::drivers()) {
    forms.push_back(fmt::format("{}{}", driver.name, driver.numbered ? "[:n]" : ""));
  }
  fail<DeviceError>("unknown device \"{}\"; expected one of {}. `isokern devices` lists those present", id,
                    fmt::join(forms, ", "));
}

Device find(std::string_view id) {
  const std::optional<detail::DeviceId> parsed = detail::parse_device_id(id);
  if (!parsed) fail_unknown(id);
  const auto [driver, number] = *parsed;
  const BackendStatus& status = status_of(*driver);
  if (status.devices.empty()) fail<DeviceError>("\"{}\" is unavailable: {}", id, status.problem);
  if (number >= status.devices.size()) {
    fail<DeviceError>("there is no \"{}\"; the last such device is {}. `isokern devices` lists those present", id,
                      status.devices.back().id());
  }
  return status.devices[number];
}

Device fastest() {
  for (const detail::Driver& driver : detail::drivers()) {
    for (const Device& candidate : status_of(driver).devices) {
      if (candidate.info().kind == DeviceKind::gpu && candidate.info().exact) return candidate;
    }
  }
  return find("cpu");
}

}  // namespace

Device device(Location where) {
  if (scoped_default != nullptr) return Device(*scoped_default);
  const std::string id = detail::setting_of("ISOKERN_DEVICE");
  if (id.empty()) return detail::at_line(where, "the default device", fastest);
  return detail::at_line(where, "ISOKERN_DEVICE", [&] { return find(id); });
}

Device device(std::string_view id, Location where) {
  return detail::at_line(where, "ik::device", [&] { return find(id); });
}

std::vector<BackendStatus> backends() {
  std::vector<BackendStatus> all;
  for (const detail::Driver& driver : detail::drivers()) all.push_back(status_of(driver));
  return all;
}

std::vector<Device> devices() {
  std::vector<Device> all;
  for (const BackendStatus& status : backends()) all.insert(all.end(), status.devices.begin(), status.devices.end());
  return all;
}

UseDevice::UseDevice(const Device& device) : previous_(std::exchange(scoped_default, &device.state())) {}

UseDevice::~UseDevice() { scoped_default = previous_; }

}  // namespace isokern

// Finding devices by name, and opening them. A driver is loaded only when something asks for its devices.
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <charconv>
#include <deque>
#include <isokern/detail/runtime.hpp>
#include <isokern/device.hpp>
#include <utility>

#include "core/device/backend.hpp"
#include "core/device/device_state.hpp"
#include "core/device/memory_pool.hpp"
#include "core/profile/profile.hpp"
#include "core/runtime/capture/capture.hpp"
#include "core/runtime/queues/failure_router.hpp"
#include "core/runtime/store/program_store.hpp"
#include "core/runtime/variants/collector.hpp"
#include "core/runtime/variants/variant_table.hpp"
#include "core/support/environment.hpp"
#include "core/support/fail.hpp"

namespace isokern {
namespace {

using detail::DeviceState;
using detail::fail;

thread_local DeviceState* scoped_default = nullptr;
std::atomic<int> core_sharers = 1;

/// While a workload is precompiled, the proxy device takes its target's place, and no driver is loaded.
detail::Discovery devices_of(const detail::Driver& driver) {
  const std::string target = detail::precompiled_target();
  if (!target.empty() && &detail::driver_for(target) == &driver) return {{detail::proxy_for(target)}};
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
    auto* const state = new DeviceState(std::move(id), std::move(description));
    if (!detail::path_setting("ISOKERN_CAPTURE").empty()) state->exchange_capture_sink(detail::save_if_first);
    status.devices.emplace_back(*state);
  }
  return status;
}

/// The driver's devices, which are discovered at the first call. They are never destroyed: a static Array may outlive
/// main, and drivers do not survive being closed during exit.
const BackendStatus& status_of(const detail::Driver& driver) {
  struct Slot {
    std::once_flag once;
    BackendStatus status;
  };
  profile::start();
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
      const DeviceInfo& info = candidate.info();
      if (info.kind == DeviceKind::gpu && info.exact && info.fp64) return candidate;
    }
  }
  return find("cpu");
}

}  // namespace

namespace detail {

DeviceState::DeviceState(std::string id, DeviceDescription description)
    : id_(std::move(id)), description_(std::move(description)) {}

DeviceState::~DeviceState() = default;

bool DeviceState::is_inherited() const {
  const int opened_in = opened_in_;
  return opened_in != never ? opened_in != generation() : description_.has_started_driver && found_in_ != generation();
}

void DeviceState::refuse_inherited() const {
  if (!is_inherited()) return;
  fail<DeviceError>(
      "{} was in use before this process was made by fork, which copies neither threads nor a driver's state; fork "
      "before the first use of isokern, or follow it with exec",
      id_);
}

void DeviceState::open() {
  refuse_inherited();
  const std::scoped_lock lock(opening_);
  if (is_open()) return;
  const profile::Span span(profile::Kind::wait, "open " + id_, {});
  backend_ = description_.open();
  profile::report_at_exit();
  timeline_ = std::make_unique<Timeline>(*this, *backend_);
  pool_ = std::make_unique<MemoryPool>(*backend_, *timeline_, id_, info());
  failures_ = std::make_unique<FailureRouter>(*this);
  programs_ = std::make_unique<ProgramStore>(*this);
  variants_ = std::make_unique<VariantTable>(*this);
  compiler_ = std::make_unique<CompileService>(*backend_);
  opened_in_.store(generation(), std::memory_order_release);
}

DeviceStats DeviceState::stats() const {
  DeviceStats stats{.compilations = *compilations_, .loads = loads_, .cache_hits = hits_};
  stats.launches = stats.cache_hits + misses_;
  if (is_open()) pool_->report(stats);
  return stats;
}

std::optional<DeviceId> parse_device_id(std::string_view spelling) {
  const std::string text = normalize_device_id(spelling);
  const size_t colon = text.find(':');
  const auto all = drivers();
  const auto driver = std::ranges::find(all, text.substr(0, colon), &Driver::name);
  if (driver == all.end()) return std::nullopt;

  DeviceId id{&*driver};
  if (colon == std::string_view::npos) return id;
  const char* const end = text.data() + text.size();
  const auto parsed = std::from_chars(text.data() + colon + 1, end, id.number);
  if (!driver->numbered || parsed.ec != std::errc() || parsed.ptr != end) return std::nullopt;
  return id;
}

void share_cores(int processes) {
  for (int known = core_sharers; known < processes && !core_sharers.compare_exchange_weak(known, processes);) {
  }
}

int processes_on_cores() { return core_sharers; }

}  // namespace detail

const std::string& Device::id() const { return state_->id(); }
const DeviceInfo& Device::info() const { return state_->info(); }
DeviceStats Device::stats() const { return state_->stats(); }

NativeDevice Device::native(Location where) const {
  return detail::at_line(where, "native", [&] {
    return NativeDevice{state_->backend().native_context(), state_->timeline().own().stream->native()};
  });
}

void detail::while_current(const Device& device, const std::function<void()>& work) {
  device.state().backend().while_current(work);
}

void Device::synchronize(Location where) const {
  detail::require_waitable("synchronize()", where);
  if (!state_->is_open() && !state_->is_inherited()) return;
  const profile::Span span(profile::Kind::wait, "wait", where);
  detail::at_line(where, "synchronize", [&] {
    const detail::Progress progress = state_->failures().progress(detail::Progress::all_queues);
    state_->timeline().synchronize();
    state_->failures().conclude(progress);
  });
}

void Device::trim(Location where) const {
  if (state_->is_open()) detail::at_line(where, "trim", [&] { state_->pool().trim(); });
}

Device device(Location where) {
  if (scoped_default != nullptr) return Device(*scoped_default);
  const std::string id = detail::setting_of("ISOKERN_DEVICE");
  if (id.empty()) return detail::at_line(where, "the default device", fastest);
  detail::at_line(where, "device", profile::start);  // its setting's errors are not this one's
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

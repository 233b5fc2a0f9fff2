#include "core/runtime/device_state.hpp"

#include <isokern/detail/runtime.hpp>

#include "core/runtime/kernel_cache.hpp"
#include "core/runtime/memory_pool.hpp"
#include "core/runtime/sequence.hpp"
#include "core/store/program_store.hpp"
#include "core/support/fail.hpp"

namespace isokern {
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
  backend_ = description_.open();
  timeline_ = std::make_unique<Timeline>(*this, *backend_);
  pool_ = std::make_unique<MemoryPool>(*backend_, *timeline_, id_, info());
  failures_ = std::make_unique<FailureRouter>(*this);
  programs_ = std::make_unique<ProgramStore>(*this);
  kernels_ = std::make_unique<KernelCache>(*this);
  opened_in_.store(generation(), std::memory_order_release);
}

void DeviceState::count_launch(bool compiled) {
  if (Sequence::recording != nullptr) return Sequence::recording->count_launch();
  (compiled ? misses_ : hits_).fetch_add(1, std::memory_order_relaxed);
}

DeviceStats DeviceState::stats() const {
  DeviceStats stats{.compilations = compilations_, .loads = loads_, .cache_hits = hits_};
  stats.launches = stats.cache_hits + misses_;
  if (is_open()) pool_->report(stats);
  return stats;
}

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
  detail::at_line(where, "synchronize", [&] {
    const detail::Progress progress = state_->failures().progress(detail::Progress::all_lanes);
    state_->timeline().synchronize();
    state_->failures().conclude(progress);
  });
}

void Device::trim(Location where) const {
  if (state_->is_open()) detail::at_line(where, "trim", [&] { state_->pool().trim(); });
}

}  // namespace isokern

// Times kernels and copies by the activity records of CUPTI, as Nsight Systems does. Events around a kernel would add
// several microseconds to it.
#include "backends/cuda/api.hpp"

#if __has_include(<cupti.h>)
#include <cupti.h>
#endif

#include <cstdlib>
#include <mutex>
#include <unordered_map>

#include "backends/common/shared_library.hpp"
#include "core/device/backend.hpp"
#include "core/support/environment.hpp"
#include "core/support/process.hpp"

namespace isokern::cuda {

#ifdef CUPTI_API_VERSION
namespace {

using Interval = detail::WorkTimer::Interval;

/// CUPTI, of which a process has one. A record of work and the record that gives it isokern's id come in either order,
/// and share a correlation id.
class Activity {
 public:
  /// Throws DeviceError if CUPTI is not installed, or another profiler has it.
  static Activity& get(const Architecture& architecture) {
    static auto* const only = new Activity(architecture);
    return *only;
  }

  void push(uint64_t id) const { cuptiActivityPushExternalCorrelationId(external_kind, id); }
  void pop() const {
    uint64_t id = 0;
    cuptiActivityPopExternalCorrelationId(external_kind, &id);
  }

  std::vector<Interval> collect(bool all) {
    if (all) cuptiActivityFlushAll(CUPTI_ACTIVITY_FLAG_FLUSH_FORCED);
    const std::scoped_lock lock(mutex_);
    return std::exchange(complete_, {});
  }

 private:
  static constexpr CUpti_ExternalCorrelationKind external_kind = CUPTI_EXTERNAL_CORRELATION_KIND_CUSTOM2;
  static constexpr size_t buffer_bytes = size_t{1} << 20;

  explicit Activity(const Architecture& architecture) : library(cupti_names(architecture), "install CUPTI") {
    library.keep_open();
    self_ = this;
    const auto check = [](CUptiResult status) {
      if (status != CUPTI_SUCCESS) detail::fail<DeviceError>("CUPTI fails with error {}", static_cast<int>(status));
    };
    check(ISOKERN_FIND(cuptiActivityRegisterCallbacks)(give_buffer, take_buffer));
    for (const CUpti_ActivityKind kind : {CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL, CUPTI_ACTIVITY_KIND_MEMCPY,
                                          CUPTI_ACTIVITY_KIND_DRIVER, CUPTI_ACTIVITY_KIND_EXTERNAL_CORRELATION})
      check(ISOKERN_FIND(cuptiActivityEnable)(kind));
    uint64_t now = 0;
    check(ISOKERN_FIND(cuptiGetTimestamp)(&now));
    clock_offset_ = detail::steady_nanoseconds() - static_cast<int64_t>(now);
  }

  static std::vector<std::string> cupti_names(const Architecture& architecture) {
    const std::string home = detail::environment("CUDA_HOME");
    std::vector<std::string> folders{"", "/usr/local/cuda/lib64/", "/usr/local/cuda/extras/CUPTI/lib64/"};
    if (!home.empty())
      folders.insert(folders.begin(), {home + "/lib64/", home + "/lib/", home + "/extras/CUPTI/lib64/"});
    std::vector<std::string> names;
    for (int major = architecture.driver_version / 1000; major >= 12; --major) {
      for (const std::string& folder : folders) names.push_back(fmt::format("{}libcupti.so.{}", folder, major));
    }
    return names;
  }

  static void give_buffer(uint8_t** buffer, size_t* size, size_t* max_records) {
    *buffer = static_cast<uint8_t*>(std::calloc(buffer_bytes, 1));
    *size = *buffer != nullptr ? buffer_bytes : 0;
    *max_records = 0;
  }

  static void take_buffer(CUcontext /*context*/, uint32_t /*stream*/, uint8_t* buffer, size_t /*size*/, size_t used) {
    const std::scoped_lock lock(self_->mutex_);
    for (CUpti_Activity* record = nullptr; self_->cuptiActivityGetNextRecord(buffer, used, &record) == CUPTI_SUCCESS;)
      self_->read(*record);
    std::free(buffer);
  }

  // Later versions of a record only append to it, so the oldest declaration reads them all.
  void read(const CUpti_Activity& record) {
    if (record.kind == CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL) {
      add_work(reinterpret_cast<const CUpti_ActivityKernel4&>(record));
    } else if (record.kind == CUPTI_ACTIVITY_KIND_MEMCPY) {
      add_work(reinterpret_cast<const CUpti_ActivityMemcpy&>(record));
    } else if (record.kind == CUPTI_ACTIVITY_KIND_EXTERNAL_CORRELATION) {
      const auto& link = reinterpret_cast<const CUpti_ActivityExternalCorrelation&>(record);
      if (link.externalKind == external_kind) match(link.correlationId, {link.externalId, 0, 0});
    }
  }

  template <class Record>
  void add_work(const Record& work) {
    match(work.correlationId,
          {0, static_cast<int64_t>(work.start) + clock_offset_, static_cast<int64_t>(work.end - work.start)});
  }

  /// Takes one half of an Interval: its id, or its times.
  void match(uint32_t correlation, const Interval& half) {
    // Most halves never find the other: those of calls that are no work, and those of the application's own work.
    constexpr uint32_t max_age = 1 << 20;
    if (halves_.size() > 2 * size_t{max_age})
      std::erase_if(halves_, [&](const auto& entry) { return correlation - entry.first + max_age / 2 > max_age; });
    const auto [other, is_new] = halves_.try_emplace(correlation, half);
    if (is_new || (half.id == 0) == (other->second.id == 0)) return;
    complete_.push_back(
        {half.id + other->second.id, half.start + other->second.start, half.duration + other->second.duration});
    halves_.erase(other);
  }

  static inline Activity* self_ = nullptr;  // for CUPTI's callbacks

  // NOLINTBEGIN(readability-identifier-naming): the macros need these names
  detail::SharedLibrary library;
  ISOKERN_IMPORT(cuptiActivityPushExternalCorrelationId);
  ISOKERN_IMPORT(cuptiActivityPopExternalCorrelationId);
  ISOKERN_IMPORT(cuptiActivityGetNextRecord);
  ISOKERN_IMPORT(cuptiActivityFlushAll);
  // NOLINTEND(readability-identifier-naming)

  int64_t clock_offset_ = 0;
  std::mutex mutex_;
  std::unordered_map<uint32_t, Interval> halves_;
  std::vector<Interval> complete_;
};

class ActivityTimer final : public detail::WorkTimer {
 public:
  explicit ActivityTimer(Activity& activity) : activity_(activity) {}

  void time(detail::Stream& /*stream*/, uint64_t id, detail::Callback<void()> submit) override {
    activity_.push(id);
    const std::shared_ptr<void> popper(nullptr, [&](void*) { activity_.pop(); });
    submit();
  }
  std::vector<Interval> collect(bool all) override { return activity_.collect(all); }

 private:
  Activity& activity_;
};

}  // namespace
#endif

std::unique_ptr<detail::WorkTimer> make_timer([[maybe_unused]] const Architecture& architecture) {
#ifdef CUPTI_API_VERSION
  try {
    // Nsight needs CUPTI itself.
    if (detail::environment("NVTX_INJECTION64_PATH").empty() && !detail::is_under_nsight_compute())
      return std::make_unique<ActivityTimer>(Activity::get(architecture));
  } catch (const DeviceError& error) {
    detail::notice(fmt::format("kernels are timed by events, which add some microseconds to each: {}", error.what()));
  }
#endif
  return nullptr;
}

}  // namespace isokern::cuda

#include "core/runtime/store/program_store.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "core/device/device_state.hpp"
#include "core/device/timeline.hpp"
#include "core/ir/dump.hpp"
#include "core/ir/kernel.hpp"
#include "core/platform/float_mode.hpp"
#include "core/profile/profile.hpp"
#include "core/runtime/store/disk_cache.hpp"
#include "core/runtime/store/settings.hpp"
#include "core/support/fail.hpp"

namespace isokern::detail {

namespace {

/// The place of one program in the disk cache.
class DiskEntry {
 public:
  /// Null if the disk cache is not used.
  static std::shared_ptr<const DiskEntry> open(DeviceState& device, const std::string& key) {
    const std::string toolchain = is_dumping() || cache_capacity() == 0 ? "" : device.backend().toolchain();
    if (toolchain.empty()) return nullptr;
    const DeviceInfo& info = device.info();
    auto entry = std::make_shared<DiskEntry>();
    entry->key_ =
        fmt::format("isokern {}\n{}: {}\n{}\n{}\n{}", release(), info.backend, info.name, info.driver, toolchain, key);
    return entry->cache_.is_usable() ? entry : nullptr;
  }

  /// Null if the entry is missing, or the driver no longer takes what it once made.
  std::unique_ptr<Program> load(Backend& backend, const ir::Kernel& kernel) const {
    try {
      const std::optional<std::string> code = cache_.find(key_);
      return code ? backend.load(kernel, *code) : nullptr;
    } catch (const DeviceError&) {
      return nullptr;
    }
  }

  /// Keeps other processes from compiling the same program meanwhile.
  [[nodiscard]] DiskCache::FileLock lock(const std::stop_token& stop) const { return {cache_, key_, stop}; }
  void store(Program& program) const { cache_.store(key_, program.take_code()); }

 private:
  DiskCache cache_;
  std::string key_;
};

/// Counts a compilation from the launch that asks for it on, so that stats() does not depend on how fast another
/// thread is. The count is taken back if the compiler then makes no program.
class CountedCompilation {
 public:
  explicit CountedCompilation(DeviceState& device) : count_(device.compilations()) { ++*count_; }
  CountedCompilation(const CountedCompilation&) = delete;
  CountedCompilation& operator=(const CountedCompilation&) = delete;
  ~CountedCompilation() {
    if (count_ != nullptr) --*count_;
  }

  void confirm() { count_ = nullptr; }

 private:
  std::shared_ptr<std::atomic<int64_t>> count_;
};

}  // namespace

std::shared_ptr<FutureProgram> ProgramStore::known(const std::string& key, Lookup lookup) const {
  const auto entry = programs_.find(key);
  std::shared_ptr<FutureProgram> program = entry != programs_.end() ? entry->second.lock() : nullptr;
  if (program == nullptr) return nullptr;
  return (lookup == Lookup::bundles ? program->is_ready() : !program->has_failed()) ? program : nullptr;
}

ProgramStore::Found ProgramStore::find(const ir::Kernel& kernel, Lookup lookup) {
  const std::string key = kernel.stage == ir::Stage::lowered ? ir::key(kernel) : ir::print(kernel);
  std::unique_lock lock(mutex_);
  if (std::shared_ptr<FutureProgram> program = known(key, lookup)) return {std::move(program)};
  lock.unlock();

  const IeeeFloatMode mode;  // a driver that finishes stored code folds constants with the host's arithmetic
  std::unique_ptr<FutureProgram> found;
  if (std::unique_ptr<Program> bundled = from_bundles(kernel, key)) {
    found = std::make_unique<FutureProgram>(std::move(bundled));
  } else if (lookup == Lookup::anywhere) {
    found = from_disk_or_compiler(kernel, key);
  }
  if (found == nullptr) return {};

  const std::scoped_lock inserting(mutex_);
  if (std::shared_ptr<FutureProgram> program = known(key, lookup))
    return {std::move(program)};  // another thread was faster
  if (found->is_ready()) device_.count_load();
  const auto retire = [retired = retired_, born = generation()](FutureProgram* unused) {
    if (born != generation()) return;  // a thread that the fork left behind may hold the lock
    if (!unused->is_ready()) return delete unused;
    const std::scoped_lock retiring(retired->mutex);
    retired->programs.emplace_back(unused);
  };
  const std::shared_ptr<FutureProgram> program(found.release(), retire);
  programs_[key] = program;
  return {program, true};
}

void ProgramStore::unload_unused() {
  std::unique_lock lock(retired_->mutex);
  const std::vector<std::unique_ptr<FutureProgram>> unused = std::exchange(retired_->programs, {});
  lock.unlock();
  if (!unused.empty()) device_.timeline().synchronize();
  const std::scoped_lock table_lock(mutex_);
  std::erase_if(programs_, [](const auto& entry) { return entry.second.expired(); });
}

std::unique_ptr<Program> ProgramStore::from_bundles(const ir::Kernel& kernel, const std::string& key) {
  for (size_t k = 0; k < section_count_; ++k) {
    std::unique_lock lock(mutex_);
    const auto [bundle, section] = sections_[k];
    lock.unlock();
    const auto entry = section->kernels.find(key);
    if (entry == section->kernels.end()) continue;
    try {
      return device_.backend().load(kernel, entry->second.code);
    } catch (const DeviceError& error) {
      lock.lock();
      pass_over(*bundle, error.what());
    }
  }
  return nullptr;
}

std::unique_ptr<FutureProgram> ProgramStore::from_disk_or_compiler(const ir::Kernel& kernel, const std::string& key) {
  const bool compiles = device_.is_interpreter() || may_compile();
  const std::shared_ptr<const DiskEntry> disk = DiskEntry::open(device_, key);
  if (std::unique_ptr<Program> stored = disk != nullptr ? disk->load(device_.backend(), kernel) : nullptr)
    return std::make_unique<FutureProgram>(std::move(stored));
  if (!compiles) return nullptr;

  if (is_dumping()) dump(kernel, ".ir", ir::print(kernel));
  const auto count = std::make_shared<CountedCompilation>(device_);
  profile::count_compilation();
  return std::make_unique<FutureProgram>([&device = device_, kernel, disk, count](const std::stop_token& stop) {
    const auto compile = [&] {
      const profile::Compiling span("compile " + kernel.name);
      std::unique_ptr<Program> program = device.backend().compile(kernel, stop);
      count->confirm();
      return program;
    };
    if (disk == nullptr) return compile();
    const DiskCache::FileLock lock = disk->lock(stop);
    std::unique_ptr<Program> program = disk->load(device.backend(), kernel);
    if (program != nullptr) {
      device.count_load();
    } else {
      program = compile();
      disk->store(*program);
    }
    return program;
  });
}

size_t ProgramStore::count_sections() {
  if (device_.is_interpreter()) return 0;
  if (const size_t loaded = count_bundles(); loaded > bundles_seen_) {
    const std::scoped_lock lock(mutex_);
    for (; bundles_seen_ < loaded; ++bundles_seen_) adopt(loaded_bundle(bundles_seen_));
  }
  return section_count_;
}

void ProgramStore::adopt(const LoadedBundle& bundle) {
  if (!bundle.refusal.empty()) {
    last_refusal_ = fmt::format("{} was passed over: {}", bundle.name, bundle.refusal);
    return;
  }
  const std::vector<Section>& sections = bundle.bundle.sections;
  const std::vector<std::string>& runs = device_.bundle_targets();
  for (const std::string& target : runs) {
    const auto section = std::ranges::find(sections, target, &Section::target);
    if (section == sections.end()) continue;
    sections_.push_back({&bundle, &*section});
    ++section_count_;
    return;
  }
  std::vector<std::string> held(sections.size());
  std::ranges::transform(sections, held.begin(), &Section::target);
  pass_over(bundle, fmt::format("it is for {:.200}, and the device {}", fmt::to_string(fmt::join(held, ", ")),
                                runs.empty() ? "takes no precompiled code" : "needs " + runs.front()));
}

void ProgramStore::pass_over(const LoadedBundle& bundle, const std::string& reason) {
  if (passed_over_.insert(&bundle).second)
    notice(fmt::format("{} is passed over on {}: {}", bundle.name, device_.id(), reason));
  last_refusal_ = fmt::format("{} was passed over: {}", bundle.name, reason);
}

Limits ProgramStore::limits() {
  const Limits own = limits_of(device_.info());
  if (count_sections() == 0) return own;
  const std::scoped_lock lock(mutex_);
  const Limits& bundled = sections_.front().section->limits;
  const bool fits = bundled.max_group_size <= own.max_group_size && bundled.max_shared_bytes <= own.max_shared_bytes;
  // A GPU's tiles are slow on a CPU, so there they are only for want of a compiler.
  return fits && (bundled.is_gpu == own.is_gpu || !may_compile()) ? bundled : own;
}

std::string ProgramStore::explain_miss() {
  const std::scoped_lock lock(mutex_);
  if (!last_refusal_.empty()) return one_line(last_refusal_);
  return sections_.empty() ? "set ISOKERN_BUNDLE to a file from `isokern precompile`, or unset ISOKERN_JIT"
                           : "precompile a workload that makes this launch, or unset ISOKERN_JIT";
}

}  // namespace isokern::detail

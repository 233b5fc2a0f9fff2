#include "core/store/program_store.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "core/ir/canonical.hpp"
#include "core/runtime/device_state.hpp"
#include "core/runtime/dump.hpp"
#include "core/runtime/timeline.hpp"
#include "core/store/disk_cache.hpp"
#include "core/store/settings.hpp"
#include "core/support/fail.hpp"
#include "core/support/notice.hpp"

namespace isokern::detail {

ProgramStore::Found ProgramStore::find(const ir::Kernel& kernel, Reach reach) {
  const std::string key = kernel.stage == ir::Stage::lowered ? ir::key(kernel) : ir::print(kernel);
  std::unique_lock table_lock(mutex_);
  std::shared_ptr<Slot>& entry = slots_[key];
  const std::shared_ptr<Slot> slot = entry != nullptr ? entry : entry = std::make_shared<Slot>();
  table_lock.unlock();

  const std::scoped_lock lock(slot->mutex);
  if (std::shared_ptr<Program> known = slot->program.lock()) return {std::move(known), Origin::memory};
  std::unique_ptr<Program> program = from_bundles(kernel, key);
  const bool goes_on = program == nullptr && reach == Reach::anywhere;
  const Origin origin = goes_on ? from_disk_or_compiler(kernel, key, program) : Origin::loaded;
  if (program == nullptr) return {nullptr, origin};
  origin == Origin::compiled ? device_.count_compilation() : device_.count_load();
  const auto retire = [retired = retired_, born = generation()](Program* unused) {
    if (born != generation()) return;  // a thread that the fork left behind may hold the lock
    const std::scoped_lock retiring(retired->mutex);
    retired->programs.emplace_back(unused);
  };
  const std::shared_ptr<Program> shared(program.release(), retire);
  slot->program = shared;
  return {shared, origin};
}

void ProgramStore::unload_unused() {
  std::unique_lock lock(retired_->mutex);
  const std::vector<std::unique_ptr<Program>> unused = std::exchange(retired_->programs, {});
  lock.unlock();
  if (!unused.empty()) device_.timeline().synchronize();
  const std::scoped_lock table_lock(mutex_);
  std::erase_if(slots_, [](const auto& entry) {
    if (entry.second.use_count() > 1) return false;
    const std::scoped_lock idle(entry.second->mutex);
    return entry.second->program.expired();
  });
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

ProgramStore::Origin ProgramStore::from_disk_or_compiler(const ir::Kernel& kernel, const std::string& key,
                                                         std::unique_ptr<Program>& program) {
  Backend& backend = device_.backend();
  const bool compiles = device_.checks() || may_compile();
  const auto compile = [&] {
    if (!compiles) return Origin::loaded;
    if (is_dumping()) dump(kernel, ".ir", ir::print(kernel));
    program = backend.compile(kernel);
    return Origin::compiled;
  };
  const std::string toolchain = is_dumping() || cache_capacity() == 0 ? "" : backend.toolchain();
  if (toolchain.empty()) return compile();
  const DiskCache cache;
  if (!cache.is_usable()) return compile();

  const DeviceInfo& info = device_.info();
  const std::string whole_key =
      fmt::format("isokern {}\n{}: {}\n{}\n{}\n{}", release(), info.backend, info.name, info.driver, toolchain, key);
  const auto load = [&] {
    try {
      if (const std::optional<std::string> code = cache.find(whole_key)) program = backend.load(kernel, *code);
    } catch (const DeviceError&) {
      // The driver no longer takes what it once made, so the entry is made anew.
    }
    return program != nullptr;
  };
  if (load() || !compiles) return Origin::loaded;
  const DiskCache::Claim claim(cache, whole_key);
  if (load()) return Origin::loaded;
  compile();
  cache.store(whole_key, program->take_code());
  return Origin::compiled;
}

size_t ProgramStore::count_sections() {
  if (device_.checks()) return 0;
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

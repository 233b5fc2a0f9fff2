#include "core/runtime/variants/variant_table.hpp"

#include <algorithm>
#include <cmath>
#include <map>

#include "core/compiler/analysis/analyses.hpp"
#include "core/ir/diagnostics.hpp"
#include "core/ir/dump.hpp"
#include "core/profile/profile.hpp"
#include "core/runtime/store/settings.hpp"
#include "core/runtime/variants/matrix_units.hpp"
#include "core/runtime/variants/scalar_classes.hpp"
#include "core/support/environment.hpp"
#include "core/support/fail.hpp"

namespace isokern::detail {
namespace {

/// A kernel counts once more against ISOKERN_MAX_KERNELS for each this many nodes.
constexpr size_t nodes_per_weight = 1 << 14;

std::vector<KernelIdentity::Accesses> count_accesses(const ir::Kernel& kernel) {
  std::vector<KernelIdentity::Accesses> accesses(
      static_cast<size_t>(std::ranges::count(kernel.arrays, ir::Space::device, &ir::ArrayInfo::space)));
  std::vector<double> weights{static_cast<double>(std::max(kernel.group_size, 1))};
  for (const ir::Instr& instr : kernel.code) {
    if (ir::opens_region(instr.op)) weights.push_back(ir::is_loop(instr.op) ? HUGE_VAL : weights.back());
    if (instr.op == Op::end) weights.pop_back();
    if (!ir::is_element_access(instr.op) || instr.imm >= accesses.size()) continue;
    if (!ir::is_element_store(instr.op)) accesses[instr.imm].loads += weights.back();
    if (!ir::is_element_load(instr.op)) accesses[instr.imm].stores += weights.back();
  }
  return accesses;
}

/// Gives each instruction that has a site its source line.
void note_lines(ir::Kernel& kernel, const Recording& recording) {
  kernel.lines = recording.sites;
  kernel.lines.push_back(recording.where);
  for (ir::Instr& instr : kernel.code) {
    if (ir::is_element_access(instr.op) || has_site({.op = instr.op})) instr.line = {instr.site + 1};
  }
}

/// Throws DeviceError if an expanded kernel needs what the device lacks.
void require_capabilities(const ir::Kernel& kernel, const DeviceState& device) {
  const DeviceInfo& info = device.info();
  const std::string name = fmt::format("{} ({})", device.id(), info.name);
  if (!info.fp64 && ir::uses(kernel, Type::f64)) {
    fail<DeviceError>("the kernel uses double, but {} has no fp64; use float, or another device", name);
  }
  const auto is_wide_atomic = [](const ir::Instr& instr) {
    return ir::is_atomic(instr.op) && ir::bytes(instr.type) == 8;
  };
  if (!info.atomics64 && std::ranges::any_of(kernel.code, is_wide_atomic)) {
    fail<DeviceError>("the kernel has a 64-bit atomic, but {} has none; use 32 bits, or another device", name);
  }
  if (kernel.group_size > info.max_group_size) {
    fail<DeviceError>("a group has {} items, but {} runs at most {}; use smaller groups", kernel.group_size, name,
                      info.max_group_size);
  }

  int64_t own = 0;
  int64_t collectives = 0;
  for (const ir::ArrayInfo& array : kernel.arrays) {
    if (array.space == ir::Space::shared)
      (array.internal ? collectives : own) += (array.local_bytes() + ir::wide_bytes - 1) & -ir::wide_bytes;
  }
  if (own + collectives > info.max_shared_bytes) {
    fail<DeviceError>(
        "a group needs {} bytes of shared memory for its arrays and {} for its collectives, but {} has {}; use smaller "
        "arrays",
        own, collectives, name, info.max_shared_bytes);
  }
}

}  // namespace

KernelEntry::KernelEntry(const DeviceState& device, const Recording& recording, const LaunchOptions& options,
                         ir::Compiled prepared)
    : identity{recording.nodes, std::string(options.name), options.math, count_accesses(prepared.kernel)},
      floats(prepared.kernel, recording, device.info().kind == DeviceKind::gpu),
      device_(device),
      history_(std::move(prepared.history)),
      interpreted_(device.is_interpreter() ? std::optional(prepared.kernel) : std::nullopt),
      must_check_(ir::uses(prepared.kernel, Op::check) && ir::Failures(prepared.kernel).has_lasting_check),
      prover_(std::move(prepared.kernel)),
      scalars_(first_scalar_classes(recording)) {}

std::shared_ptr<const proof::Proof> KernelEntry::prove(const Shape& shape, const Recording& recording,
                                                       const LaunchOptions& options) {
  return checks(options) ? prover_.prove(shape, recording) : prover_.trust();
}

KernelForm* KernelEntry::find_form(const ir::Guards& guards) {
  const auto known = std::ranges::find(forms_, guards, &KernelForm::guards);
  return known != forms_.end() ? &*known : nullptr;
}

KernelForm& KernelEntry::form(const ir::Guards& guards, Lock& lock) {
  if (KernelForm* const known = find_form(guards)) return *known;
  const ir::PassContext context{.target = device_.target(),
                                .guards = guards,
                                .scalar_count = scalars_.size(),
                                .fast_math = identity.math == Math::fast};
  lock.unlock();
  const profile::Compiling span("expand");
  ir::Compiled expanded =
      ir::run_passes(ir::Phase::expand, {interpreted_ ? *interpreted_ : prover_.kernel(), history_}, context);
  require_capabilities(expanded.kernel, device_);
  ir::AccessPatterns patterns = ir::find_access_patterns(expanded.kernel);
  lock.lock();
  if (KernelForm* const known = find_form(guards)) return *known;  // another thread was faster
  return forms_.emplace_back(guards, std::move(expanded), std::move(patterns));
}

const std::shared_ptr<Specialization>& KernelEntry::specialization(KernelForm& form, const ir::LayoutKey& layout,
                                                                   const Recording& recording) {
  if (widen_scalar_classes(scalars_, recording.scalars)) {
    for (KernelForm& each : forms_) each.specializations.clear();
  }
  const auto known = std::ranges::find(form.specializations, layout, &Specialization::layout);
  if (known != form.specializations.end()) return *known;
  return form.specializations.emplace_back(std::make_shared<Specialization>(layout, scalars_));
}

ir::Kernel KernelEntry::lower(const KernelForm& form, const ir::LayoutKey& layout,
                              std::vector<ir::ScalarClass> scalars) const {
  if (device_.is_interpreter()) return form.expanded.kernel;
  const ir::PassContext context{
      .target = device_.target(), .patterns = form.patterns, .layout = layout, .scalars = std::move(scalars)};
  return ir::run_passes(ir::Phase::lower, form.expanded, context).kernel;
}

std::shared_ptr<KernelEntry> VariantTable::find(const Recording& recording, const LaunchOptions& options) {
  const uint64_t hash = hash_of(recording.nodes);
  const auto known = [&]() -> std::shared_ptr<KernelEntry> {
    for (auto [each, last] = entries_.equal_range(hash); each != last; ++each) {
      if (each->second->identity.matches(recording, options)) return each->second;
    }
    return nullptr;
  };
  std::unique_lock lock(mutex_);
  if (std::shared_ptr<KernelEntry> entry = known()) return entry;
  lock.unlock();

  const profile::Compiling span("prepare");
  ir::Kernel traced = decode(recording.nodes);
  traced.name = identifier(options.name);
  // Code with lines is in no bundle.
  traced.cites_lines = is_under_nsight_compute() && may_compile();
  if (traced.cites_lines || profile::is_recording || is_dumping()) note_lines(traced, recording);
  const ir::PassContext context{
      .target = device_.target(), .sites = recording.sites, .on_units = units_for(device_, traced, options.math)};
  const auto entry = std::make_shared<KernelEntry>(device_, recording, options,
                                                   ir::run_passes(ir::Phase::prepare, {std::move(traced)}, context));
  lock.lock();
  if (std::shared_ptr<KernelEntry> other = known()) return other;  // another thread was faster
  weight_ += entry->weight_ = 1;
  return entries_.emplace(hash, entry)->second;
}

// Past the limit, a quarter of it is freed at once, since unloading code waits for the device.
bool VariantTable::reweigh(KernelEntry& entry, size_t count) {
  const size_t limit = max_kernels();
  const std::scoped_lock lock(mutex_);
  clock_ += 1;
  note_use(entry.identity);
  clock_ += 1;
  if (entry.weight_ == 0) return false;
  const size_t weight = std::max<size_t>(count, 1) * (1 + entry.identity.nodes.size() / nodes_per_weight);
  weight_ = weight_ - std::exchange(entry.weight_, weight) + weight;
  if (weight_ <= limit) return false;

  std::multimap<uint64_t, decltype(entries_)::iterator> by_age;
  for (auto each = entries_.begin(); each != entries_.end(); ++each)
    by_age.emplace(each->second->identity.last_used, each);
  for (const auto& [age, oldest] : by_age) {
    if (weight_ <= limit - limit / 4) break;
    if (oldest->second.get() == &entry && count <= limit) continue;
    weight_ -= std::exchange(oldest->second->weight_, 0);
    entries_.erase(oldest);
  }
  return true;
}

}  // namespace isokern::detail

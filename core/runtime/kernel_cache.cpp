#include "core/runtime/kernel_cache.hpp"

#include <algorithm>
#include <map>
#include <utility>

#include "core/passes/failures.hpp"
#include "core/passes/log_format.hpp"
#include "core/passes/passes.hpp"
#include "core/runtime/capabilities.hpp"
#include "core/runtime/device_state.hpp"
#include "core/runtime/failure_router.hpp"
#include "core/runtime/scalar_classes.hpp"
#include "core/runtime/tilings.hpp"
#include "core/runtime/wording.hpp"
#include "core/store/settings.hpp"
#include "core/support/fail.hpp"
#include "core/support/float_mode.hpp"
#include "core/support/hash.hpp"
#include "core/support/notice.hpp"

namespace isokern::detail {
namespace {

using Reach = ProgramStore::Reach;

// A kernel's first few specialisations are compiled at once. A later one waits until the general variant has spent
// about a compilation's time in its place, so that no run of odd shapes or values can cost a compilation each.
constexpr int eager_specializations = 4;
constexpr int64_t work_per_compilation = int64_t{1} << 22;
constexpr int64_t least_work_per_launch = 1024;

uint64_t hash_of(const std::vector<Node>& nodes) {
  std::array<uint64_t, 2> hashes{};  // two chains, which the processor overlaps
  for (const Node& node : nodes) {
    const auto words = std::bit_cast<std::array<uint64_t, 2>>(node);
    hashes = {mix(hashes[0], words[0]), mix(hashes[1], words[1])};
  }
  return mix(hashes[0], mix(hashes[1], nodes.size()));
}

/// A kernel counts once more against ISOKERN_MAX_KERNELS for each this many nodes.
constexpr size_t nodes_per_weight = 1 << 14;

}  // namespace

KernelCache::Entry::Entry(const Recording& recording, const LaunchOptions& options, ir::Kernel traced,
                          bool is_interpreted)
    : identity{recording.nodes, std::string(options.name), options.math},
      interpreted(is_interpreted ? std::optional(traced) : std::nullopt),
      must_check(ir::uses(traced, Op::check) && ir::Failures(traced).has_lasting_check),
      prover(std::move(traced)),
      scalars(first_scalar_classes(recording)) {}

std::shared_ptr<KernelCache::Entry> KernelCache::find(const Recording& recording, const LaunchOptions& options) {
  const uint64_t hash = hash_of(recording.nodes);
  const std::scoped_lock lock(mutex_);
  const auto [first, last] = entries_.equal_range(hash);
  for (auto known = first; known != last; ++known) {
    if (known->second->identity.matches(recording, options)) return known->second;
  }

  ir::Kernel traced = decode(recording.nodes);
  traced.name = identifier(options.name);
  ir::verify(traced);
  ir::check_groups(traced, recording.sites);
  if (traced.group_size > 0) traced = ir::expand_collectives(ir::expand_indices(traced), device_.target());
  const auto entry = std::make_shared<Entry>(recording, options, std::move(traced), device_.checks());
  weight_ += entry->weight = 1;
  return entries_.emplace(hash, entry)->second;
}

/// Notes that the entry now has `count` forms or variants. Past the limit, a quarter of it is freed at once, since
/// unloading code waits for the device.
void KernelCache::reweigh(Entry& entry, size_t count) {
  const size_t limit = max_kernels();
  std::unique_lock lock(mutex_);
  clock_ += 1;
  note_use(entry.identity);
  clock_ += 1;
  if (entry.weight == 0) return;  // it has been evicted
  const size_t weight = std::max<size_t>(count, 1) * (1 + entry.identity.nodes.size() / nodes_per_weight);
  weight_ = weight_ - std::exchange(entry.weight, weight) + weight;
  if (weight_ <= limit) return;

  std::multimap<uint64_t, decltype(entries_)::iterator> by_age;
  for (auto each = entries_.begin(); each != entries_.end(); ++each)
    by_age.emplace(each->second->identity.last_used, each);
  for (const auto& [age, oldest] : by_age) {
    if (weight_ <= limit - limit / 4) break;
    if (oldest->second.get() == &entry && count <= limit) continue;
    weight_ -= std::exchange(oldest->second->weight, 0);
    entries_.erase(oldest);
  }
  lock.unlock();
  device_.programs().unload_unused();
}

KernelCache::Form& KernelCache::form_with(Entry& entry, const ir::Guards& guards) const {
  const auto known = std::ranges::find(entry.forms, guards, &Form::guards);
  if (known != entry.forms.end()) return *known;
  ir::Kernel kernel = ir::expand(entry.interpreted ? *entry.interpreted : entry.prover.kernel(), guards,
                                 entry.scalars.size(), entry.identity.math == Math::fast, device_.target());
  require_capabilities(kernel, device_);
  ir::Routes routes = ir::find_routes(kernel);
  return entry.forms.emplace_back(Form{guards, std::move(kernel), std::move(routes)});
}

/// One general variant has no bounds check, and one has all.
KernelCache::Form& KernelCache::general_form(Entry& entry, const Form& form) const {
  return form_with(entry, form.guards.empty() ? form.guards : entry.prover.check_everything());
}

/// A form and its general form either both report or both do not.
Request KernelCache::request_for(Task& task, const Form& form) const {
  if (form.kernel.reports && !std::exchange(task.has_log, true)) device_.failures().log().attach(task.recording);
  return {task.shape, task.recording, form.kernel, form.routes, device_.target()};
}

KernelCache::Choice KernelCache::choose(Recording& recording, const Shape& shape, const LaunchOptions& options,
                                        Plan& plan) {
  if (device_.collector()) [[unlikely]]
    device_.collector()(recording, shape, options);
  if (Attempt::current != nullptr && Attempt::current->left_out) return {};
  if (Attempt::current != nullptr) {
    for (const ArrayUse& array : recording.arrays)
      Attempt::current->largest = std::max(Attempt::current->largest, array.view->shape.size());
  }

  const std::shared_ptr<Entry> entry = find(recording, options);
  // A new kernel counts even if it is then refused.
  entry->identity.last_used == 0 ? reweigh(*entry, 1) : note_use(entry->identity);
  std::shared_ptr<const proof::Proof> proof =
      options.checked || entry->must_check ? entry->prover.prove(shape, recording) : entry->prover.trust();
  Task task{*entry, recording, shape};
  std::unique_lock lock(entry->mutex);
  const auto count = [&] { return std::max(entry->forms.size(), entry->variants.size()); };
  const size_t before = count();
  Form& form = device_.checks() ? form_with(*entry, {}) : form_with(*entry, proof->guards);
  const Variant* const variant = pick(task, form, options.specialize, plan);
  const size_t after = count();
  lock.unlock();
  if (after != before) reweigh(*entry, after);
  if (variant == nullptr) return {};
  return {{entry, variant}, std::move(proof), task.compiled, task.provisional};
}

const Variant* KernelCache::pick(Task& task, Form& form, Specialize when, Plan& plan) {
  const Request request = request_for(task, form);
  if (!device_.checks() && when != Specialize::never) {
    plan.specialize(request);
    Specialization& special = specialization(task, form, plan.layout);
    if (special.variant != nullptr) return special.variant;
    if (const Variant* const variant = special_variant(task, form, special, when)) return variant;
    task.provisional = !special.is_out_of_reach;
    if (special.any_size != nullptr) return special.any_size;
  }
  return general_variant(task, general_form(task.entry, form), plan);
}

KernelCache::Specialization& KernelCache::specialization(Task& task, Form& form, const ir::Layout& layout) {
  if (widen_scalar_classes(task.entry.scalars, task.recording.scalars)) {
    for (Form& each : task.entry.forms) each.specializations.clear();
  }
  const auto known = std::ranges::find(form.specializations, layout, &Specialization::layout);
  return known != form.specializations.end() ? *known : form.specializations.emplace_back(Specialization{layout});
}

const Variant* KernelCache::special_variant(Task& task, Form& form, Specialization& special, Specialize when) {
  const size_t sections = device_.programs().count_sections();
  if (std::exchange(special.sections_searched, sections) < sections) {
    special.variant = find_bundled(task, form, special.layout);
    if (special.variant != nullptr) return special.variant;
    if (special.layout.large) special.any_size = find_bundled(task, form, special.layout.as_small());
  }
  if (special.is_out_of_reach) return nullptr;

  // What a bundle offers in its place serves at least once, so that no first launch waits for a compiler.
  Entry& entry = task.entry;
  if (sections > 0) search_for_general(task, general_form(entry, form));
  const bool has_substitute =
      (sections > 0 && general_form(entry, form).has_bundled_general) || Attempt::current != nullptr;
  const int64_t done = special.work;
  const int64_t items = std::max(task.shape.size() * std::max(form.kernel.group_size, 1),
                                 Attempt::current != nullptr ? Attempt::current->largest : 0);
  special.work += std::clamp(items, least_work_per_launch, work_per_compilation);
  const bool is_due = has_substitute
                          ? done >= work_per_compilation
                          : special.work >= work_per_compilation || entry.built_specializations < eager_specializations;
  if (!is_due && when != Specialize::always) return nullptr;

  Built built;
  try {
    built = build(task, form, special.layout, entry.scalars, Reach::anywhere);
  } catch (const DeviceError&) {
    if (!has_substitute) throw;  // with a bundle, a machine needs no compiler
  }
  special.variant = built.variant;
  special.is_out_of_reach = built.variant == nullptr;
  entry.built_specializations += built.is_new ? 1 : 0;
  return built.variant;
}

const Variant* KernelCache::find_bundled(Task& task, const Form& form, const ir::Layout& layout) {
  const Variant* const seen = build(task, form, layout, task.entry.scalars, Reach::bundles).variant;
  return seen != nullptr ? seen : build(task, form, layout, loosened(task.entry.scalars), Reach::bundles).variant;
}

void KernelCache::search_for_general(Task& task, Form& form) {
  const size_t count = device_.programs().count_sections();
  if (std::exchange(form.sections_searched, count) == count || form.general != nullptr) return;
  Plan plan;
  plan.generalize(request_for(task, form));
  form.general = build(task, form, plan.layout, {}, Reach::bundles).variant;
  form.has_bundled_general = form.general != nullptr;
}

const Variant* KernelCache::general_variant(Task& task, Form& form, Plan& plan) {
  if (!device_.checks()) plan.generalize(request_for(task, form));
  search_for_general(task, form);
  if (form.general != nullptr) return form.general;
  if (Attempt::current != nullptr) {
    Attempt::current->left_out = true;
    return nullptr;
  }
  form.general = build(task, form, plan.layout, {}, Reach::anywhere).variant;
  if (form.general != nullptr) return form.general;
  const std::string& name = task.entry.identity.name;
  fail<DeviceError>("ISOKERN_JIT is off, and {} is not precompiled for {}; {}",
                    name.empty() ? "this kernel" : fmt::format("the kernel \"{}\"", one_line(name)), device_.id(),
                    device_.programs().explain_miss());
}

/// The host numbers past the end of `scalars` may be anything.
ir::Kernel KernelCache::lower(const Task& task, const Form& form, const ir::Layout& layout,
                              std::vector<ir::ScalarClass> scalars) const {
  scalars.resize(task.recording.scalars.size());
  return device_.checks() ? form.kernel : ir::lower(form.kernel, form.routes, layout, scalars, device_.target());
}

KernelCache::Built KernelCache::build(Task& task, const Form& form, const ir::Layout& layout,
                                      std::vector<ir::ScalarClass> scalars, Reach reach) {
  const IeeeFloatMode mode;  // compilers fold constants with the host's arithmetic
  ir::Kernel kernel = lower(task, form, layout, scalars);
  const auto [program, origin] = device_.programs().find(kernel, reach);
  if (program == nullptr) return {};
  kernel.code = {};
  task.compiled = task.compiled || origin == ProgramStore::Origin::compiled;
  Entry& entry = task.entry;
  return {&entry.variants.emplace_back(Variant{&entry.identity, std::move(scalars), std::move(kernel), program}),
          origin != ProgramStore::Origin::memory};
}

void KernelCache::lower_ahead(const Recording& recording, const Shape& shape, const LaunchOptions& options,
                              const std::function<void(const ir::Kernel&, const char*)>& take) {
  const IeeeFloatMode mode;
  const std::shared_ptr<Entry> entry = find(recording, options);
  const bool checks = options.checked || entry->must_check;
  const std::scoped_lock lock(entry->mutex);
  Plan plan;
  Recording with_log;
  // The device is never opened, so its log is only a shape.
  const auto task_for = [&](const Form& form) {
    with_log = recording;
    if (form.kernel.reports)
      attach_log(with_log, make_view({.item_size = 4, .shape = ir::log::size, .strides = {1}}), 1);
    return Task{.entry = *entry, .recording = with_log, .shape = shape, .has_log = true};
  };
  for (const ir::Guards& guards : {ir::Guards(), checks ? entry->prover.check_everything() : ir::Guards()}) {
    Form& form = form_with(*entry, guards);
    if (std::exchange(form.has_lowered_general_ahead, true)) continue;
    Task task = task_for(form);
    plan.generalize(request_for(task, form));
    take(lower(task, form, plan.layout, {}), guards.empty() ? "general" : "checked");
  }
  if (options.specialize == Specialize::never || Attempt::is_rehearsal()) return;
  Form& form = form_with(*entry, checks ? entry->prover.prove(shape, recording)->guards : ir::Guards());
  Task task = task_for(form);
  plan.specialize(request_for(task, form));
  if (std::exchange(specialization(task, form, plan.layout).is_lowered_ahead, true)) return;
  take(lower(task, form, plan.layout, entry->scalars), "seen");
  take(lower(task, form, plan.layout, loosened(entry->scalars)), "any integers");
  if (plan.layout.large) take(lower(task, form, plan.layout.as_small(), loosened(entry->scalars)), "any size");
}

}  // namespace isokern::detail

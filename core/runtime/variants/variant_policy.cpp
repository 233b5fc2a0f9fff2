#include "core/runtime/variants/variant_policy.hpp"

#include <algorithm>

#include "core/profile/profile.hpp"
#include "core/runtime/queues/failure_router.hpp"
#include "core/runtime/store/program_store.hpp"
#include "core/runtime/variants/scalar_classes.hpp"
#include "core/support/fail.hpp"

namespace isokern::detail {
namespace {

using Lookup = ProgramStore::Lookup;

// A kernel's first few specialisations are compiled at once. A later one waits until the general variant has spent
// about a compilation's time in its place, so that no run of odd shapes or values can cost a compilation each.
constexpr int eager_specializations = 4;
constexpr int64_t work_per_compilation = int64_t{1} << 22;
constexpr int64_t least_work_per_launch = 1024;

// A slower variant runs while a better one compiles, but it is not given more items than a device does in about a
// compilation's time. Past that, waiting for the compiler is the quicker way.
constexpr int64_t max_cpu_items_meanwhile = int64_t{1} << 28;
constexpr int64_t max_gpu_items_meanwhile = int64_t{1} << 32;

bool is_ready(const Variant* variant) { return variant != nullptr && variant->program->is_ready(); }
bool has_failed(const Variant* variant) { return variant != nullptr && variant->program->has_failed(); }

/// One launch, while its variant is chosen. It holds the entry's lock, except while a pass or a compiler runs.
class Selection {
 public:
  Selection(DeviceState& device, KernelEntry& entry, const LaunchRequest& launch, Plan& plan, Choice& choice)
      : device_(device), entry_(entry), launch_(launch), plan_(plan), choice_(choice), lock_(entry.mutex) {}

  [[nodiscard]] size_t count() const { return entry_.count(); }

  const Variant* pick(const ir::Guards& guards) {
    if (device_.is_interpreter()) return general(entry_.form({}, lock_));
    KernelForm& form = entry_.form(guards, lock_);
    if (launch_.options.specialize != Specialize::never) {
      if (const Variant* const variant = specialized(form)) return variant;
    }
    return general(general_form(form));
  }

 private:
  /// A form and its general form either both have a log or both do not.
  Request request_for(const KernelForm& form) {
    const ir::Kernel& kernel = form.expanded.kernel;
    if (kernel.reports && !std::exchange(choice_.has_log, true)) device_.failures().log().attach(launch_.recording);
    return {launch_.shape, launch_.recording, kernel, form.patterns, device_.target()};
  }

  KernelForm& general_form(const KernelForm& form) {
    return entry_.form(entry_.general_guards(ir::has_checks(form.guards)), lock_);
  }

  /// The variant for the launch's layout, or one from a bundle that is nearly as good. Null to use the general one.
  const Variant* specialized(KernelForm& form) {
    plan_.specialize(request_for(form));
    const std::shared_ptr<Specialization>& known = entry_.specialization(form, plan_.layout, launch_.recording);
    if (is_ready(known->variant) && !entry_.floats.may_pay()) return known->variant;

    const std::shared_ptr<Specialization> kept = known;  // another thread may drop it while the lock is released
    Specialization& special = *kept;
    if (const Variant* const variant = with_floats(form, special)) return variant;
    if (is_ready(special.variant)) return special.variant;
    if (has_failed(special.variant)) forget_failure(special);
    const size_t sections = device_.programs().count_sections();
    if (special.sections_searched < sections) search_bundles(form, special, sections);
    if (is_ready(special.variant)) return special.variant;

    if (sections > 0) search_bundles(general_form(form));
    const KernelForm* const general = entry_.find_form(entry_.general_guards(ir::has_checks(form.guards)));
    const bool is_probe = launch_.intent == Intent::probe;
    const bool has_substitute = is_ready(special.any_size) || (general != nullptr && is_ready(general->general));
    // With a bundle, a machine needs no compiler.
    const bool is_optional = is_probe || (general != nullptr && general->has_bundled_general);

    if (!is_probe || !has_substitute) {
      if (special.variant == nullptr && !special.is_out_of_reach && is_due(form, special, is_optional))
        request_compilation(form, special);
      const Variant* const variant = special.variant;
      const bool must_wait = variant != nullptr && !is_ready(variant) &&
                             !((has_substitute || is_probe) && leave_to_background(form, special));
      if (must_wait) {
        if (launch_.intent == Intent::prepare || !(is_optional || special.is_in_background)) return variant;
        try_to_compile(special);
      }
      if (is_ready(variant)) return variant;
    }
    choice_.is_provisional = !special.is_out_of_reach;
    return is_ready(special.any_size) ? special.any_size : nullptr;
  }

  /// The specialised variant with floats compiled in, if the launch is to run that.
  const Variant* with_floats(const KernelForm& form, Specialization& special) {
    FloatConstants& floats = entry_.floats;
    const int64_t launches = entry_.identity.launches;
    floats.observe(launch_.recording.scalars);
    if (special.first_launch < 0) special.first_launch = launches;
    if (special.with_floats != nullptr && !admits(special.with_floats->scalars, launch_.recording.scalars)) {
      floats.note_waste();
      special.with_floats = nullptr;
      special.first_launch = launches;
    }
    if (is_ready(special.with_floats)) return special.with_floats;
    if (!floats.may_pay() || special.has_floats_out_of_reach || launch_.intent == Intent::probe) return nullptr;

    if (special.with_floats == nullptr) {
      // Until it is due, launches are looked at often enough to see which floats change.
      const int64_t due = special.first_launch + floats.launches_due(items(form)) - 1;
      if (launches < due) {
        choice_.review_at = std::min(due - 1, launches + ((launches - special.first_launch) | 1));
        return nullptr;
      }
      if (!is_ready(special.variant) && (special.variant != nullptr || !is_due(form, special, false))) return nullptr;
      // With a bundle, a machine needs no compiler.
      const Lookup lookup = device_.programs().count_sections() > 0 ? Lookup::bundles : Lookup::anywhere;
      const Built built = build(form, special.layout, floats.added_to(special.scalars), lookup);
      special.with_floats = built.variant;
      entry_.built_specializations += built.is_new && !is_ready(special.variant) ? 1 : 0;
    }

    const Variant* const variant = special.with_floats;
    if (variant != nullptr && !is_ready(variant) && !has_failed(variant)) {
      if (is_ready(special.variant) && device_.compiler().start(variant->program)) {
        choice_.is_provisional = true;
        return nullptr;
      }
      if (launch_.intent == Intent::prepare) return variant;
      wait_for(*variant);
    }
    special.has_floats_out_of_reach = !is_ready(variant);
    return is_ready(variant) ? variant : nullptr;
  }

  [[nodiscard]] int64_t items(const KernelForm& form) const {
    return std::max(launch_.shape.size() * std::max(form.expanded.kernel.group_size, 1), launch_.held_up);
  }

  /// Counts the launch toward a compilation. What a bundle offers serves at least once, so that no first launch waits
  /// for a compiler.
  bool is_due(const KernelForm& form, Specialization& special, bool is_optional) const {
    const int64_t own = std::clamp(items(form), least_work_per_launch, work_per_compilation);
    if (!launch_.is_counted) special.work += own;
    if (launch_.options.specialize == Specialize::always) return true;
    if (is_optional) return special.work - own >= work_per_compilation;
    return special.work >= work_per_compilation || entry_.built_specializations < eager_specializations;
  }

  void request_compilation(const KernelForm& form, Specialization& special) {
    const Built built = build(form, special.layout, special.scalars, Lookup::anywhere);
    special.variant = built.variant;
    special.is_out_of_reach = built.variant == nullptr;
    entry_.built_specializations += built.is_new ? 1 : 0;
  }

  /// Whether the launch can go on without the specialised variant, which is then compiled on another thread.
  bool leave_to_background(const KernelForm& form, Specialization& special) {
    if (launch_.options.specialize == Specialize::always) return false;
    // The host runs ahead of a device that has queues, so there the items of all launches add up.
    if (device_.backend().is_synchronous()) special.items_meanwhile = 0;
    const int64_t most = device_.info().kind == DeviceKind::gpu ? max_gpu_items_meanwhile : max_cpu_items_meanwhile;
    const int64_t added = launch_.is_counted && special.items_meanwhile > 0 ? 0 : items(form);
    if (added > most - special.items_meanwhile) return false;
    special.items_meanwhile += added;
    if (!device_.compiler().start(special.variant->program)) return false;
    return special.is_in_background = true;
  }

  /// Waits for a variant that the launch can do without.
  void wait_for(const Variant& variant) {
    lock_.unlock();
    try {
      variant.program->wait();
    } catch (const DeviceError&) {
      // A slower variant serves instead.
    }
    lock_.lock();
  }

  void try_to_compile(Specialization& special) {
    const Variant* const variant = special.variant;
    wait_for(*variant);
    if (is_ready(variant)) return;
    if (special.variant == variant) forget_failure(special);
    special.is_out_of_reach = true;
  }

  /// A failure that a launch has thrown is tried again, since its cause may have been mended. One that nobody waited
  /// for is told once, and the slower variant stays.
  void forget_failure(Specialization& special) {
    const Variant* const failed = std::exchange(special.variant, nullptr);
    special.is_out_of_reach = special.is_in_background;
    entry_.built_specializations = std::max(entry_.built_specializations - 1, 0);
    if (!special.is_in_background || CompileService::is_exiting()) return;
    try {
      failed->program->wait();
    } catch (const Error& error) {
      notice(fmt::format("{}: a faster variant of this kernel could not be compiled, so a slower one runs: {:.300}",
                         to_string(launch_.recording.where), error.what()));
    }
  }

  void search_bundles(const KernelForm& form, Specialization& special, size_t sections) {
    const auto bundled = [&](const ir::LayoutKey& layout) {
      const Variant* const seen = build(form, layout, special.scalars, Lookup::bundles).variant;
      return seen != nullptr ? seen : build(form, layout, loosened(special.scalars), Lookup::bundles).variant;
    };
    if (const Variant* const variant = bundled(special.layout)) {
      special.variant = variant;
    } else if (special.layout.size != ir::SizeClass()) {
      special.any_size = bundled(special.layout.as_small());
    }
    special.sections_searched = sections;
  }

  /// Looks for the general variant of a general form.
  void search_bundles(KernelForm& form) {
    const size_t sections = device_.programs().count_sections();
    if (form.sections_searched == sections || form.general != nullptr) return;
    Plan plan;
    plan.generalize(request_for(form));
    if (const Variant* const variant = build(form, plan.layout, {}, Lookup::bundles).variant) {
      form.general = variant;
      form.has_bundled_general = true;
    }
    form.sections_searched = sections;
  }

  const Variant* general(KernelForm& form) {
    const Request request = request_for(form);
    if (!device_.is_interpreter()) plan_.generalize(request);
    if (has_failed(form.general)) form.general = nullptr;
    search_bundles(form);
    if (launch_.intent == Intent::probe) return is_ready(form.general) ? form.general : nullptr;
    if (form.general != nullptr) return form.general;
    if (const Variant* const variant = build(form, plan_.layout, {}, Lookup::anywhere).variant)
      return form.general = variant;
    const std::string& name = entry_.identity.name;
    fail<DeviceError>("ISOKERN_JIT is off, and {} is not precompiled for {}; {}",
                      name.empty() ? "this kernel" : fmt::format("the kernel \"{}\"", one_line(name)), device_.id(),
                      device_.programs().explain_miss());
  }

  struct Built {
    const Variant* variant = nullptr;
    bool is_new = false;  // its program was not in memory
  };

  /// Lowers a variant and looks its program up. The host numbers past the end of `scalars` may be anything.
  Built build(const KernelForm& form, const ir::LayoutKey& layout, std::vector<ir::ScalarClass> scalars,
              Lookup lookup) {
    lock_.unlock();
    const profile::Compiling span("lower");
    std::vector<ir::ScalarClass> all = scalars;
    all.resize(launch_.recording.scalars.size());
    const ir::Kernel kernel = entry_.lower(form, layout, std::move(all));
    ProgramStore::Found found = device_.programs().find(kernel, lookup);
    lock_.lock();
    if (found.program == nullptr) return {};
    return {&entry_.add({&entry_.identity, std::move(scalars), kernel, std::move(found.program)}), found.is_new};
  }

  DeviceState& device_;
  KernelEntry& entry_;
  const LaunchRequest& launch_;
  Plan& plan_;
  Choice& choice_;
  KernelEntry::Lock lock_;
};

}  // namespace

Choice choose_variant(DeviceState& device, const LaunchRequest& launch, Plan& plan) {
  const profile::Compiling span("choose a variant");
  VariantTable& table = device.variants();
  const std::shared_ptr<KernelEntry> entry = table.find(launch.recording, launch.options);
  const auto reweigh = [&](size_t count) {
    if (table.reweigh(*entry, count)) device.programs().unload_unused();
  };
  // A new kernel counts even if it is then refused.
  entry->identity.last_used == 0 ? reweigh(1) : table.note_use(entry->identity);

  Choice choice{.proof = entry->prove(launch.shape, launch.recording, launch.options)};
  std::optional<Selection> selection(std::in_place, device, *entry, launch, plan, choice);
  const size_t before = selection->count();
  const Variant* const variant = selection->pick(choice.proof->guards);
  const size_t after = selection->count();
  selection.reset();

  if (after != before) reweigh(after);
  if (variant == nullptr) return choice;
  if (launch.intent == Intent::run) variant->program->wait();
  choice.variant = {entry, variant};
  return choice;
}

}  // namespace isokern::detail

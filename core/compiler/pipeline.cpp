#include "core/compiler/pipeline.hpp"

#include <algorithm>
#include <array>
#include <chrono>

#include "core/compiler/analysis/analyses.hpp"
#include "core/compiler/lower/lower.hpp"
#include "core/compiler/schedule/schedule.hpp"
#include "core/compiler/vectorize/vectorize.hpp"
#include "core/ir/dump.hpp"
#include "core/platform/float_mode.hpp"
#include "core/support/fail.hpp"

namespace isokern::ir {
namespace {

using Context = const PassContext&;

/// Adapts a pass that needs nothing but the kernel.
template <auto pass>
Kernel plain(Kernel& kernel, Context /*context*/) {
  return pass(std::move(kernel));
}

/// Adapts a pass that also needs the target.
template <auto pass>
Kernel for_target(Kernel& kernel, Context context) {
  return pass(std::move(kernel), context.target);
}

bool has_groups(const Kernel& kernel, Context /*context*/) { return kernel.group_size > 0; }
bool has_parallel_loops(const Kernel& kernel, Context /*context*/) {
  return uses(kernel, Op::parallel) || uses(kernel, Op::spread);
}
bool has_log(const Kernel& kernel, Context /*context*/) { return kernel.reports.has_value(); }

bool needs_log(const Kernel& kernel, Context context) {
  return has_checks(context.guards) || uses(kernel, Op::print) || uses(kernel, Op::check);
}

bool may_outlive_failure(const Kernel& kernel, Context context) {
  return has_checks(context.guards) || (kernel.reports && Failures(kernel).has_lasting_check);
}

template <Workaround workaround>
bool in_force(const Kernel& /*kernel*/, Context context) {
  return context.target.workarounds.has(workaround);
}

bool has_fission(const Kernel& kernel, Context /*context*/) {
  return kernel.schedule.kind == Schedule::Kind::loop_fission;
}

bool has_fission_on_threads(const Kernel& kernel, Context context) {
  return has_fission(kernel, context) && context.target.model == Target::Model::threads;
}

bool has_vectors(const Kernel& /*kernel*/, Context context) { return context.vectors.bytes > 0; }

constexpr Pass dead_code{Phase::lower, "remove_dead_code", plain<remove_dead_code>};

// clang-format off
constexpr std::array passes = std::to_array<Pass>({
  {Phase::prepare, "check_parallel_loops", [](Kernel& k, Context c) { check_parallel_loops(k, c.sites); return std::move(k); },
   has_parallel_loops},
  {Phase::prepare, "expand_indices", plain<expand_indices>, has_groups},
  {Phase::prepare, "check_groups", [](Kernel& k, Context c) { check_groups(k, c.sites); return std::move(k); }, has_groups},
  {Phase::prepare, "expand_parallel_loops", for_target<expand_parallel_loops>, has_parallel_loops},
  {Phase::prepare, "converge_tiles", for_target<converge_tiles>, has_groups},
  {Phase::prepare, "expand_products", [](Kernel& k, Context c) { return expand_products(k, c.target.matrix_units.width, c.on_units); },
   [](const Kernel& k, Context) { return uses(k, Op::mma); }},
  {Phase::prepare, "expand_collectives", for_target<expand_collectives>, has_groups},

  {Phase::expand, "mark_proven_axes", [](Kernel& k, Context c) { return mark_proven_axes(std::move(k), c.guards); },
   [](const Kernel&, Context c) { return !c.guards.empty(); }},
  {Phase::expand, "add_log", [](Kernel& k, Context c) { return add_log(std::move(k), c.scalar_count); }, needs_log},
  {Phase::expand, "check_bounds", [](Kernel& k, Context c) { return check_bounds(k, c.guards, c.target); }, may_outlive_failure},
  {Phase::expand, "write_reports", plain<write_reports>, has_log},
  {Phase::expand, "rewrite_fast_math", for_target<rewrite_fast_math>, [](const Kernel&, Context c) { return c.fast_math; }},
  {Phase::expand, "widen_halves", for_target<widen_halves>},
  {Phase::expand, "expand_functions", for_target<expand_functions>},
  {Phase::expand, "split_complex", plain<split_complex>},
  {Phase::expand, "correct_rounding", [](Kernel& k, Context c) { return correct_rounding(k, c.target.inexact); }},

  // The code of one item.
  {Phase::lower, "resolve_addresses", [](Kernel& k, Context c) { return resolve_addresses(k, c.patterns, c.layout, c.scalars); }},
  {Phase::lower, "forward_variables", plain<forward_variables>},
  dead_code,
  {Phase::lower, "narrow_integers", [](Kernel& k, Context c) { return narrow_integers(k, c.layout, c.target); }},
  dead_code,
  {Phase::lower, "privatize_atomics", [](Kernel& k, Context c) { return privatize_atomics(k, c.layout, c.target); },
   [](const Kernel&, Context c) { return c.layout.size.private_items > 0; }},
  {Phase::lower, "merge_selected_loads", plain<merge_selected_loads>, [](const Kernel&, Context c) { return c.target.model == Target::Model::threads; }},
  {Phase::lower, "lower_atomics", [](Kernel& k, Context c) { return lower_atomics(k, c.layout, c.target); }},
  {Phase::lower, "simplify_floats", for_target<simplify_floats>},
  {Phase::lower, "legalize", for_target<legalize>},
  dead_code,
  {Phase::lower, "hoist_invariants", plain<hoist_invariants>},
  {Phase::lower, "mask_byte_selects", plain<mask_byte_selects>, in_force<Workaround::byte_selects>},
  {Phase::lower, "hide_zeros", plain<hide_zeros>, in_force<Workaround::signs>},
  {Phase::lower, "await_unit_sums", plain<await_unit_sums>,
   [](const Kernel& k, Context c) { return in_force<Workaround::unit_waits>(k, c) && uses(k, Op::unit_mma); }},
  {Phase::lower, "hide_bit_merges", plain<hide_bit_merges>,  // the LLVM backend has a cheaper way of its own
   [](const Kernel& k, Context c) { return in_force<Workaround::bit_merges>(k, c) && c.target.model == Target::Model::threads; }},
  {Phase::lower, "hide_negations", plain<hide_negations>,
   [](const Kernel& k, Context c) { return in_force<Workaround::negations>(k, c) && uses(k, Op::barrier); }},
  {Phase::lower, "hide_rounded_operands", plain<hide_rounded_operands>, in_force<Workaround::rounded_constants>},
  {Phase::lower, "hide_float_constants", plain<hide_float_constants>, in_force<Workaround::float_zeros>},

  // From one item to a thread or a loop nest.
  {Phase::lower, "choose_schedule", [](Kernel& k, Context c) { return choose_schedule(std::move(k), c.layout, c.target); }},
  {Phase::lower, "split_strided_loops", plain<split_strided_loops>, has_fission},
  {Phase::lower, "repeat_exits", plain<repeat_exits>, has_fission},
  {Phase::lower, "apply_schedule", [](Kernel& k, Context c) { return apply_schedule(k, c.layout, c.target); }},
  {Phase::lower, "add_private_copies", [](Kernel& k, Context c) { return add_private_copies(k, c.layout, c.target); },
   [](const Kernel& k, Context) { return !k.private_copies.empty(); }},
  {Phase::lower, "serialize_atomics", plain<serialize_atomics>, has_fission_on_threads},
  {Phase::lower, "merge_accesses", [](Kernel& k, Context) { return merge_accesses(k, k.schedule.merge_width); },
   [](const Kernel& k, Context) { return k.schedule.merge_width > 0; }},
  {Phase::lower, "alias_across_barriers", plain<alias_across_barriers>,
   [](const Kernel& k, Context) { return k.schedule.kind == Schedule::Kind::thread_groups && uses(k, Op::barrier); }},

  // The final form.
  {Phase::lower, "address_parts", plain<address_parts>},
  {Phase::lower, "split_offsets", for_target<split_offsets>,
   [](const Kernel& k, Context c) { return c.target.model == Target::Model::loops || k.group_size > 0; }},
  {Phase::lower, "gather_shared_loads", plain<gather_shared_loads>, [](const Kernel& k, Context c) { return c.target.refines_sqrt_and_reciprocal && k.group_size > 0; }},
  {Phase::lower, "hide_sign_extensions", plain<hide_sign_extensions>, in_force<Workaround::widened_integers>},
  dead_code,
  {Phase::lower, "assign_parameters", for_target<assign_parameters>},

  {Phase::vectorize, "spell_out_half_conversions", plain<spell_out_half_conversions>,
   [](const Kernel& k, Context c) { return !c.vectors.converts_halves && (uses(k, Op::from_half) || uses(k, Op::to_half)); }},
  {Phase::vectorize, "flip_signs", plain<flip_signs>, in_force<Workaround::negated_fma>},
  {Phase::vectorize, "strip_mine", [](Kernel& k, Context c) { return strip_mine(k, c.vectors); }, has_vectors},
  {Phase::vectorize, "pair_items", plain<pair_items>, [](const Kernel& k, Context c) { return has_vectors(k, c) && k.group_size == 0; }},
  {Phase::vectorize, "remove_dead_code", plain<remove_dead_code>, has_vectors},
  {Phase::vectorize, "widen_loops", [](Kernel& k, Context c) { return widen_loops(k, c.vectors); }, has_vectors},
  {Phase::vectorize, "unroll_rings", plain<unroll_rings>, [](const Kernel& k, Context) { return uses(k, Op::local); }},
  {Phase::vectorize, "interleave_stores", plain<interleave_stores>, has_vectors},
  {Phase::vectorize, "group_gathers", plain<group_gathers>, has_vectors},
  {Phase::vectorize, "serialize_atomics", plain<serialize_atomics>, [](const Kernel& k, Context) { return uses(k, Op::atomic); }},
  {Phase::vectorize, "remove_dead_code", plain<remove_dead_code>},
});
// clang-format on

#ifdef ISOKERN_VERIFY_PASSES
constexpr bool is_debug_build = true;
#else
constexpr bool is_debug_build = false;
#endif

constexpr const char* history_suffix = ".passes.ir";

void verify_after(std::string_view pass, const Kernel& kernel) {
  try {
    verify(kernel);
  } catch (const InternalError& error) {
    detail::fail<InternalError>("{}, after the pass {}", error.what(), pass);
  }
}

void run_pass(const Pass& pass, Compiled& state, Context context, bool dumps) {
  const auto start = std::chrono::steady_clock::now();
  state.kernel = pass.run(state.kernel, context);
  const std::chrono::duration<double, std::milli> time = std::chrono::steady_clock::now() - start;
  if (dumps) {
    state.history += fmt::format("\n== {}: {:.3f} ms, {} instructions\n{}", pass.name, time.count(),
                                 state.kernel.size(), print(state.kernel));
  }
  if (dumps || is_debug_build) verify_after(pass.name, state.kernel);
}

}  // namespace

std::span<const Pass> all_passes() { return passes; }

Compiled run_passes(Phase phase, Compiled input, const PassContext& context) {
  const detail::IeeeFloatMode mode;  // passes fold constants with the host's arithmetic
  const bool dumps = detail::is_dumping();
  Kernel& kernel = input.kernel;
  if (phase == Phase::prepare && kernel.group_size > 0) verify(kernel);  // the passes rely on it
  if (phase == Phase::prepare && dumps) input.history = "== traced\n" + print(kernel);
  if (phase == Phase::expand) kernel.stage = Stage::expanding;

  const Kernel unchanged = dumps ? kernel : Kernel();  // names the dump if a pass throws
  try {
    for (const Pass& pass : passes) {
      if (pass.phase == phase && (pass.applies == nullptr || pass.applies(kernel, context)))
        run_pass(pass, input, context, dumps);
    }
    verify(kernel);
  } catch (const Error&) {
    try {
      detail::dump(unchanged, history_suffix, input.history);
    } catch (const FileError&) {
      // The pass's error matters more.
    }
    throw;
  }
  const Phase last = context.target.model == Target::Model::interpreter ? Phase::expand : Phase::lower;
  if (phase == last) detail::dump(kernel, history_suffix, input.history);
  if (phase == Phase::vectorize && dumps)
    detail::dump(unchanged, ".vector.ir", describe_vectors(kernel) + '\n' + input.history);
  return input;
}

}  // namespace isokern::ir

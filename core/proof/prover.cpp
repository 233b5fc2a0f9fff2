#include "core/proof/prover.hpp"

#include <algorithm>

#include "core/device/device_state.hpp"
#include "core/device/view.hpp"
#include "core/ir/diagnostics.hpp"
#include "core/proof/witness.hpp"
#include "core/support/fail.hpp"
#include "core/support/process.hpp"

namespace isokern::proof {
namespace {

using ir::Guard;

constexpr size_t max_recent_proofs = 16;
/// The number of earlier checks among which a subscript looks for an equal one to share.
constexpr size_t max_shared_distance = 16;

/// Per-thread buffers, which are reused from proof to proof.
struct Scratch {
  Symbolic symbolic;
  detail::Overlaps overlaps;
  std::vector<int64_t> geometry;
};

/// The first item that is out of range, provided that `excess` is linear in the free symbols and is positive exactly
/// for the items that are.
Witness first_in_excess(const Launch& launch, const Linear& excess) {
  Witness witness(launch);
  const Constraints& constraints = launch.symbolic.constraints;
  Int128 spare = constraints.box(excess).high - 1;
  for (const FreeSymbol& symbol : launch.symbolic.free) {
    const Interval& range = constraints.range(symbol.symbol);
    const int64_t factor = excess.factor_of(symbol.symbol);
    const Int128 saved = factor > 0 ? std::clamp<Int128>(spare / factor, 0, range.high - range.low) : 0;
    witness[symbol] = static_cast<int64_t>(factor > 0 ? range.high - saved : range.low);
    spare -= saved * factor;
  }
  return witness;
}

Witness last_item(const Launch& launch) {
  Witness witness(launch);
  for (const FreeSymbol& symbol : launch.symbolic.free)
    witness[symbol] = static_cast<int64_t>(launch.symbolic.constraints.range(symbol.symbol).high);
  return witness;
}

/// Fills in the guards and footprints of a Proof. Throws KernelError for an index that is certain to be out of range.
class BoundsProver {
 public:
  BoundsProver(const Launch& launch, Proof& proof)
      : launch_(launch), outline_(launch.outline), symbolic_(launch.symbolic), proof_(proof) {}

  void run() {
    proof_.guards.resize(outline_.subscript_count);
    proof_.footprints.resize(launch_.recording.arrays.size());
    for (const Access& access : outline_.accesses) {
      const ir::Instr& instr = outline_.kernel[access.at];
      for (uint32_t d = 0; d < ir::subscripts(instr).size(); ++d) guard(access, d);
      if (instr.imm < proof_.footprints.size()) add_footprint(access, proof_.footprints[instr.imm]);
    }
    if (checks_.empty() && !spares_predicate_) proof_.guards = {};
  }

 private:
  struct Check {
    uint32_t guard;
    uint32_t condition;
    Value index;
    int64_t extent;
  };

  void guard(const Access& access, uint32_t subscript) {
    const ir::Instr& instr = outline_.kernel[access.at];
    if (instr.in_range) return;
    const Check check{access.first_guard + subscript, outline_.path_condition[access.at], instr.args[subscript],
                      launch_.extent(instr, subscript)};
    const Linear& index = symbolic_.expr_of(check.index);
    const auto is_within = [&](uint32_t condition, const Interval& limits) {
      if (condition != Outline::never) symbolic_.enter(condition);
      return condition == Outline::never || symbolic_.constraints.within(index, limits);
    };
    Guard& result = proof_.guards[check.guard];
    if (is_within(check.condition, {0, check.extent - 1})) {
      // Whether the last tile of a launch of groups is whole changes with the size, and is not worth a compilation.
      spares_predicate_ = spares_predicate_ ||
                          (!access.is_demanded && outline_.kernel.group_size == 0 && ir::subscripts(instr).size() > 1);
      return;
    }
    if (!access.is_demanded && is_within(outline_.use_condition[access.at], {0, check.extent - 1})) {
      result.kind = Guard::Kind::unused_if_outside;
      return;
    }
    const bool is_narrow =
        is_within(check.condition, Interval::of(ir::Type::i32)) && check.extent > 0 && check.extent <= INT32_MAX;
    result = {is_narrow ? Guard::Kind::narrow : Guard::Kind::wide, check.guard};
    if (access.is_demanded) refuse_if_certain(access, index, check.extent);

    for (const Check& earlier : std::span(checks_).last(std::min(checks_.size(), max_shared_distance))) {
      if (earlier.extent != check.extent || symbolic_.expr_of(earlier.index) != index) continue;
      if (!outline_.is_above(earlier.condition, check.condition)) continue;
      result = proof_.guards[earlier.guard];
      return;
    }
    checks_.push_back(check);
  }

  void refuse_if_certain(const Access& access, const Linear& index, int64_t extent) const {
    const ir::Instr& instr = outline_.kernel[access.at];
    for (const Witness& witness :
         {first_in_excess(launch_, -index), first_in_excess(launch_, index + (1 - extent)), last_item(launch_)}) {
      const auto subscripts = witness.subscripts(instr);
      if (!subscripts || !witness.reaches(outline_.path_condition[access.at])) continue;
      for (size_t d = 0; d < subscripts->size(); ++d) {
        if ((*subscripts)[d] >= 0 && (*subscripts)[d] < launch_.extent(instr, d)) continue;
        detail::fail<KernelError>(launch_.recording.sites[instr.site], "{}",
                                  detail::describe_stray(!ir::is_element_load(instr.op), witness.describe(),
                                                         launch_.describe(instr, *subscripts)));
      }
    }
  }

  void add_footprint(const Access& access, Footprint& footprint) const {
    const ir::Instr& instr = outline_.kernel[access.at];
    footprint.reads = footprint.reads || !ir::is_element_store(instr.op);
    symbolic_.enter(outline_.path_condition[access.at]);
    if (ir::is_element_load(instr.op) || symbolic_.constraints.is_contradictory()) return;

    std::optional<Linear> position = 0;
    Interval span{};
    for (size_t d = 0; d < ir::subscripts(instr).size(); ++d) {
      const int64_t extent = launch_.extent(instr, d);
      if (extent == 0) return;
      const Interval bounds = symbolic_.constraints.bounds(symbolic_.expr_of(instr.args[d]));
      span = {span.low * extent + std::clamp<Int128>(bounds.low, 0, extent - 1),
              span.high * extent + std::clamp<Int128>(bounds.high, 0, extent - 1)};
      if (position) position = combine(*position, extent, symbolic_.expr_of(instr.args[d]), 1);
    }
    const bool is_first = footprint.first > footprint.last;
    footprint.first = static_cast<int64_t>(is_first ? span.low : std::min<Int128>(span.low, footprint.first));
    footprint.last = static_cast<int64_t>(std::max<Int128>(span.high, footprint.last));
    footprint.fills =
        footprint.fills || (outline_.path_condition[access.at] == Outline::root && position == symbolic_.item() &&
                            launch_.recording.arrays[instr.imm].view->shape.size() == launch_.shape.size());
  }

  const Launch& launch_;
  const Outline& outline_;
  Symbolic& symbolic_;
  Proof& proof_;
  std::vector<Check> checks_;
  bool spares_predicate_ = false;  // a speculative load by coordinates has one that is always in range
};

/// Writes to `scratch.geometry` all that a proof depends on, other than host numbers. Addresses matter only as
/// distances between arrays that overlap.
void describe_geometry(const Shape& shape, const detail::Recording& recording, Scratch& scratch) {
  std::vector<int64_t>& numbers = scratch.geometry;
  numbers.assign(shape.begin(), shape.end());
  for (size_t k = 0; k < recording.arrays.size(); ++k) {
    const detail::View& view = *recording.arrays[k].view;
    const detail::Overlaps::Group& group = scratch.overlaps.groups()[scratch.overlaps.group_of(k)];
    numbers.insert(numbers.end(), view.shape.begin(), view.shape.end());
    numbers.push_back(group.written ? int64_t{group.array} : -1);
    if (!group.written) continue;
    const detail::View& first = *recording.arrays[group.array].view;
    const auto address = [](const detail::View& of) { return reinterpret_cast<intptr_t>(of.memory.get()) + of.offset; };
    numbers.insert(numbers.end(), {address(view) - address(first), view.unit});
    numbers.insert(numbers.end(), view.strides.begin(), view.strides.end());
  }
}

}  // namespace

Prover::Prover(ir::Kernel traced) : outline_(std::move(traced)) {
  Proof trusting;
  for (const ir::ArrayInfo& array : kernel().arrays) {
    if (array.space == ir::Space::device) trusting.footprints.push_back({.last = array.written ? INT64_MAX : -1});
  }
  for (const Access& access : outline_.accesses) {
    const ir::Instr& instr = kernel()[access.at];
    if (instr.imm < trusting.footprints.size() && !ir::is_element_store(instr.op))
      trusting.footprints[instr.imm].reads = true;
  }
  trusting_ = std::make_shared<const Proof>(std::move(trusting));
}

std::shared_ptr<const Proof> Prover::prove(const Shape& shape, const detail::Recording& recording) {
  auto& scratch = detail::per_thread<Scratch>();
  const bool has_addresses = recording.arrays.empty() || recording.arrays[0].view->device->target().has_addresses;
  scratch.overlaps.find(recording.arrays, kernel().arrays, has_addresses);
  describe_geometry(shape, recording, scratch);

  const std::scoped_lock lock(mutex_);
  const auto known = std::ranges::find_if(recent_, [&](const auto& proof) {
    return proof->geometry == scratch.geometry && proof->holds_for(recording.scalars);
  });
  if (known != recent_.end()) {
    std::rotate(recent_.begin(), known, known + 1);
    return recent_.front();
  }

  const auto proof = std::make_shared<Proof>();
  scratch.symbolic.run(outline_, shape, recording.scalars);
  const Launch launch{outline_, shape, recording, scratch.symbolic};
  BoundsProver(launch, *proof).run();
  refuse_races(launch, scratch.overlaps);
  proof->geometry = scratch.geometry;
  for (const uint32_t k : outline_.scalars) proof->scalars.emplace_back(k, recording.scalars[k]);
  if (recent_.size() == max_recent_proofs) recent_.pop_back();
  return *recent_.insert(recent_.begin(), proof);
}

ir::Guards Prover::check_everything() const {
  ir::Guards guards;
  for (uint32_t k = 0; k < outline_.subscript_count; ++k) guards.push_back({Guard::Kind::wide, k});
  return guards;
}

}  // namespace isokern::proof

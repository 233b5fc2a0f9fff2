// Prefix scans, added from the inside out. Each run of 16 values is folded from the left. At each level above, 16
// blocks make a larger one, and each result of a block is combined with its carry: the left fold of the totals of the
// blocks before it there. A block's total is its last result. So sums of values that are not negative never fall, and
// stay level at a 0.
//
// An item or a group scans a tile of the lowest levels. scan_carries.hpp has the levels above.
#include "kernels/algorithms/scan.hpp"

#include <isokern/scan.hpp>

#include "kernels/algorithms/common.hpp"
#include "kernels/algorithms/reduce.hpp"
#include "kernels/algorithms/scan_carries.hpp"
#include "kernels/gradients/algorithms.hpp"

namespace isokern::detail {
namespace {

/// One item's tile of one or two levels.
class SerialTile {
 public:
  /// With `keeps_results` it keeps them in a local array, and else it finds only the total.
  SerialTile(const Index& i, const Formula& input, const Combiner& combiner, int size, bool keeps_results,
             Location where)
      : at_{i[0], i[1], i[2]},
        input_(input),
        combiner_(combiner),
        where_(where),
        first_(i[1] * constant(size)),
        count_(min(param(input.shape[1]) - first_, constant(size))),
        total_(zero_members(combiner.types)) {
    if (keeps_results) results_ = MemberArrays::declared(Op::local, combiner.types, size, where).unchecked();
    scan_run(constant(0), min(count_, constant(scan_radix)), false);
    if (size == scan_radix) return;
    const Int whole = count_ / constant(scan_radix);
    for (const Int run : range(constant(1), whole)) scan_run(run * constant(scan_radix), constant(scan_radix), true);
    const Int rest = count_ % constant(scan_radix);
    if_((rest > constant(0)) & (whole > constant(0)), [&] { scan_run(whole * constant(scan_radix), rest, true); });
  }

  [[nodiscard]] const ScanPlace& place() const { return at_; }
  [[nodiscard]] const Members& total() const { return total_; }

  void add_carry(const Members& carry) const {
    for (const Int k : range(count_)) results_->store({k}, combiner_.apply(carry, results_->load({k})));
  }

  /// Stores the results. With `first`, that is stored first, and they each one place later.
  void store(const MemberArrays& output, const std::optional<Callback<Handles()>>& first) const {
    if (first)
      if_(at_.tile == constant(0), [&] {
        output.store({at_.outer, constant(0), at_.inner}, members_from((*first)()));
      });
    const Int start = first_ + constant(first ? 1 : 0);
    for (const Int k : range(min(count_, param(input_.shape[1]) - start)))
      output.store({at_.outer, start + k, at_.inner}, results_->at({k}));
  }

 private:
  void scan_run(const Int& first, const Int& count, bool has_carry) const {
    const auto load = [&](const Int& k) {
      Members value;
      read_element(input_, {at_.outer, first_ + first + k, at_.inner}, where_, value, true);
      return value;
    };
    const Members carry = read_members(total_);
    const Members fold = load(constant(0));
    const auto give = [&](const Int& k) {
      write_members(total_, has_carry ? combiner_.apply(carry, fold) : fold);
      if (results_) results_->store({first + k}, total_);
    };
    give(constant(0));
    for (const Int k : range(constant(1), count)) {
      write_members(fold, combiner_.apply(fold, load(k)));
      give(k);
    }
  }

  ScanPlace at_;
  const Formula& input_;
  const Combiner& combiner_;
  Location where_;
  Int first_;
  Int count_;
  Members total_;  // the latest result
  std::optional<MemberArrays> results_;
};

/// As scan_by_groups. With the general tiling, no trace depends on an extent.
void scan_serially(LaunchList& launches, const Formula& lines, const Combiner& combiner, const ScanRequest& request,
                   const MemberArrays& output, Tiling tiling) {
  const Location where = request.where;
  const Shape& shape = lines.shape;
  const bool is_general = tiling == Tiling::general;
  const int size =
      is_general || shape[1] <= scan_radix || bytes_of(combiner.types) > 32 ? scan_radix : scan_radix * scan_radix;
  const int64_t tiles = divide_up(shape[1], size);
  std::optional<StoredCarries> above;
  if (tiles > 1 || is_general) above.emplace(combiner, Shape{shape[0], tiles, shape[2]}, device_of(lines), where);
  if (tiles > 1 || launches.is_for_bundle()) {
    const auto totals = [&](const Index& i) {
      const SerialTile tile(i, lines, combiner, size, false, where);
      above->store_total(tile.place(), tile.total());
    };
    launches.launch({shape[0], std::max<int64_t>(tiles - 1, 1), shape[2]}, totals, {.name = "scan_totals"}, where);
    above->add_folds(launches);
  }
  const auto body = [&](const Index& i) {
    const SerialTile tile(i, lines, combiner, size, true, where);
    if (above) above->for_each(tile.place(), [&](const Members& carry) { tile.add_carry(carry); });
    tile.store(output, request.first);
  };
  launches.launch({shape[0], tiles, shape[2]}, body, {.name = "scan"}, where);
}

/// A CPU vectorises a group's items only if they scan neighbouring lines.
ScanKernel best_kernel(const Device& device, const Combiner& combiner, int64_t inner) {
  if (is_cpu_backend(device) && suits_running_scan(combiner)) return ScanKernel::running;
  if (can_groups_wait(device)) return ScanKernel::look_back;
  return is_gpu(device) || inner >= 8 ? ScanKernel::groups : ScanKernel::serial;
}

/// Adds the launches that scan `lines`, which is (outer, length, inner), along its middle axis.
MemberArrays scan_lines(LaunchList& launches, const Formula& lines, const Combiner& combiner,
                        const ScanRequest& request, Tiling tiling, std::optional<ScanKernel> required) {
  const Device device = device_of(lines);
  const ScanKernel kernel = required.value_or(best_kernel(device, combiner, lines.shape[2]));
  MemberArrays output = MemberArrays::on_device(combiner.types, lines.shape, device, request.where).unchecked();
  if (tiling == Tiling::general || kernel == ScanKernel::serial) {
    scan_serially(launches, lines, combiner, request, output, tiling);
  } else if (kernel == ScanKernel::running) {
    scan_running(launches, lines, combiner, request, output);
  } else {
    scan_by_groups(launches, lines, combiner, request, output, kernel == ScanKernel::look_back);
  }
  return output;
}

}  // namespace

std::vector<ViewPtr> scan_members(const FormulaPtr& input, const Combiner& combiner, const ScanRequest& request,
                                  ScanMethod method) {
  const Shape& shape = input->shape;
  const Location where = request.where;
  const int axis = resolve_axis(request.operation, request.axis, shape.rank(), where);
  if (shape.size() == 0) return MemberArrays::on_device(combiner.types, shape, device_of(*input), where).views();
  const FormulaPtr lines = as_lines(input, around(shape, axis), where);
  std::vector<ViewPtr> results = LaunchList::run(device_of(*input), method.tiling, [&](LaunchList& launches) {
    return launches.with_best_tiling([&](LaunchList& list, Tiling tiling) {
      return scan_lines(list, *lines, combiner, request, tiling, method.kernel).views();
    });
  });
  for (ViewPtr& result : results) result = reshape(result, shape, where);
  return results;
}

Array<uint64_t> running_sums(LaunchList& launches, const Array<uint32_t>& counts, Location where) {
  const Expr<uint64_t> lines = cast<uint64_t>(borrowed(counts, where), where).reshape(around(counts.shape(), 0));
  const Combiner add = Combiner::of(Type::u64, Op::add);
  const MemberArrays sums = launches.with_best_tiling([&](LaunchList& list, Tiling tiling) {
    return scan_lines(list, *Access::formula(lines), add, {"sort", 1, where}, tiling, std::nullopt);
  });
  return Array<uint64_t>(sums.views()[0]).reshape(counts.shape());
}

FormulaPtr is_first_along(const ScanRequest& request, std::span<const FormulaPtr> members) {
  const Shape shape = zipped(request.operation, members, request.where)->shape;
  const int axis = resolve_axis(request.operation, request.axis, shape.rank(), request.where);
  return Access::formula(generate(
      shape, [&](const Index& i) { return i[axis] == constant(0); }, request.where));
}

std::vector<ViewPtr> scan_axis(const FormulaPtr& input, Combine combine, const ScanRequest& request) {
  const Location where = request.where;
  const int axis = resolve_axis(request.operation, request.axis, input->shape.rank(), where);
  const bool is_product = combine.op == Op::mul && !request.first;
  if (combine.op != Op::add && !is_product) refuse_tracked(*input, "this kind of scan", where);
  ArrayCall call(request.operation, where);
  call.add(*input);
  call.add_word(static_cast<uint64_t>(axis) << 1 | (request.first ? 1U : 0U));
  add_combiner(call, *input, combine);
  if (request.first) call.add_function({}, [&](std::span<const Handle> /*none*/) { return (*request.first)(); });
  return call.make_all([&] {
    const TrackedCall step({input}, where);
    std::vector<ViewPtr> results = scan_members(step.inputs()[0], Combiner::of(member_types(*input), combine), request);
    results[0] = step.finish(
        results[0], input->type,
        is_product ? cumprod_rule(step.inputs()[0], axis, where) : cumsum_rule(axis, request.first.has_value(), where));
    return results;
  });
}

}  // namespace isokern::detail

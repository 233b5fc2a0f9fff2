#include "core/compiler/emit/division.hpp"
#include "core/compiler/expand/expand.hpp"

namespace isokern::ir {
namespace {

/// Axes are numbered as in the overall shape, whose rank is the greater of the grid's and the group's. The axes of both
/// align with its last ones.
class IndexExpander {
 public:
  explicit IndexExpander(const Kernel& source)
      : source_(source),
        b_(source, source.stage),
        rank_(std::max(static_cast<size_t>(source.rank), source.group.size())),
        group_(rank_ - source.group.size(), 1) {
    group_.insert(group_.end(), source.group.begin(), source.group.end());
  }

  Kernel run() {
    rewrite(source_, [&](const Instr& instr, Value old) {
      if (instr.op == Op::global_item) return global_item();
      if (instr.op != Op::local_coordinate && instr.op != Op::global_coordinate) return b_.append(instr);
      const bool local = instr.op == Op::local_coordinate;
      const size_t first = local ? rank_ - source_.group.size() : 0;
      const Op index = source_[source_[old].args[0]].op;
      if (local && index == Op::local_item) return own_local(first + instr.imm);
      if (!local && index == Op::global_item) return own_global(instr.imm);
      std::vector<Value> extents;
      for (size_t axis = first; axis < rank_; ++axis) extents.push_back(local ? integer(group_[axis]) : extent(axis));
      return coordinate_of(b_, instr.args[0], extents, instr.imm);
    });
    return b_.finish();
  }

 private:
  Value integer(int64_t value) { return b_.integer(Type::i64, value); }
  [[nodiscard]] size_t first_of_grid() const { return rank_ - static_cast<size_t>(source_.rank); }

  Value own_local(size_t axis) {
    if (group_[axis] == 1) return integer(0);
    if (group_[axis] == source_.group_size) return b_.emit({Op::local_item, Type::i64});
    return b_.emit({Op::local_position, Type::i64, axis - (rank_ - source_.group.size())});
  }

  Value own_global(size_t axis) {
    if (axis < first_of_grid()) return own_local(axis);
    const Value group = b_.emit({Op::coordinate, Type::i64, axis - first_of_grid(), {b_.emit({Op::item, Type::i64})}});
    return b_.op(Op::add, b_.op(Op::mul, group, integer(group_[axis])), own_local(axis));
  }

  Value extent(size_t axis) {
    if (axis < first_of_grid()) return integer(group_[axis]);
    return b_.op(Op::mul, b_.emit({Op::extent, Type::i64, axis - first_of_grid()}), integer(group_[axis]));
  }

  Value global_item() {
    Value index = integer(0);
    for (size_t axis = 0; axis < rank_; ++axis) {
      index = b_.op(Op::add, b_.op(Op::mul, index, extent(axis)), own_global(axis));
    }
    return index;
  }

  const Kernel& source_;
  Builder b_;
  size_t rank_;
  std::vector<int64_t> group_;
};

}  // namespace

Kernel expand_indices(const Kernel& kernel) { return IndexExpander(kernel).run(); }

}  // namespace isokern::ir

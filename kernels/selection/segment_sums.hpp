// Sums over segments of any lengths, for segment_reduce and sparse products.
#pragma once

#include "kernels/algorithms/common.hpp"
#include "kernels/gradients/formulas.hpp"

namespace isokern::detail {

/// How the sums of some segments are shared out. The order of their terms depends on the offsets and on the number of
/// all terms alone; docs/selection.md has it.
class SegmentSums {
 public:
  /// Records `sum` plus term `k`, which lies in `segment`, for one column of the result.
  using AddTerm = Callback<Term(const Term& sum, const Int& segment, const Int& k, const Int& column)>;

  /// `offsets` has one element more than there are segments, each from 0 to `terms`. With `may_wait`, it finds out
  /// whether there are long segments, so that `run` can skip their launches.
  SegmentSums(ViewPtr offsets, Type index, int64_t terms, bool may_wait, Location where);

  /// Adds the arrays that `run` reads to a call.
  void add_to(ArrayCall& call) const;
  /// A new array of (segments, columns).
  [[nodiscard]] ViewPtr run(const char* name, Type type, int64_t columns, AddTerm add, Location where) const;

 private:
  [[nodiscard]] int64_t segments() const { return shape_of(*offsets_).size() - 1; }
  [[nodiscard]] Int offset(const Int& k, Location where) const { return as_int(element(offsets_, index_, {k}, where)); }
  void add_pieces(LaunchList& launches, const char* name, const ViewPtr& result, Type type, AddTerm add,
                  Location where) const;

  ViewPtr offsets_;
  Type index_;
  int lanes_ = 1;              // of a short segment
  int64_t longest_short_ = 0;  // -1 if every segment goes through the launches for pieces
  int64_t max_pieces_ = 0;     // into which the long segments are cut
  Array<int64_t> piece_ends_;  // for each segment, the number of pieces up to its last
  Array<int64_t> owners_;      // for each piece, its segment; or the number of segments, if there is no such piece
};

/// For each of `terms` positions, the segment that has it; -1 or the number of segments if none does.
FormulaPtr segment_of_each(const FormulaPtr& offsets, int64_t terms, Location where);

}  // namespace isokern::detail

// A short segment is summed by a few lanes, as many as suit the mean length. A long one is cut into pieces, which are
// shared out like segments of their own and then summed. So no task is long, however uneven the segments are.
#include "kernels/selection/segment_sums.hpp"

#include <isokern/scan.hpp>
#include <isokern/sort.hpp>

#include "kernels/algorithms/members.hpp"

namespace isokern::detail {
namespace {

constexpr int64_t piece_length = 2048;
constexpr int piece_lanes = 32;

/// What does one sum: a tile, or a single item that keeps a partial sum for each lane. Both give the same bits.
class Summer {
 public:
  using Add = Callback<Term(const Term& sum, const Int& k)>;

  /// Without a group, it is a single item.
  Summer(const Group* g, int lanes, bool is_gpu, Location where)
      : g_(g), lanes_(lanes), is_gpu_(is_gpu), where_(where) {}

  /// Sums the terms from `first` to below `end` into `target`. Lane j takes every term that lies j past a multiple of
  /// the lanes from `first`. Then neighbouring lanes are added in pairs, then the pairs, and so on.
  void sum(const Int& first, const Int& end, Type type, Add add, Callback<void(const Term&)> store) const {
    if (g_ == nullptr && (lanes_ > 1 || !is_gpu_)) return store(serial_sum(first, end, type, add));
    const Int lane = g_ != nullptr ? g_->local() & constant(lanes_ - 1) : Int(constant(0));
    // The loads of one round are under way together. Those past the end repeat the last.
    const int unroll = lanes_ == 1 || lanes_ == piece_lanes ? 8 : 4;
    const Term own(zero(type, where_));
    for (const Int start : range(first + lane, end, constant(unroll * lanes_))) {
      for (int j = 0; j < unroll; ++j) {
        const Int k = start + constant(j * lanes_);
        own.write(j == 0 ? add(own, k) : choose(Term(k < end), add(own, min(k, end - constant(1))), own));
      }
    }
    if (g_ == nullptr) return store(own);
    const Term total = reduce_among_items(*g_, lanes_, Op::add, own, where_);
    if_(lane == constant(0), [&] { store(total); });
  }

 private:
  [[nodiscard]] Term serial_sum(const Int& first, const Int& end, Type type, Add add) const {
    Members sums = several(lanes_, [&](int) { return Term(zero(type, where_)); });
    const auto take = [&](const Int& start, int j) {
      sums[size_t(j)].write(add(sums[size_t(j)], start + constant(j)));
    };
    const Int rest = lanes_ == 1 ? end : first + (max(end - first, constant(0)) & constant(-lanes_));
    for (const Int start : range(first, rest, constant(lanes_))) {
      for (int j = 0; j < lanes_; ++j) take(start, j);
    }
    for (int j = 0; j + 1 < lanes_; ++j) if_(rest + constant(j) < end, [&] { take(rest, j); });
    for (size_t distance = 1; distance < sums.size(); distance *= 2) {
      for (size_t j = 0; j < sums.size(); j += 2 * distance) sums[j] = sums[j] + sums[j + distance];
    }
    return sums[0];
  }

  const Group* g_;
  int lanes_;
  bool is_gpu_;
  Location where_;
};

/// Adds a launch that calls `body(summer, task, column)` for each element of `tasks`, which has those two axes.
template <class Body>
void add_sums(LaunchList& launches, const Device& device, const Shape& tasks, int lanes, const char* name,
              Location where, const Body& body) {
  const LaunchOptions options{.name = name};
  if (!is_gpu(device) || lanes == 1 || tasks[1] >= 8) {
    const Summer summer(nullptr, lanes, is_gpu(device), where);
    if (tasks[1] > 1) {
      return launches.launch(
          tasks, [&](const Index& i) { body(summer, i[0], i[1]); }, options, where);
    }
    return launches.launch(
        tasks[0], [&](const Index& i) { body(summer, i, constant(0)); }, options, where);
  }
  const int items = items_for(device, 128);
  const auto tiled = [&](const Group& g) {
    const Int task = g.index() * constant(items / lanes) + g.tile(lanes).index();
    if_(task < param(tasks.size()), [&] {
      const Summer summer(&g, lanes, true, where);
      tasks[1] > 1 ? body(summer, task / param(tasks[1]), task % param(tasks[1])) : body(summer, task, constant(0));
    });
  };
  launches.launch_groups(divide_up(tasks.size(), items / lanes), items, tiled, options, where);
}

}  // namespace

SegmentSums::SegmentSums(ViewPtr offsets, Type index, int64_t terms, bool may_wait, Location where)
    : offsets_(std::move(offsets)), index_(index) {
  const int64_t mean = terms / std::max<int64_t>(segments(), 1);
  lanes_ = mean <= 10 ? 1 : mean < 16 ? 4 : mean < 256 ? 8 : piece_lanes;
  longest_short_ = mean <= 10 ? 32 : mean < 64 ? 256 : mean < 256 ? 512 : piece_length;
  if (segments() == 0 || (terms <= longest_short_ && !deals_with_bundles(device_of(*offsets_)))) return;
  // A short segment then has the order of one piece, so it may as well be one, which saves a launch.
  if (lanes_ == piece_lanes && !may_wait) longest_short_ = -1;

  const auto pieces = [&](const Index& i) {
    const Int length = offset(i + constant(1), where) - offset(i, where);
    const Int count = max(length - constant(1), constant(0)) / constant(piece_length) + constant(1);
    return Term(select(length > param(longest_short_), count, constant(0)));
  };
  const Array<int64_t> ends = cumsum(Expr<int64_t>(generated("segments", segments(), pieces, where)), where);
  max_pieces_ =
      (longest_short_ < 0 ? segments() : std::min(segments(), terms / longest_short_)) + terms / piece_length + 1;
  if (may_wait) max_pieces_ = std::clamp<int64_t>(ends.at(0, -1).item(where), 0, max_pieces_);
  if (max_pieces_ == 0) return;
  piece_ends_ = ends;
  // Among few segments, a piece's task finds its own. That search hides behind the loads of other tasks.
  if (longest_short_ < 0) return;
  owners_ = Array<int64_t>(
      search_sorted(formula_in(ends, where), row_major_positions(max_pieces_, where), Side::right, where));
}

void SegmentSums::add_to(ArrayCall& call) const {
  call.add(offsets_);
  call.add_word(static_cast<uint64_t>(max_pieces_) << 8 | static_cast<uint64_t>(lanes_));
  if (max_pieces_ == 0) return;
  call.add(view_of(piece_ends_), true);
  call.add(view_of(owners_), true);
}

ViewPtr SegmentSums::run(const char* name, Type type, int64_t columns, AddTerm add, Location where) const {
  const Device device = device_of(*offsets_);
  ViewPtr result = allocate({segments(), columns}, ir::bytes(type), device, where);
  if (shape_of(*result).size() == 0) return result;
  LaunchList::run(device, std::nullopt, [&](LaunchList& launches) {
    const auto body = [&](const Summer& summer, const Int& segment, const Int& column) {
      const Int first = offset(segment, where);
      Int end = offset(segment + constant(1), where);
      if (max_pieces_ > 0) end = select(end - first > param(longest_short_), first, end);
      summer.sum(
          first, end, type, [&](const Term& sum, const Int& k) { return add(sum, segment, k, column); },
          [&](const Term& total) {
            element(result, type, {segment, column}, where).write(total);
          });
    };
    if (longest_short_ >= 0) add_sums(launches, device, shape_of(*result), lanes_, name, where, body);
    if (max_pieces_ > 0) add_pieces(launches, name, result, type, add, where);
  });
  return result;
}

void SegmentSums::add_pieces(LaunchList& launches, const char* name, const ViewPtr& result, Type type, AddTerm add,
                             Location where) const {
  const Device device = device_of(*offsets_);
  const int64_t columns = shape_of(*result)[1];
  const ViewPtr partial = allocate({max_pieces_, columns}, ir::bytes(type), device, where);
  const auto read = [&](const Array<int64_t>& array, const Int& k) {
    return as_int(element(view_of(array), Type::i64, {k}, where));
  };
  const auto first_piece = [&](const Int& segment) {
    return select(segment > constant(0), read(piece_ends_, max(segment - constant(1), constant(0))), constant(0));
  };
  // Calls `visit(piece, segment, the segment's first piece, the one after its last)` for the task's share of pieces.
  const Shape tasks{std::min<int64_t>(max_pieces_, 1 << 16), columns};
  const auto for_pieces = [&](const Int& task, const auto& visit) {
    const Int count = min(read(piece_ends_, param(segments() - 1)), param(max_pieces_));
    for (const Int piece : range(task, count, param(tasks[0]))) {
      const Int segment = longest_short_ < 0 ? bisect(segments(), [&](const Int& k) { return first_piece(k) <= piece; })
                                             : Int(min(read(owners_, piece), param(segments() - 1)));
      visit(piece, segment, first_piece(segment), min(read(piece_ends_, segment), count));
    }
  };
  const auto store_in = [&](const ViewPtr& target, const Int& row, const Int& column) {
    return [&](const Term& total) { element(target, type, {row, column}, where).write(total); };
  };
  add_sums(launches, device, tasks, piece_lanes, name, where,
           [&](const Summer& summer, const Int& task, const Int& column) {
             for_pieces(task, [&](const Int& piece, const Int& segment, const Int& first, const Int& end) {
               const Int start = offset(segment, where) + (piece - first) * constant(piece_length);
               summer.sum(
                   start, min(start + constant(piece_length), offset(segment + constant(1), where)), type,
                   [&](const Term& sum, const Int& k) { return add(sum, segment, k, column); },
                   [&](const Term& total) {
                     if_(
                         end - first == constant(1), [&] { store_in(result, segment, column)(total); },
                         [&] { store_in(partial, piece, column)(total); });
                   });
             });
           });
  const auto join = [&](const Summer& summer, const Int& task, const Int& column) {
    const auto join_at = [&](const Int& piece, const Int& segment, const Int& first, const Int& end) {
      const auto add_partial = [&](const Term& sum, const Int& k) {
        return sum + element(partial, type, {k, column}, where);
      };
      if_((piece == first) & (end - first > constant(1)),
          [&] { summer.sum(first, end, type, add_partial, store_in(result, segment, column)); });
    };
    if (longest_short_ >= 0) return for_pieces(task, join_at);
    const Int first = first_piece(task);
    join_at(first, task, first, min(read(piece_ends_, task), param(max_pieces_)));
  };
  add_sums(launches, device, longest_short_ < 0 ? shape_of(*result) : tasks, piece_lanes, name, where, join);
}

FormulaPtr segment_of_each(const FormulaPtr& offsets, int64_t terms, Location where) {
  const Array<int64_t> after(
      search_sorted(converted(offsets, Type::i64, where), row_major_positions(terms, where), Side::right, where));
  return Access::formula(after - constant(1));
}

}  // namespace isokern::detail

// The first k of a sort, without the sort. The k least keys of a row lie in the k blocks that have the least minima. So
// with blocks of about sqrt(length / k), one pass leaves two sorts of about sqrt(length * k) keys.
#include <isokern/manipulation.hpp>
#include <isokern/reduce.hpp>

#include "core/support/fail.hpp"
#include "kernels/algorithms/common.hpp"
#include "kernels/algorithms/sort.hpp"
#include "kernels/gradients/formulas.hpp"

namespace isokern::detail {
namespace {

/// The places of the `k` least keys of each row, in order.
template <class Key>
Array<int64_t> least_of_rows(const Expr<Key>& keys, int64_t k, Location where) {
  const int64_t rows = keys.shape()[0];
  const int64_t length = keys.shape()[1];
  const auto first_k = [&](const auto& lines) { return argsort(lines, 1, ascending, where).slice(1, 0, k); };
  const int64_t block = int64_t{1} << std::bit_width(static_cast<uint64_t>(length / k)) / 2;
  const Formula& source = *Access::formula(keys);
  const auto key_at = [&](const Int& row, const Int& place) {
    return Val<Key>(value_at(source, {row, min(place, param(length - 1))}, where).handle());
  };

  const int64_t whole = length / block;
  const auto minima_of = [&](int64_t first, int64_t count, int64_t size) {
    return amin(keys.slice(1, first, first + count * size).reshape({rows, count, size}), 2, KeepDims::no, where);
  };
  Array<Key> minima = minima_of(0, whole, block);
  if (length % block > 0) minima = concatenate({minima, minima_of(whole * block, 1, length % block)}, 1, where);
  const Array<int64_t> chosen = sort(first_k(minima), 1, ascending, where);

  const Array<Key> candidates = empty<Key>({rows, k, block}, {keys.device(), where});
  const auto gather = [&](const Index& i) {
    const Int place = chosen(i[0], i[1]) * param(block) + i[2];
    candidates[i] = select(place < param(length), key_at(i[0], place), constant(~Key{0}));
  };
  launch(candidates.shape(), gather, {.name = "top_k"}, where);
  const Array<int64_t> order = first_k(candidates.reshape({rows, k * block}));
  Array<int64_t> places = empty<int64_t>({rows, k}, {keys.device(), where});
  const auto trace_back = [&](const Index& i) {
    places[i] = chosen(i[0], order[i] / param(block)) * param(block) + order[i] % param(block);
  };
  launch(places.shape(), trace_back, {.name = "top_k"}, where);
  return places;
}

/// The places of the `k` least keys of each line of (outer, length, inner). An item keeps those in variables, in order,
/// and inserts each key without a branch, so that a CPU runs a line in each lane.
template <class Key>
Array<int64_t> least_by_insertion(const Formula& keys, int k, Location where) {
  const Shape& lines = keys.shape;
  Array<int64_t> places = empty<int64_t>({{lines[0], where}, k, lines[2]}, {device_of(keys), where});
  const auto body = [&](const Index& i) {
    const Int outer = lines[2] > 1 ? i[0] : Int(i);
    const Int inner = lines[2] > 1 ? i[1] : Int(constant(0));
    std::vector<Val<Key>> least = several(k, [](int) { return Val<Key>(constant(~Key{0})); });
    std::vector<Val<Key>> at = least;
    for (const Int place : range(param(lines[1]))) {
      const Val<Key> key(value_at(keys, {outer, place, inner}, where).handle());
      // Of equal keys the first stays in front, but a key takes any slot that is still empty.
      const auto precedes = [&](size_t j) { return (key < least[j]) | (place <= constant(int(j))); };
      for (size_t j = least.size(); j-- > 0;) {
        const Val<bool> takes = precedes(j);
        const Val<bool> shifts = j > 0 ? precedes(j - 1) : Val<bool>(constant(false));
        const size_t before = j > 0 ? j - 1 : 0;
        at[j] = select(takes, select(shifts, at[before], cast<Key>(place)), at[j]);
        least[j] = select(takes, select(shifts, least[before], key), least[j]);
      }
    }
    for (int j = 0; j < k; ++j) places(outer, constant(j), inner) = cast<int64_t>(at[size_t(j)]);
  };
  launch(lines[2] > 1 ? Shape{lines[0], lines[2]} : Shape(lines[0]), body, {.name = "top_k"}, where);
  return places;
}

Array<int64_t> first_places(const FormulaPtr& input, int64_t k, int axis, Order order, Location where) {
  const int64_t length = input->shape[axis];
  const Device device = device_of(*input);
  const bool has_many_short_lines = length <= 256 && input->shape.size() >= 8 * length;
  if (k > 0 && k <= 16 && has_many_short_lines && is_cpu_backend(device) && !deals_with_bundles(device)) {
    const FormulaPtr keys = reshape(sort_keys(input, order, where), around(input->shape, axis), where);
    const auto find = keys->type == Type::u64 ? least_by_insertion<uint64_t> : least_by_insertion<uint32_t>;
    return find(*keys, int(k), where).reshape(with_extent(input->shape, axis, k, where));
  }
  // A GPU sorts a small array in less time than the further launches take.
  if (k == 0 || input->shape.size() == 0 || length < 64 || length / k < 8 ||
      (is_gpu(device) && input->shape.size() <= 1 << 17))
    return Array<int64_t>(sort_axis(input, SortAxis(axis).in(order), true, where)).slice(axis, 0, k).copy(where);
  const FormulaPtr keys = sort_keys(input, order, where);
  const auto find = [&]<class Key>(const Expr<Key>& all) {
    const Expr<Key> lines = moveaxis(all, axis, -1, where);
    const Array<int64_t> places = least_of_rows(lines.reshape({-1, length}), k, where)
                                      .reshape(with_extent(lines.shape(), lines.rank() - 1, k, where));
    return axis + 1 == lines.rank() ? places : moveaxis(places, -1, axis, where).copy(where);
  };
  return keys->type == Type::u64 ? find(Expr<uint64_t>(keys)) : find(Expr<uint32_t>(keys));
}

}  // namespace

std::vector<ViewPtr> first_sorted(const FormulaPtr& input, int64_t k, SortAxis along, Location where) {
  const int axis = resolve_axis("top_k", along.axis, input->shape.rank(), where);
  if (k < 0 || k > input->shape[axis]) {
    fail<ShapeError>(where, "top_k: expected k from 0 to {} for axis {} of {}, got {}", input->shape[axis], along.axis,
                     to_string(input->shape), k);
  }
  const UseMath exact(Math::exact);
  ArrayCall call("top_k", where, static_cast<uint64_t>(axis) << 1 | static_cast<uint64_t>(along.order));
  call.add(*input);
  call.add_word(static_cast<uint64_t>(k));
  return call.make_all([&] {
    const Array<int64_t> places = first_places(as_constant(input), k, axis, along.order, where);
    return std::vector{take_along(input, borrowed(places, where), axis, where), view_of(places)};
  });
}

}  // namespace isokern::detail

// Values become unsigned keys that have the same order, and the sorted axis becomes rows.
#include <numeric>

#include "core/expr/formula.hpp"
#include "core/expr/tracking.hpp"
#include "kernels/algorithms/radix_sort.hpp"

namespace isokern::detail {
namespace {

/// Converts between values of T and unsigned keys that have the same order. Every NaN gets the greatest key.
template <class T>
struct Keys {
  using Key = std::conditional_t<sizeof(T) == 8, uint64_t, uint32_t>;
  using Bits = std::conditional_t<sizeof(T) == 1, uint8_t, std::conditional_t<sizeof(T) == 2, uint16_t, Key>>;
  static constexpr Bits ones = static_cast<Bits>(~Bits{0});
  static constexpr Bits sign = ones - (ones >> 1);

  static Val<Key> of(const Val<T>& x) {
    if constexpr (Real<T>) {
      const Val<Bits> bits = bit_cast<Bits>(x);
      return select(isnan(x), constant(ones), select(bits >= constant(sign), ~bits, bits | constant(sign)));
    } else {
      return cast<Bits>(x) ^ constant(std::is_signed_v<T> ? sign : Bits{0});
    }
  }

  static Val<T> value(const Val<Key>& key) {
    const Val<Bits> bits = cast<Bits>(key);
    if constexpr (Real<T>) {
      return bit_cast<T>(select(bits >= constant(sign), bits ^ constant(sign), ~bits));
    } else {
      return cast<T>(bits ^ constant(std::is_signed_v<T> ? sign : Bits{0}));
    }
  }
};

template <class T, bool GivesIndices>
ViewPtr sorted(const Expr<T>& values, int axis, Location where) {
  using Key = typename Keys<T>::Key;
  const Shape& shape = values.shape();
  const auto result = empty<std::conditional_t<GivesIndices, int64_t, T>>(shape, {values.device(), where});
  if (shape.size() == 0) return view_of(result);

  std::vector<int64_t> order(static_cast<size_t>(shape.rank()));
  std::iota(order.begin(), order.end(), 0);
  std::rotate(order.begin() + axis, order.begin() + axis + 1, order.end());
  const auto rows = result.permute(order);
  const auto store = [&](const Int& position, [[maybe_unused]] const Val<Key>& key,
                         [[maybe_unused]] const Int& origin) {
    if constexpr (GivesIndices) {
      rows[position] = origin;
    } else {
      rows[position] = Keys<T>::value(key);
    }
  };
  const Expr<Key> keys =
      lift("sort", where, Keys<T>::of, values.permute(order).reshape({shape.size() / shape[axis], shape[axis]}));
  sort_rows<Key>(keys, sizeof(T), GivesIndices, store, where);
  return view_of(result);
}

}  // namespace

ViewPtr sort_axis(const FormulaPtr& input, int64_t axis, bool places, Location where) {
  const int along = resolve_axis(places ? "argsort" : "sort", axis, shape_of(*input).rank(), where);
  if (!places) refuse_tracked(*input, "sort", where);
  return for_type(input->type, [&]<class T>(T) -> ViewPtr {
    if constexpr (Complex<T>) {
      return nullptr;  // the public template rejects complex numbers at compile time
    } else {
      const Expr<T> values(as_constant(input));
      return places ? sorted<T, true>(values, along, where) : sorted<T, false>(values, along, where);
    }
  });
}

}  // namespace isokern::detail

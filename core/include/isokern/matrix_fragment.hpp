// Matrix fragments: small matrices that the 32 items of a tile hold together, and multiply on a GPU's matrix units.
#pragma once

#include <array>
#include <isokern/group.hpp>
#include <isokern/half.hpp>
#include <vector>

namespace isokern {
namespace detail {

/// The part that a fragment has in `sum += left * right`.
enum class FragmentRole : uint8_t { left, right, sum };

/// The items of a tile that holds fragments.
inline constexpr int fragment_items = 32;

/// The type in which products of T are added up; void if fragments do not multiply T.
template <class T>
using ProductSum = std::conditional_t<
    std::is_same_v<T, half> || std::is_same_v<T, bfloat16> || std::is_same_v<T, float>, float,
    std::conditional_t<std::is_same_v<T, double>, double,
                       std::conditional_t<std::is_same_v<T, int8_t> || std::is_same_v<T, uint8_t>, int32_t, void>>>;

/// Returns the item's position in its tile. Throws ShapeError unless the tile can hold fragments.
ISOKERN_API Int fragment_lane(const Tile& tile, Location where);

/// Records the rows and the columns in which an item has elements. It holds one for each pair of them, row by row.
ISOKERN_API std::array<std::vector<Int>, 2> fragment_positions(const Int& lane, FragmentRole role, Type type, int rows,
                                                               int columns, Location where);

/// Records the product of a tile's fragments, and adds it to the variables `sums`. `extents` are the rows, the depth
/// and the columns.
ISOKERN_API void multiply_fragments(const Int& lane, std::span<const Handle> sums, std::span<const Handle> left,
                                    std::span<const Handle> right, const std::array<int, 3>& extents, Location where);

}  // namespace detail

/// @addtogroup api_groups
/// @{

/// A matrix whose elements are dealt out among the registers of a tile of 32 items. Name it as LeftFragment,
/// RightFragment or SumFragment. It is a variable of the kernel, as a Val is. All items of the tile must give its
/// functions the same arguments.
template <Element T, int Rows, int Columns, detail::FragmentRole Role>
class MatrixFragment {
  using enum detail::FragmentRole;
  static constexpr int depth_unit = 32 / int{sizeof(T)};
  static_assert(Role == sum || !std::is_void_v<detail::ProductSum<T>>,
                "fragments multiply half, bfloat16, float, double, int8_t or uint8_t");
  static_assert(Role != sum || std::is_same_v<T, detail::ProductSum<T>> || std::is_same_v<T, int32_t>,
                "a SumFragment holds float, double or int32_t");
  static_assert(Role == right || Rows % 16 == 0, "the rows of a LeftFragment or SumFragment must be a multiple of 16");
  static_assert(Role == left || Columns % 8 == 0,
                "the columns of a RightFragment or SumFragment must be a multiple of 8");
  static_assert(Role == sum || (Role == left ? Columns : Rows) % depth_unit == 0,
                "the depth of a product of fragments must be a multiple of 32 bytes, such as 16 halves or 4 doubles");
  static_assert(Rows > 0 && Columns > 0 && Rows <= 4096 / Columns, "a fragment has from 1 to 4096 elements");

 public:
  /// Makes a fragment of zeros. Throws ShapeError unless the tile has 32 items.
  explicit MatrixFragment(const Tile& tile, Location where = Location::here())
      : lane_(detail::fragment_lane(tile, where)) {}

  /// Sets every element to `value`.
  void fill(const Val<T>& value) {
    for (Val<T>& element : elements_) element = value;
  }

  /// Calls `visit(row, column, element)` for each element that this item holds, with two Ints and a `Val<T>&`. Each
  /// element of the fragment is visited by one item of the tile.
  template <class Visit>
  void for_each(Visit&& visit, Location where = Location::here()) {
    visit_all(*this, visit, where);
  }
  /// As for a fragment that is not const, but the elements cannot be assigned.
  template <class Visit>
  void for_each(Visit&& visit, Location where = Location::here()) const {
    visit_all(*this, visit, where);
  }

  /// Loads the block of `source` whose first element is `source(row, column)`. `source` is an Array, a Shared or an
  /// Expr of rank 2, whose elements widen to T.
  template <class Source>
  void load(const Source& source, const Int& row, const Int& column, Location where = Location::here()) {
    for_each(
        [&](const Int& y, const Int& x, Val<T>& element) {
          static_assert(
              requires { element = source(y, x); }, "load only widens: cast the source to the fragment's type first");
          element = source({row + y, where}, column + x);
        },
        where);
  }

  /// Stores to the block of `target` whose first element is `target(row, column)`. `target` is an Array or a Shared of
  /// rank 2. Each element is converted to its type as by cast().
  template <class Target>
  void store(const Target& target, const Int& row, const Int& column, Location where = Location::here()) const {
    const auto write = [&]<class U>(Val<U>& place, const Val<T>& element) { place = cast<U>(element); };
    for_each(
        [&](const Int& y, const Int& x, const Val<T>& element) {
          write(target({row + y, where}, column + x), element);
        },
        where);
  }

  /// Adds the product of `a` and `b` to this SumFragment. Each element continues its chain of `fma`s, in ascending
  /// order of depth. Under Math::fast, products of `half`, `bfloat16` and `float` may be less exact. This is a
  /// collective, which all items of the group must reach together.
  template <class U, int Depth>
  void multiply_add(const MatrixFragment<U, Rows, Depth, left>& a, const MatrixFragment<U, Depth, Columns, right>& b,
                    Location where = Location::here()) {
    static_assert(Role == sum, "only a SumFragment takes a product");
    static_assert(std::is_same_v<T, detail::ProductSum<U>>,
                  "half, bfloat16 and float add up in float, double in double, and 8-bit integers in int32_t");
    detail::multiply_fragments(lane_, handles(), a.handles(), b.handles(), {Rows, Depth, Columns}, where);
  }

 private:
  template <Element, int, int, detail::FragmentRole>
  friend class MatrixFragment;

  static constexpr size_t count = size_t{Rows} * Columns / detail::fragment_items;

  template <class Self, class Visit>
  static void visit_all(Self& self, Visit& visit, Location where) {
    const auto [rows, columns] = detail::fragment_positions(self.lane_, Role, detail::type_of<T>, Rows, Columns, where);
    for (size_t k = 0; k < count; ++k) visit(rows[k / columns.size()], columns[k % columns.size()], self.elements_[k]);
  }

  [[nodiscard]] std::array<detail::Handle, count> handles() const {
    std::array<detail::Handle, count> all{};
    for (size_t k = 0; k < count; ++k) all[k] = elements_[k].handle();
    return all;
  }

  Int lane_;
  std::array<Val<T>, count> elements_;
};

/// The left operand of a product of fragments. `Rows` is a multiple of 16, and `Depth` elements are a multiple of 32
/// bytes.
template <Element T, int Rows, int Depth>
using LeftFragment = MatrixFragment<T, Rows, Depth, detail::FragmentRole::left>;

/// The right operand of a product of fragments. `Columns` is a multiple of 8.
template <Element T, int Depth, int Columns>
using RightFragment = MatrixFragment<T, Depth, Columns, detail::FragmentRole::right>;

/// The fragment to which products are added: of `float`, `double` or `int32_t`.
template <Element T, int Rows, int Columns>
using SumFragment = MatrixFragment<T, Rows, Columns, detail::FragmentRole::sum>;

/// @}

}  // namespace isokern

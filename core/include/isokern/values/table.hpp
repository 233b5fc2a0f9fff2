// Tables of host values, which a kernel indexes by a device value.
#pragma once

#include <isokern/values/compound.hpp>
#include <iterator>

namespace isokern {
namespace detail {

/// An entry of a Table. It may be made from a C array, and a std::vector of it has a data() also for bools.
template <class T>
struct TableEntry {
  template <class X>
  requires(!Boolean<T>) TableEntry(const X& x) : value(std::bit_cast<T>(x)) {}
  TableEntry(bool x) requires Boolean<T> : value(x) {}

  T value;
};

}  // namespace detail

/// @addtogroup api_values
/// @{

/// Host values that a kernel indexes by a device value, from table(). It holds a copy of them.
template <Storable T>
class Table {
 public:
  /// @private Made by table().
  template <class Values>
  explicit Table(const Values& values) : entries_(std::begin(values), std::end(values)) {}

  /// The number of entries.
  [[nodiscard]] int64_t size() const { return std::ssize(entries_); }

  /// In a kernel, entry `k`. An index out of range is a KernelError, as it is for an Array. So is a table of more than
  /// 1024 numbers.
  Val<T> operator[](const detail::PartSubscript& k) const {
    const detail::Handle entry =
        detail::look_up(detail::leaves_of<T>(), entries_.data(), entries_.size(), sizeof(T), k);
    return Val<T>(Element<T> ? detail::part_at(entry, 0, detail::part_type<T>) : entry);
  }

 private:
  std::vector<detail::TableEntry<T>> entries_;
};

/// A small table for kernels, as in `ik::table(weights)[k]`. `values` is a C array, a `std::array`, a `std::vector` or
/// a span, of anything that an Array holds. A look-up costs a select for each number in the table.
template <class Values>
auto table(const Values& values) {
  using Entry = std::iter_value_t<decltype(std::begin(values))>;
  static_assert(Storable<detail::AsValue<Entry>>, "isokern: a table holds numbers, enums, structs or arrays of them");
  return Table<detail::AsValue<Entry>>(values);
}

/// A small table of the values in braces, as in `ik::table({1, 4, 1})[k]`.
template <Storable T>
Table<T> table(std::initializer_list<T> values) {
  return Table<T>(values);
}

/// @}

}  // namespace isokern

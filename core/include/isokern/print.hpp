// Printing and assertions in kernels, on every device. Formats are those of {fmt} and std::format.
#pragma once

#include <isokern/control.hpp>
#include <isokern/values/vec.hpp>
#include <string_view>

namespace isokern {
namespace detail {

template <class X>
concept Stringlike = std::is_convertible_v<const X&, std::string_view>;
template <class X>
concept Printable = Symbolic<X> || Host<X> || Stringlike<X> || Vectorial<X> || std::is_enum_v<StoredOf<X>>;

/// A format string, and the source line that it is on.
struct Format {
  template <Stringlike X>
  Format(const X& x, Location at = Location::here()) : text(x), where(at) {}

  std::string_view text;
  Location where;
};

/// Appends `x` to the values of a message, or all components of a Vec or a Mat.
template <Printable X>
void show(Shown*& next, const X& x) {
  if constexpr (Symbolic<X>) {
    *next++ = {.type = type_of<ValueOf<X>>, .symbolic = true, .handle = x.handle()};
  } else if constexpr (Host<X>) {
    *next++ = {.type = type_of<ValueOf<X>>, .parts = part_numbers(x)};
  } else if constexpr (Stringlike<X>) {
    *next++ = {.text = x};
  } else if constexpr (Vectorial<X>) {
    using Row = typename PartsOf<StoredOf<X>>::Part;
    Shown& first = *next;
    for (int k = 0; k < VectorTraits<StoredOf<X>>::count; ++k) show(next, component_or_number(x, k));
    first.rows = PartsOf<StoredOf<X>>::count;
    first.columns = PartsOf<Row>::count;
  } else {
    show(next, underlying(x));
  }
}

template <class X>
inline constexpr size_t shown_count = 1;
template <Vectorial X>
inline constexpr size_t shown_count<X> = VectorTraits<StoredOf<X>>::count;

template <Printable... X>
auto shown(const X&... values) {
  std::array<Shown, (shown_count<X> + ... + 0)> all;
  [[maybe_unused]] Shown* next = all.data();
  (show(next, values), ...);
  return all;
}

}  // namespace detail

/// @addtogroup api_kernels
/// @{

/// In a kernel, writes a line to standard output, by the next wait at the latest. `format` is as for `std::format`,
/// with up to 32 values: numbers, enums and strings, and the components of Vecs and Mats. Lines come in the order of
/// launches, then of items. Between two waits there is room for 4 MiB.
template <detail::Printable... X>
void print(const detail::Format& format, const X&... values) {
  detail::report(nullptr, format.text, detail::shown(values...), format.where);
}

/// In a kernel, asserts `condition`: where it does not hold, the launch fails with a KernelError that has `text`. The
/// launching thread gets the error by its next wait, and so does whoever reads what the kernel may have written. With
/// `values`, `text` is a format, as for print(). The failing item ends there, unless its group still has a barrier to
/// reach.
template <detail::Printable... X>
void check(const detail::Condition& condition, std::string_view text, const X&... values) {
  detail::report(&condition.handle, text, detail::shown(values...), condition.where);
}

/// @}

}  // namespace isokern

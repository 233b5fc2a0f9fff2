// Printing and assertions in kernels, on every device. Formats are those of {fmt} and std::format.
#pragma once

#include <isokern/control.hpp>
#include <string_view>

namespace isokern {
namespace detail {

template <class X>
concept Stringlike = std::is_convertible_v<const X&, std::string_view>;
template <class X>
concept Printable = Symbolic<X> || Host<X> || Stringlike<X>;

/// A format string, and the source line that it is on.
struct Format {
  template <Stringlike X>
  Format(const X& x, Location at = Location::here()) : text(x), where(at) {}

  std::string_view text;
  Location where;
};

template <Printable X>
Shown shown(const X& x) {
  if constexpr (Symbolic<X>) {
    return {.type = type_of<ValueOf<X>>, .symbolic = true, .handle = x.handle()};
  } else if constexpr (Host<X>) {
    return {.type = type_of<ValueOf<X>>, .parts = part_numbers(x)};
  } else {
    return {.text = x};
  }
}

}  // namespace detail

/// @addtogroup api_kernels
/// @{

/// In a kernel, writes a line to standard output, by the next wait at the latest. `format` is as for `std::format`,
/// with up to 32 values: Vals, host numbers and strings. Lines come in the order of launches, then of items. Between
/// two waits there is room for 4 MiB.
template <detail::Printable... X>
void print(const detail::Format& format, const X&... values) {
  const std::array<detail::Shown, sizeof...(X)> all{detail::shown(values)...};
  detail::report(nullptr, format.text, all, format.where);
}

/// In a kernel, asserts `condition`: where it does not hold, the launch fails with a KernelError that has `text`. The
/// launching thread gets the error by its next wait, and so does whoever reads what the kernel may have written. With
/// `values`, `text` is a format, as for print(). The failing item ends there, unless its group still has a barrier to
/// reach.
template <detail::Printable... X>
void check(const detail::Condition& condition, std::string_view text, const X&... values) {
  const std::array<detail::Shown, sizeof...(X)> all{detail::shown(values)...};
  detail::report(&condition.handle, text, all, condition.where);
}

/// @}

}  // namespace isokern

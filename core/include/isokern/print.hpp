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

/// A format, and the line that it is on.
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

/// Writes a line to standard output, by the next wait at the latest. Lines are in the order of launches, then of items.
template <detail::Printable... X>
void print(const detail::Format& format, const X&... values) {
  const std::array<detail::Shown, sizeof...(X)> all{detail::shown(values)...};
  detail::report(nullptr, format.text, all, format.where);
}

/// Where `condition` does not hold, the launch fails: a KernelError with `text` is thrown once, by the next wait at the
/// latest. With `values`, the text is a format.
template <detail::Printable... X>
void check(const detail::Condition& condition, std::string_view text, const X&... values) {
  const std::array<detail::Shown, sizeof...(X)> all{detail::shown(values)...};
  detail::report(&condition.handle, text, all, condition.where);
}

}  // namespace isokern

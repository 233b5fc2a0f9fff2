// Parameter types of the public functions, which convert from the several forms that a caller may write, and the means
// to refuse a call with a remedy in the compiler's error.
#pragma once

#include <concepts>
#include <cstdint>
#include <initializer_list>
#include <isokern/detail/type.hpp>
#include <isokern/location.hpp>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

// ISOKERN_REFUSE acts as `= delete`. clang 19 prints the remedy as the error. Other compilers quote the line of the
// function's name, so keep the two on one line.
// clang-format off
#if defined(__clang__) && defined(__cpp_deleted_function)
#define ISOKERN_REFUSE(remedy)                               \
  _Pragma("clang diagnostic push")                           \
  _Pragma("clang diagnostic ignored \"-Wc++26-extensions\"") \
  = delete(remedy) _Pragma("clang diagnostic pop")
#else
#define ISOKERN_REFUSE(remedy) = delete
#endif
// clang-format on

namespace isokern::detail {

/// A parameter of an overload that exists only to be refused. It takes a conversion, so that an overload of the user's
/// own is still chosen.
template <class T>
struct Refused {
  Refused(const T& /*argument*/) {}
};

/// A host integer of any type, and the line it came from. An unsigned value past int64_t counts as negative.
struct Located {
  template <Integer I>
  Located(I number, Location at = Location::here()) : value(static_cast<int64_t>(number)), where(at) {}

  int64_t value;
  Location where;
};

/// Axes or strides, from braces or from a vector of any integer type.
struct Integers {
  Integers() = default;
  Integers(std::initializer_list<Located> list) {
    for (const Located& item : list) values.push_back(item.value);
  }
  template <Integer I>
  Integers(const std::vector<I>& list) : values(list.begin(), list.end()) {}

  std::vector<int64_t> values;
};

template <class P>
concept FilesystemPath = std::same_as<typename P::string_type, std::string>;

/// A file's name, from any string or a std::filesystem::path.
struct Path {
  Path(const char* name) : text(name != nullptr ? name : "") {}
  Path(std::string name) : text(std::move(name)) {}
  Path(std::string_view name) : text(name) {}
  template <FilesystemPath P>
  Path(const P& path) : text(path.native()) {}

  std::string text;
};

}  // namespace isokern::detail

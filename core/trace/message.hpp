// The host's part of an ik::print or an ik::check. The device sends only the values of its Vals.
#pragma once

#include <isokern/detail/trace.hpp>
#include <span>
#include <string>
#include <vector>

namespace isokern::detail {

struct Message {
  struct Field {
    Type type;  // none for a string
    bool symbolic;
    std::array<uint64_t, 2> parts;  // of a host number
    std::string text;

    bool operator==(const Field&) const = default;
  };

  uint32_t site = 0;
  std::string format = {};
  std::vector<Field> fields = {};
  bool is_check = false;  // then, with no fields, braces mean nothing

  /// The words that the device sends: one for each real Val, two for each complex one.
  [[nodiscard]] size_t word_count() const;
  /// A 16-bit float's word holds a float. Throws fmt::format_error.
  [[nodiscard]] std::string render(std::span<const uint64_t> words) const;
};

}  // namespace isokern::detail

// The array of u32 in which kernels leave their prints and their failures for the host.
#pragma once

#include <cstddef>
#include <cstdint>

namespace isokern::ir::log {

/// The maximum number of values in one print or check message.
inline constexpr size_t max_values = 32;

// The offsets in a record of one print or failure. The message's values follow the head as 64-bit words, each with its
// low half first.
inline constexpr uint32_t launch = 0;  // the low half of Reports::first_scalar; never 0
inline constexpr uint32_t site = 1;    // the index of the source line, or out_of_range
inline constexpr uint32_t local_item = 2;
inline constexpr uint32_t item = 3;  // 64 bits
inline constexpr uint32_t head_size = 5;
inline constexpr uint32_t max_record = head_size + 4 * max_values;

// The offsets in the log. Its head is all zeros until a kernel reports.
inline constexpr uint32_t failures_used = 0;  // the words that are taken of the room for failures
inline constexpr uint32_t prints_used = 1;
inline constexpr uint32_t dropped = 2;  // prints that found no room
/// A table of the launches that have recorded a failure, indexed by their number modulo its size. Each launch records
/// only one.
inline constexpr uint32_t failed = 3;
inline constexpr uint32_t failed_size = 4096;
// The two areas for records. A record that starts within an area's room is written whole, so max_record words follow
// each.
inline constexpr uint32_t failures = failed + failed_size;
inline constexpr uint32_t failures_room = 1 << 18;
inline constexpr uint32_t prints = failures + failures_room + max_record;
inline constexpr uint32_t prints_room = 1 << 20;
inline constexpr uint32_t size = prints + prints_room + max_record;

/// The site in the record of a failed bounds check, after which the item goes on. The record's two values are a Stray
/// and the index.
inline constexpr uint32_t out_of_range = UINT32_MAX;

/// The access and the subscript that was out of range. Its packed value is never 0.
struct Stray {
  uint32_t site;
  uint32_t axis;
  bool writes;

  [[nodiscard]] constexpr uint32_t packed() const { return (site + 1) << 7 | axis << 1 | (writes ? 1U : 0U); }
  static constexpr Stray unpack(uint32_t word) { return {(word >> 7) - 1, word >> 1 & 63, (word & 1) != 0}; }
};

}  // namespace isokern::ir::log

// What must be equal for work on some arrays to be repeated on others.
#pragma once

#include <algorithm>
#include <cstring>
#include <span>
#include <string_view>
#include <vector>

#include "core/device/device_state.hpp"
#include "core/device/history.hpp"
#include "core/ir/layout_key.hpp"
#include "core/support/integers.hpp"

namespace isokern::detail {

/// A list of words that describes numbers, and the layouts of arrays. Two launches of one kernel whose shapes and
/// arrays have equal signatures have the same proof and plan, given the same host numbers. Reusing the object allocates
/// nothing.
class Signature {
 public:
  /// Each array is compared with all others, which for more than this many would cost more than it saves.
  static constexpr size_t max_arrays = 96;

  void clear() {
    size_ = 0;
    spans_.clear();
  }

  __attribute__((always_inline)) void add(uint64_t word) {
    if (size_ == words_.size()) [[unlikely]]
      grow();
    words_[size_++] = word;
  }
  void add(const void* pointer) { add(reinterpret_cast<uintptr_t>(pointer)); }

  void add(std::string_view text) {
    add(text.size());
    for (; !text.empty(); text.remove_prefix(std::min(text.size(), sizeof(uint64_t)))) {
      uint64_t word = 0;
      std::memcpy(&word, text.data(), std::min(text.size(), sizeof word));
      add(word);
    }
  }

  void add(const Shape& shape) {
    add(static_cast<uint64_t>(shape.rank()));
    for (const int64_t extent : shape) add(static_cast<uint64_t>(extent));
  }

  /// Adds all but the array's address: of that only the alignment, and the distance to each earlier array that it
  /// overlaps.
  void add(const View& view) {
    const auto [buffer, base] = locate_handle(view, view.device->target().has_addresses);
    const Span own{buffer, base + view.offset, base + view.low, base + view.high};
    const unsigned flags = (view.read_only != nullptr ? 1U : 0U) | (view.is_wrapped ? 2U : 0U) |
                           (is_exposed(view) ? 4U : 0U) | (view.residence == Residence::host ? 8U : 0U);
    const size_t rank = view.strides.size();
    const size_t first = size_;
    while (words_.size() < first + 3 + 2 * rank) grow();
    uint64_t* next = &words_[first];
    *next++ = static_cast<uint64_t>(own.first) % ir::line_bytes << 16 | flags << 8 | rank;
    *next++ = reinterpret_cast<uintptr_t>(view.device);
    *next++ = static_cast<uint64_t>(view.item_size) << 32 | static_cast<uint64_t>(view.unit);
    for (size_t axis = 0; axis < rank; ++axis) {
      *next++ = static_cast<uint64_t>(view.shape.begin()[axis]);
      *next++ = static_cast<uint64_t>(view.strides[axis]);
    }
    size_ = first + 3 + 2 * rank;
    const size_t count = std::min(spans_.size(), max_arrays);
    for (const Span* other = spans_.data(); other != spans_.data() + count; ++other) {
      if (other->high <= own.low || own.high <= other->low || other->buffer != own.buffer) continue;
      words_[first] += uint64_t{1} << 32;
      add(static_cast<uint64_t>(other - spans_.data()));
      add(static_cast<uint64_t>(own.first - other->first));
    }
    spans_.push_back(own);
  }

  [[nodiscard]] bool is_usable() const { return spans_.size() <= max_arrays; }
  [[nodiscard]] std::span<const uint64_t> words() const { return {words_.data(), size_}; }
  [[nodiscard]] bool equals(const std::vector<uint64_t>& other) const {
    return other.size() == size_ && std::memcmp(other.data(), words_.data(), size_ * sizeof(uint64_t)) == 0;
  }

  [[nodiscard]] uint64_t hash() const {
    uint64_t sum = 0;
    for (uint64_t factor = 1; const uint64_t word : words()) sum += word * (factor += 0x9e3779b97f4a7c16);
    return mix(sum >> 32, sum);
  }

 private:
  struct Span {
    uintptr_t buffer;  // 0 where memory has addresses
    int64_t first;     // an address, or an offset in the buffer
    int64_t low;
    int64_t high;
  };

  __attribute__((noinline)) void grow() { words_.resize(2 * words_.size() + 64); }

  std::vector<uint64_t> words_;  // the first `size_`
  size_t size_ = 0;
  std::vector<Span> spans_;
};

}  // namespace isokern::detail

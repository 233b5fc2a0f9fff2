// The group `limits`: cases that go to each limit that a device declares, and just past each size or count at which a
// driver's counter, buffer or fast path is likely to change. Each goes from small to large and stops at its first
// fault, so that the verdict names the least size that fails.
#pragma once

#include "conformance/cases/cases.hpp"
#include "conformance/patterns.hpp"

namespace isokern::conformance {

void add_copy_limits(Cases& cases);
void add_launch_limits(Cases& cases);
void add_kernel_limits(Cases& cases);
void add_count_limits(Cases& cases);
void add_time_limits(Cases& cases);
void add_memory_limits(Cases& cases);

/// The case "limits/NAME", which is too much work for an interpreter. `test` gives its other properties.
inline Case limit_case(const std::string& name, std::function<void(Probe&)> body, Case test = {}) {
  test.name = "limits/" + name;
  test.body = std::move(body);
  test.needs.compiler = true;
  test.is_replayable = false;
  return test;
}

/// Each power of two from 2^least to 2^most, with the number before it and an odd one a little after it.
inline std::vector<int64_t> around_powers(int least, int most) {
  std::vector<int64_t> sizes;
  for (int power = least; power <= most; ++power) {
    for (const int step : {-1, 0, 2 * power + 1}) sizes.push_back((int64_t{1} << power) + step);
  }
  return sizes;
}

/// One step of a recurrence that no compiler can sum up, for host numbers and Vals.
template <class Word>
Word advanced(const Word& state, const Word& input) {
  return (state ^ input) * 1664525U + 1013904223U;
}

inline std::string poison_bytes(int64_t count) {
  return std::string(static_cast<size_t>(count), static_cast<char>(detail::poison_byte));
}

/// Fails the case unless the array holds the words of `pattern` that start at `first`.
inline void expect_pattern(Probe& probe, const std::string& label, const Array<uint32_t>& got, uint32_t first = 0) {
  Result read{label, detail::Type::u32, poison_bytes(4 * got.size())};
  got.copy_to({reinterpret_cast<uint32_t*>(read.bytes.data()), static_cast<size_t>(got.size())}).wait();
  probe.expect(read, {label, read.type, pattern(4 * got.size(), first)});
}

/// The size of the largest array that the device must be able to hold beside other programs.
inline int64_t dependable_bytes() {
  return std::min(device().info().max_allocation_bytes, device().info().memory_bytes / 4);
}

}  // namespace isokern::conformance

// Sizes at which other runtimes lost items: grid limits, and 32-bit counts and offsets.
#include <algorithm>
#include <cstring>

#include "tests/support.hpp"

namespace large_tests {

namespace {

constexpr int64_t four_gib = int64_t{1} << 32;

/// Whether element k is `period[k % period.size()]`, read in pieces on the host.
bool repeats(const ik::Array<int8_t>& a, const std::vector<int8_t>& period) {
  std::vector<int8_t> expected = period;
  while (expected.size() < (size_t{1} << 26)) {
    expected.resize(2 * expected.size());
    std::memcpy(expected.data() + expected.size() / 2, expected.data(), expected.size() / 2);
  }
  for (int64_t start = 0; start < a.size(); start += std::ssize(expected)) {
    const std::vector<int8_t> piece = a.slice(0, start, start + std::ssize(expected)).to_vector();
    if (std::memcmp(piece.data(), expected.data(), piece.size()) != 0) return false;
  }
  return true;
}

void check_past_32_bits(const ik::Device& device) {
  if (device.info().max_allocation_bytes < four_gib + 1024 || device.info().memory_bytes < 3 * four_gib) {
    CHECK_FAILS(ik::OutOfMemory, ik::empty<int8_t>(device.info().max_allocation_bytes + 1), device.id());
    return;
  }
  const auto a = ik::empty<int8_t>(four_gib + 1024);
  ik::launch(a.shape(), [&](const ik::Index& i) { a[i] = 77; });
  CHECK(repeats(a, {77}));

  // One item a thread, which is more threads than an OpenCL launch has. 2^32 is no multiple of 3.
  const auto count = [&](const ik::Index& i) { a[i] = ik::cast<int8_t>(i % 3); };
  ik::launch(a.shape(), count, {.specialize = ik::Specialize::never});
  CHECK(repeats(a, {0, 1, 2}));

  const auto b = ik::full<int8_t>(four_gib - 126, -1);
  ik::launch(four_gib - 127, [&](const ik::Index& i) { b[i] = a[i]; });
  CHECK(repeats(b.slice(0, 0, -1), {0, 1, 2}));
  CHECK(b.at(0, -1).item() == -1);

  // In groups, which HIP and OpenCL must split too.
  if (device.info().kind == ik::DeviceKind::gpu || device.id() == "cpu") {
    ik::launch_groups(a.size() / 256, 256,
                      [&](const ik::Group& g) { a[g.global()] = ik::cast<int8_t>(g.global() % 3 + 1); });
    CHECK(repeats(a, {1, 2, 3}));
    ik::launch(a.shape(), [&](const ik::Index& i) { a[i] -= 1; });
  }

  if (device.id() != "reference") {
    a.at(0, four_gib + 7).fill(9);  // in place of a 2
    CHECK(ik::argmax(a).item() == four_gib + 7);
    CHECK(ik::sum(a).item() == a.size() - 1 + 7);
    a.at(0, four_gib + 7).fill(2);
  }

  // Few items with far offsets, on both sides of the limit of 32-bit addressing.
  for (const int64_t step : {int64_t{INT32_MAX} - 1, int64_t{INT32_MAX}, int64_t{INT32_MAX} + 1, four_gib + 1}) {
    const auto ends = a.slice(0, 0, step + 1, step);
    const auto last = static_cast<int8_t>(step % 3);
    CHECK(ends.copy().to_vector() == std::vector<int8_t>{0, last});
    CHECK(ends.flip(0).copy().to_vector() == std::vector<int8_t>{last, 0});
  }
}

}  // namespace

TEST_CASE("each item of (18564, 100) adds 1 at its linear index") {
  ON_EVERY_DEVICE();
  const auto a = ik::zeros<int32_t>({18564, 100});
  ik::launch(a.shape(), [&](const ik::Index& i) { a[i] += 1; });
  CHECK(std::ranges::count(a.to_vector(), 1) == a.size());
}

TEST_CASE("rank 4, with over 65535 groups along each axis in turn") {
  ON_EVERY_DEVICE();
  std::vector<int64_t> extents(4, 1);
  const auto axis = static_cast<size_t>(GENERATE(0, 1, 2, 3));
  extents[axis] = 65537 * 256;
  const auto a = ik::array(std::vector<int8_t>(static_cast<size_t>(extents[axis])), extents);
  ik::launch(a.shape(), [&](const ik::Index& i) { a(i[0], i[1], i[2], i[3]) += ik::cast<int8_t>(i[axis] % 3); });
  CHECK(repeats(a.reshape(a.size()), {0, 1, 2}));
}

TEST_CASE("(2, 131072) holds the sums of its coordinates") {
  ON_EVERY_DEVICE();
  const auto a = ik::full<double>({2, 131072}, -1);
  const auto body = [&](const ik::Index& i) { a[i] = ik::cast<double>(i[0] + i[1]); };
  if (!device.supports<double>()) return CHECK_FAILS(ik::DeviceError, ik::launch(a.shape(), body), "fp64");
  ik::launch(a.shape(), body);
  std::vector<double> expected;
  for (int row = 0; row < 2; ++row) {
    for (int column = 0; column < 131072; ++column) expected.push_back(row + column);
  }
  CHECK((a.to_vector() == expected));
}

TEST_CASE("arrays past 2^32 elements") {
  for (const ik::Device& device : ik::devices()) {
    if (device.id() == "reference") continue;
    const ik::UseDevice use(device);
    INFO("on " << device.id());
    check_past_32_bits(device);
    device.trim();
  }
}

TEST_CASE("arrays past 2^32 elements, interpreted", "[.slow]") {
  const ik::UseDevice use(ik::device("reference"));
  check_past_32_bits(ik::device());
}

}  // namespace large_tests

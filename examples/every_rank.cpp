// One lambda, indexed linearly, on the same values arranged at every rank, on every device present.
#include <bit>
#include <cinttypes>
#include <cstdio>
#include <isokern/isokern.hpp>
#include <vector>

namespace ik = isokern;

namespace {

constexpr int log_size = 16;

/// A shape of 2^16 elements with `rank` axes.
ik::Shape shape_of_rank(size_t rank) {
  std::vector<int64_t> extents(rank, 1);
  for (size_t k = 0; k < log_size; ++k) extents[k % rank] *= 2;
  return extents;
}

/// Runs the kernel, and returns the FNV-1a hash of the bits of its results.
uint32_t run(const ik::Shape& shape, const ik::Device& device) {
  std::vector<float> inputs(1 << log_size);
  for (size_t k = 0; k < inputs.size(); ++k) inputs[k] = static_cast<float>(k) / 4096 - 8;
  const auto x = ik::array(inputs, shape, device);
  const auto y = ik::empty_like(x);

  ik::launch(y.shape(), [&](ik::Index i) { y[i] = ik::exp(x[i]) - 1.4F; });

  uint32_t hash = 0x811c9dc5;
  for (const float value : y.to_vector()) hash = (hash ^ std::bit_cast<uint32_t>(value)) * 0x01000193;
  return hash;
}

}  // namespace

int main() {
  const std::vector<size_t> ranks{1, 2, 3, 4, 8, 16, 64};
  std::printf("ik::launch(y.shape(), [&](ik::Index i) { y[i] = ik::exp(x[i]) - 1.4f; });\n");
  std::printf("A hash of the bits of its %d results:\n%-10s", 1 << log_size, "rank");
  for (const size_t rank : ranks) std::printf(" %8zu", rank);

  const uint32_t expected = run(shape_of_rank(1), ik::device("reference"));
  bool same = true;
  for (const ik::Device& device : ik::devices()) {
    std::printf("\n%-10s", device.id().c_str());
    for (const size_t rank : ranks) {
      const uint32_t hash = run(shape_of_rank(rank), device);
      std::printf(" %08" PRIx32, hash);
      same = same && (hash == expected || !device.info().exact);
    }
  }
  std::printf("\n%s\n", same ? "The same bits at every rank, on every exact device." : "The results DIFFER.");
  return same ? 0 : 1;
}

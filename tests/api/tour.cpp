// Each part of the library once, on small odd shapes. It is all of kernels/ that the quick check can afford under ASan.
#include "tests/support.hpp"

namespace tour_tests {

using Floats = std::vector<float>;

TEST_CASE("a tour of the algorithms") {
  const ik::UseDevice use(ik::device("cpu"));
  const auto a = ik::array<float>({3, 1, 2, 0, 5, 4}, {2, 3});
  CHECK(ik::sum(a, 0).to_vector() == Floats{3, 6, 6});
  CHECK(ik::var(a, 1, ik::ddof(1)).to_vector() == Floats{1, 7});
  CHECK(ik::argmax(a).item() == 4);
  CHECK(ik::cumsum(a, 1).to_vector() == Floats{3, 4, 6, 0, 5, 9});
  CHECK(ik::sort(a, 1).to_vector() == Floats{1, 2, 3, 0, 4, 5});
  CHECK(ik::take(a, ik::array<int32_t>({2}), 1).to_vector() == Floats{2, 4});
  CHECK(ik::matmul(a, a.transpose()).to_vector() == Floats{14, 13, 13, 41});
  CHECK(ik::matmul(ik::ones<float>(1025), ik::ones<float>(1025)).item() == 1025);
}

TEST_CASE("a tour of the networks and gradients") {
  const ik::UseDevice use(ik::device("reference"));
  const auto image = ik::ones<float>({1, 1, 3, 3});
  const auto total = [&](const auto& filters) { return ik::sum(ik::nn::conv2d(image, filters)); };
  CHECK(ik::grad(total, ik::ones<float>({1, 1, 2, 2})).to_vector() == Floats{4, 4, 4, 4});
  const auto product = [](const auto& x) { return ik::prod(ik::nn::relu(x)); };
  CHECK(ik::grad(product, ik::array<float>({2, 3, 5})).to_vector() == Floats{15, 10, 6});
}

}  // namespace tour_tests

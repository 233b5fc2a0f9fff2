// Five kernels with work-groups, each written once. This runs them on every device, or on those named as arguments,
// and fails unless each is near the host's answer and has the bits of `reference`.
#include <bit>
#include <cmath>
#include <iostream>

#include "examples/groups/histogram.hpp"
#include "examples/groups/matmul.hpp"
#include "examples/groups/nbody.hpp"
#include "examples/groups/softmax.hpp"
#include "examples/groups/transpose.hpp"

namespace ik = isokern;

namespace {

/// A kernel's result on the device, and the right answer from the host.
struct Outcome {
  std::vector<float> got;
  std::vector<double> expected = std::vector<double>(got.size());
};

ik::Array<float> noise(const ik::Shape& shape, uint64_t seed) { return ik::random::uniform<float>(shape, seed); }

// In the functions below, no extent is a multiple of a tile's side.

Outcome transpose() {
  const auto in = noise({70, 45}, 1);
  const auto out = ik::empty<float>({45, 70});
  example::transpose(in, out);
  const std::vector<float> expected = in.transpose().to_vector();
  return {out.to_vector(), {expected.begin(), expected.end()}};
}

Outcome matmul() {
  const auto a = noise({19, 37}, 2);
  const auto b = noise({37, 21}, 3);
  const auto c = ik::empty<float>({19, 21});
  example::matmul(a, b, c);
  Outcome outcome{c.to_vector()};
  const std::vector<float> left = a.to_vector();
  const std::vector<float> right = b.to_vector();
  for (size_t k = 0; k < outcome.got.size(); ++k) {
    for (size_t j = 0; j < 37; ++j) outcome.expected[k] += double{left[k / 21 * 37 + j]} * right[j * 21 + k % 21];
  }
  return outcome;
}

Outcome softmax() {
  constexpr size_t columns = 700;
  const auto in = ik::random::normal<float>({3, columns}, 4);
  const auto out = ik::empty_like(in);
  example::softmax(in, out);
  Outcome outcome{out.to_vector()};
  const std::vector<float> values = in.to_vector();
  std::array<double, 3> sums{};
  for (size_t k = 0; k < values.size(); ++k) sums[k / columns] += std::exp(double{values[k]});
  for (size_t k = 0; k < values.size(); ++k) outcome.expected[k] = std::exp(double{values[k]}) / sums[k / columns];
  return outcome;
}

Outcome histogram() {
  std::vector<uint8_t> values(5000);
  for (size_t k = 0; k < values.size(); ++k) values[k] = static_cast<uint8_t>(k * k / 7);
  const auto bins = ik::zeros<uint32_t>(256);
  example::histogram(ik::array(values), bins);
  const std::vector<uint32_t> counts = bins.to_vector();
  Outcome outcome{{counts.begin(), counts.end()}};
  for (const uint8_t value : values) ++outcome.expected[value];
  return outcome;
}

Outcome nbody() {
  constexpr size_t count = 270;
  constexpr float softening = 0.01F;
  const auto bodies = noise({count, 4}, 5);
  const auto acceleration = ik::empty<float>({count, 3});
  example::nbody(bodies, acceleration, softening);
  Outcome outcome{acceleration.to_vector()};
  const std::vector<float> all = bodies.to_vector();
  for (size_t pair = 0; pair < count * count; ++pair) {
    const float* const own = &all[pair / count * 4];
    const float* const other = &all[pair % count * 4];
    const double squared = softening + std::pow(std::hypot(other[0] - own[0], other[1] - own[1], other[2] - own[2]), 2);
    for (size_t d = 0; d < 3; ++d)
      outcome.expected[pair / count * 3 + d] += other[3] * (other[d] - own[d]) / std::pow(squared, 1.5);
  }
  return outcome;
}

bool is_near(const Outcome& outcome) {
  const double largest = std::abs(std::ranges::max(outcome.expected, {}, [](double x) { return std::abs(x); }));
  return std::ranges::equal(outcome.got, outcome.expected,
                            [&](double a, double b) { return std::abs(a - b) <= 1e-5 * largest; });
}

Outcome run_on(const ik::Device& device, Outcome (*kernel)()) {
  const ik::UseDevice use(device);
  return kernel();
}

}  // namespace

int main(int count, char** arguments) {
  std::vector<ik::Device> devices = count > 1 ? std::vector<ik::Device>() : ik::devices();
  for (int k = 1; k < count; ++k) devices.push_back(ik::device(arguments[k]));

  bool all_right = true;
  for (const auto& [name, kernel] : {std::pair("transpose", &transpose),
                                     {"matmul", matmul},
                                     {"softmax", softmax},
                                     {"histogram", histogram},
                                     {"nbody", nbody}}) {
    const Outcome reference = run_on(ik::device("reference"), kernel);
    for (const ik::Device& device : devices) {
      const Outcome outcome = run_on(device, kernel);
      const auto bits = [](float x) { return std::bit_cast<uint32_t>(x); };
      const bool same = std::ranges::equal(outcome.got, reference.got, {}, bits, bits);
      const bool right = is_near(outcome) && (same || !device.info().exact);
      std::cout << name << " on " << device.id()
                << (!right ? ": WRONG\n"
                    : same ? ": right, same bits\n"
                           : ": right\n");
      all_right = all_right && right;
    }
  }
  return all_right ? 0 : 1;
}

// Cases for arrays of structs: their fields in kernels, and copies of elements of any size.
#include "conformance/cases/cases.hpp"

namespace isokern::conformance {
namespace {

/// A struct of 28 bytes, so that the stride of its complex field is not a whole number of complex elements.
struct Particle {
  float mass;
  std::complex<float> phase;
  std::array<float, 3> position;
  half charge;
  int8_t kind;
  bool alive;
};

constexpr int64_t struct_count = 21;

Particle particle(int64_t k) {
  const auto x = static_cast<float>(k);
  return {x, {x + 100, x + 200}, {x + 300, x + 400, x + 500}, -x, static_cast<int8_t>(k), k % 2 == 0};
}

/// Compares the structs byte by byte, which is valid since Particle has no padding.
void expect_particles(Probe& probe, const std::string& label, const Array<Particle>& got,
                      const std::vector<Particle>& expected) {
  const std::vector<Particle> values = got.to_vector();
  for (size_t k = 0; k < expected.size(); ++k) {
    using Bytes = std::array<char, sizeof(Particle)>;
    probe.require(std::bit_cast<Bytes>(values.at(k)) == std::bit_cast<Bytes>(expected[k]),
                  label + ": struct " + std::to_string(k) + " differs");
  }
}

void fields(Probe& probe) {
  std::vector<Particle> expected = tabulate(struct_count, particle);
  const Array<Particle> all = array(expected, {3, 7});
  const Array<float> position = all.field(&Particle::position);
  probe.launch(all.shape(), [&](const Index& i) {
    all.field(&Particle::phase)[i] *= all.field(&Particle::mass)[i];
    position(i[0], i[1], 1) = all.field(&Particle::charge)[i];
    all.field(&Particle::alive)[i] = all.field(&Particle::kind)[i] > 9;
  });
  for (Particle& one : expected) {
    one.phase *= one.mass;
    one.position[1] = one.charge;
    one.alive = one.kind > 9;
  }
  expect_particles(probe, "after a kernel", all, expected);
}

void struct_copies(Probe& probe) {
  std::vector<Particle> expected = tabulate(struct_count, particle);
  const Array<Particle> all = array(expected);
  expect_particles(probe, "a reversed copy", all.flip(0).copy(), {expected.rbegin(), expected.rend()});
  probe.expect<std::complex<float>>("a copy of a field", all.field(&Particle::phase).slice(0, 1, 4, 2).copy(),
                                    {{101, 201}, {103, 203}});

  all.slice(0, 0, struct_count, 2).fill(particle(77));
  all.field(&Particle::phase).slice(0, 0, 3).fill({-1, -2});
  for (size_t k = 0; k < expected.size(); k += 2) expected[k] = particle(77);
  for (size_t k = 0; k < 3; ++k) expected[k].phase = {-1, -2};
  expect_particles(probe, "after filling", all, expected);
}

}  // namespace

void add_structs(Cases& cases) {
  add_both_variants(cases, {"structs/fields", fields});
  cases.push_back({"structs/copies", struct_copies});
}

}  // namespace isokern::conformance

// Cases for structs, Vecs and Mats: as fields and as values in kernels, and copies of elements of any size.
#include <isokern/values/linalg.hpp>
#include <isokern/values/soa.hpp>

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

/// Members of one struct share an address, and neighbours are loaded and stored together. Some go unused.
void neighbours(Probe& probe) {
  struct Body {
    float x, y, z;
    int32_t kind;
    int16_t low, high;
    uint32_t unused;
    int64_t hits;
  };
  constexpr int64_t count = 4500;
  const std::vector<Body> bodies = tabulate(count, [](int64_t k) {
    const auto x = static_cast<float>(k);
    return Body{x, x + 0.5F, -x, static_cast<int32_t>(k * 5 % count), static_cast<int16_t>(k), -1, 7, k};
  });
  const Array<Body> from = array(bodies);
  const Array<Body> to = array(bodies);
  probe.launch(count, [&](const Index& i) {
    const Int other = from.field(&Body::kind)[i];
    to.field(&Body::x)[i] = from.field(&Body::x)[other] + from.field(&Body::z)[other];
    to.field(&Body::y)[i] += select(other > 9, from.field(&Body::y)[other - 10], to.field(&Body::z)[i]);
    to.field(&Body::z)[i] = to.field(&Body::y)[i];
    to.field(&Body::kind)[i] = from.field(&Body::low)[i] * from.field(&Body::high)[i];
    to.field(&Body::hits)[i] += 1;
  });
  const auto expect = [&]<class T>(const char* label, T Body::*member, const auto& value) {
    probe.expect(label, to.field(member), tabulate(count, [&](int64_t k) { return static_cast<T>(value(k)); }));
  };
  const auto sum = [](int64_t k) { return k * 5 % count > 9 ? static_cast<double>(k + k * 5 % count - 9) : 0.5; };
  expect("x", &Body::x, [](int64_t) { return 0; });
  expect("y", &Body::y, sum);
  expect("z", &Body::z, sum);
  expect("kind", &Body::kind, [](int64_t k) { return -k; });
  expect("unused", &Body::unused, [](int64_t) { return 7; });
  expect("hits", &Body::hits, [](int64_t k) { return k + 1; });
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

/// Whole structs go through a select, a table, a shuffle and shared memory, from an array for each member.
void struct_values(Probe& probe) {
  const StructOfArrays<Particle> from = to_soa(array(tabulate(struct_count, particle)));
  const Array<Particle> to = empty<Particle>(struct_count);
  probe.launch_groups(3, 7, [&](const Group& g) {
    const Shared<Particle> shared = g.shared<Particle>(7);
    const Int k = g.global();
    shared[g.local()] =
        select(from[k].field(&Particle::alive), from[k], table({particle(50), particle(51)})[k / 2 % 2]);
    g.barrier();
    Val<Particle> value = g.shuffle(shared[6 - g.local()], 6 - g.local());
    value.field(&Particle::position)[k % 3] += 1;
    to[k] = value;
  });
  expect_particles(probe, "after a kernel", to, tabulate(struct_count, [](int64_t k) {
                     Particle one = particle(k % 2 == 0 ? k : 50 + k / 2 % 2);
                     one.position[static_cast<size_t>(k % 3)] += 1;
                     return one;
                   }));
}

/// The host computes the same functions of Vecs and Mats.
template <class T>
void linear_algebra(Probe& probe) {
  using M = Mat<T, 3, 3>;
  const auto function = [](const auto& m) {
    const auto turned = rotate(quaternion(m[0], m(1, 1)), cross(m[1], m[2]));
    return inverse(m) * det(m) + outer(eigvalsh(m), turned) - matmul(transpose(m), exp(m));
  };
  const std::vector<M> matrices = tabulate(70, [](int64_t k) {
    M m;
    for (int e = 0; e < 9; ++e) m(e / 3, e % 3) = static_cast<T>((k + e) * (k + e * e + 3) % 23 - 11) / 7;
    return m;
  });
  const Array<M> all = array(matrices);
  probe.launch(all.shape(), [&](const Index& i) { all[i] = function(all[i]); });
  std::vector<T> expected;
  for (const M& m : matrices) {
    const M result = function(m);
    for (int e = 0; e < 9; ++e) expected.push_back(result(e / 3, e % 3));
  }
  probe.expect("the matrices", all.components(), expected);
}

}  // namespace

void add_structs(Cases& cases) {
  add_both_variants(cases, {"structs/fields", fields});
  cases.push_back({"structs/neighbours", neighbours});
  cases.push_back({"structs/copies", struct_copies});
  add_both_variants(cases, {"structs/values", struct_values});
  add_both_variants(cases, {"structs/matrices/f32", linear_algebra<float>, needs_for<float>});
  cases.push_back({"structs/matrices/f64", linear_algebra<double>, needs_for<double>});
}

}  // namespace isokern::conformance

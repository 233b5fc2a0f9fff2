// A user's structs and enums as values of a kernel.
#include "tests/support.hpp"

namespace struct_values_tests {
namespace {

using V3 = ik::Vec<float, 3>;

enum class Kind : uint8_t { gas, wall, inlet = 200 };
enum Colour : int8_t { red, green };

struct Tag {
  bool operator==(const Tag&) const = default;
};
struct Named : Tag {
  int16_t id = 7;
  bool operator==(const Named&) const = default;
};

struct Particle : Named {
  V3 x;
  Kind kind;
  bool is_live;
  std::complex<float> wave;
  int cells[2][2];
  ik::Mat<float, 1, 2> spin;
  Colour colour;
  ik::half charge;
  bool operator==(const Particle&) const = default;
};

/// Its members cannot be listed, since it has a constructor.
class Closed {
 public:
  Closed() = default;
  Closed(int8_t a, float b, int64_t c) : small(a), middle(b), large(c), secret_(a * 2) {}
  bool operator==(const Closed&) const = default;

  int8_t small = 0;
  bool flag = false;
  int16_t spare = 0;
  float middle = 0;
  int64_t large = 0;
  std::complex<float> wave;
  int rest = 0;

 private:
  int secret_ = 0;
};

struct Mixed {
  char first;
  union {
    int16_t narrow;
    int64_t wide;
  };
  const int* pointer;
  Closed closed;
};

struct Bits {
  unsigned low : 3;
  unsigned high : 20;
  float value;
};

Particle particle(int k) {
  const auto f = static_cast<float>(k);
  return {{{}, static_cast<int16_t>(k)},
          {f, 2 * f, 3},
          k % 2 == 0 ? Kind::gas : Kind::inlet,
          k % 3 == 0,
          {f, -1},
          {{k, 1}, {2, -k}},
          {f, 5},
          k % 2 == 0 ? red : green,
          ik::half(f)};
}

std::vector<Particle> particles(std::initializer_list<int> numbers) {
  std::vector<Particle> all;
  for (const int k : numbers) all.push_back(particle(k));
  return all;
}

/// Takes an Array or a StructOfArrays.
void move_particles(const auto& from, const auto& to) {
  ik::launch(from.shape(), [&](const ik::Index& i) {
    ik::Val<Particle> p = ik::select(from[i].field(&Particle::kind) == Kind::inlet, from[i], from[3 - i]);
    ik::if_(p.field(&Particle::colour) != red, [&] { p.field(&Particle::cells)[1][i % 2] += 100; });
    p.field(&Named::id) = ik::cast<int16_t>(p.field(&Particle::kind));
    to[i] = p;
    to[i].field(&Particle::x) *= 2;
  });
}

std::vector<Particle> moved_particles() {
  std::vector<Particle> expected = particles({3, 1, 1, 3});
  for (size_t k = 0; k < 4; ++k) expected[k].cells[1][k % 2] += 100, expected[k].id = 200, expected[k].x *= 2;
  return expected;
}

}  // namespace

TEST_CASE("a struct is loaded, changed, selected and stored, in either layout") {
  ON_EVERY_DEVICE();
  const auto from = ik::array(particles({0, 1, 2, 3}));
  const auto to = ik::empty_like(from);
  move_particles(from, to);
  CHECK(to.to_vector() == moved_particles());

  const ik::StructOfArrays<Particle> planes = ik::to_soa(ik::zeros<Particle>(4));
  move_particles(ik::to_soa(from), planes);
  CHECK(ik::to_aos(planes).to_vector() == moved_particles());
  CHECK(planes.field(&Particle::kind).to_vector() == std::vector(4, Kind::inlet));
  CHECK(planes.field(&Particle::x).component(1).strides() == std::vector<int64_t>{1});
  CHECK(planes.field(&Particle::x).component(1).to_vector() == std::vector<float>{12, 4, 4, 12});
  CHECK_FAILS(ik::ShapeError, (void)planes.field(&Particle::x).component(3), "index 3");
  CHECK_FAILS(ik::ShapeError, (void)planes.field(&Particle::x).component(-1), "index -1");
  CHECK(ik::to_soa(from.reshape({2, 2}).transpose()).to_vector() == particles({0, 2, 1, 3}));
  CHECK(ik::to_soa(ik::empty<Particle>(0)).to_vector().empty());
}

TEST_CASE("a new struct has its defaults, and a host's struct is an operand") {
  ON_EVERY_DEVICE();
  const auto out = ik::empty<Particle>(3);
  const auto kinds = ik::empty<Kind>(3);
  for (const int k : {4, 5}) {
    ik::launch(3, [&](const ik::Index& i) {
      out[i] = ik::cond(
          i == 0, [] { return ik::Val<Particle>(); },
          [&] {
            return ik::table(particles({0, k, 9}))[i];
          });
      kinds[i] = ik::select(i == 2, Kind::inlet, ik::cast<Kind>(i));
    });
    CHECK(out.to_vector() == std::vector{Particle{}, particle(k), particle(9)});
    CHECK(kinds.to_vector() == std::vector{Kind::gas, Kind::wall, Kind::inlet});
  }
}

TEST_CASE("members that are not used are neither read nor raced on") {
  ON_EVERY_DEVICE();
  const auto p = ik::empty<Particle>(5);
  p.field(&Particle::x).fill({1, 2, 3});
  ik::launch(5, [&](const ik::Index& i) {
    ik::Val<Particle> other = p[(i + 1) % 5];
    for (const auto& k : ik::range(i)) other = p[k];
    p[i].field (&Particle::spin)(0, 1) = ik::sum(other.field(&Particle::x));
  });
  CHECK(p.field(&Particle::spin).components().at(2, 1).to_vector() == std::vector<float>(5, 6));
}

TEST_CASE("classes, unions and bit-fields keep all their bytes") {
  ON_EVERY_DEVICE();
  const int target = 0;
  Mixed mixed{'m', {}, &target, {-3, 1.5F, INT64_MIN + 5}};
  mixed.wide = 0x123456789abcdef;
  const auto a = ik::full(2, mixed);
  const auto b = ik::full(2, Bits{5, 99999, 2});
  ik::launch(2, [&](const ik::Index& i) {
    ik::Val<Mixed> m = a[i];
    auto& closed = m.field(&Mixed::closed);
    closed.field(&Closed::flag) = closed.field(&Closed::small) < 0;
    closed.field(&Closed::spare) = closed.field(&Closed::small);
    closed.field(&Closed::large) -= 2;
    closed.field(&Closed::wave) += ik::make_complex(1, closed.field(&Closed::middle));
    a[i] = m;
    a[i].field(&Mixed::closed).field(&Closed::middle) *= 4;
    ik::Val<Bits> bits = b[i];
    bits.field(&Bits::value) += 1;
    b[i] = bits;
  });
  Closed expected(-3, 6, INT64_MIN + 3);
  expected.flag = true, expected.spare = -3, expected.wave = {1, 1.5F};
  const Mixed got = ik::to_soa(a).to_vector()[1];
  CHECK((got.first == 'm' && got.wide == mixed.wide && got.pointer == &target && got.closed == expected));
  const Bits bits = b.to_vector()[1];
  CHECK((bits.low == 5 && bits.high == 99999 && bits.value == 3));
  const auto planes = ik::to_soa(a).field(&Mixed::closed);
  CHECK(planes.field(&Closed::middle).to_vector() == std::vector<float>{6, 6});
  CHECK_FAILS(ik::ShapeError, (void)planes.field(&Closed::spare), "no array of its own");
  CHECK_FAILS(ik::ShapeError, (void)planes.field(&Closed::large), "no array of its own");
}

TEST_CASE("a member that can be made from anything keeps its bytes") {
  ON_EVERY_DEVICE();
  struct Optional {
    std::optional<float> first;
    float middle;
    std::optional<int> last;
    bool operator==(const Optional&) const = default;
  };
  const std::vector<Optional> values{{2, 42, {}}, {{}, 43, 0}};
  const auto a = ik::array(values);
  const auto b = ik::empty_like(a);
  ik::launch(2, [&](const ik::Index& i) { b[i] = a[i]; });
  CHECK(b.to_vector() == values);
  CHECK(ik::to_soa(a).to_vector() == values);
}

TEST_CASE("a struct is made from its members") {
  ON_EVERY_DEVICE();
  struct Inner {
    int16_t low, high;
    bool operator==(const Inner&) const = default;
  };
  struct Hit {
    float distance;
    V3 normal;
    Inner inner;
    Kind kind;
    int64_t more[2];
    bool operator==(const Hit&) const = default;
  };
  const auto hits = ik::to_soa(ik::empty<Hit>(2));
  ik::launch(2, [&](const ik::Index& i) {
    const ik::Val<Inner> inner{ik::cast<int8_t>(i), 7};
    hits[i] = {0.5, V3{1, 2, 3} * ik::cast<float>(i), inner, Kind::wall, i, 9};
  });
  CHECK(hits.to_vector()[1] == Hit{0.5, {1, 2, 3}, {1, 7}, Kind::wall, {1, 9}});
  static_assert(!std::is_constructible_v<ik::Val<Inner>, ik::Int, int> &&
                !std::is_constructible_v<ik::Val<Hit>, float, V3>);
}

TEST_CASE("structs go through local and shared arrays, and collectives") {
  ON_EVERY_DEVICE();
  const auto from = ik::array(particles({3, 8, 1, 6}));
  const auto out = ik::empty<Particle>({4, 4});
  const auto higher = [](const auto& a, const auto& b) {
    return ik::select(a.field(&Named::id) > b.field(&Named::id), a, b);
  };
  ik::launch_groups(1, 4, [&](const ik::Group& g) {
    const auto shared = g.shared<Particle>(4);
    const auto own = ik::local<Particle>(2);
    shared[g.local()] = from[g.local()];
    g.barrier();
    own[g.local() % 2] = shared[3 - g.local()];
    out(0, g.local()) = own[g.local() % 2];
    out(1, g.local()) = g.shuffle(from[g.local()], g.local() + 1);
    out(2, g.local()) = g.tile(2).reduce(from[g.local()], higher);
    out(3, g.local()) = g.scan(from[g.local()], higher);
  });
  CHECK(out.to_vector() == particles({6, 1, 8, 3, 8, 1, 6, 3, 8, 8, 6, 6, 3, 8, 8, 8}));
  CHECK(ik::reduce(from, particle(0), higher).item() == particle(8));
  CHECK(ik::scan(from.flip(0), particle(7), higher).to_vector() == particles({7, 7, 8, 8}));
  CHECK(ik::launch_reduce(
            2, [&](const ik::Index& i) { return from[2 * i]; }, higher)
            .item() == particle(3));
}

TEST_CASE("take, concatenate and assign move structs") {
  ON_EVERY_DEVICE();
  const auto a = ik::array(particles({0, 1, 2, 3, 4, 5}), {2, 3});
  CHECK(ik::take(a, ik::array<int>({-1, 0}), 1).to_vector() == particles({2, 0, 5, 3}));
  CHECK(ik::take(a.transpose(), ik::array<int>({1, 4})).to_vector() == particles({3, 2}));
  CHECK(ik::concatenate({a.flip(0), a.slice(1, 1, 2)}, -1).to_vector() == particles({3, 4, 5, 1, 0, 1, 2, 4}));
  CHECK(test::has(test::message_of<ik::KernelError>([&] { (void)ik::take(a, ik::array<int>({6})).to_vector(); }),
                  "index 6 is out of range"));
  a.assign(a.at(0, 1).flip(0));
  a.at(1, 1).assign(particle(9));
  CHECK(a.to_vector() == particles({5, 9, 3, 5, 9, 3}));
}

TEST_CASE("a struct follows the rules of a Val") {
  ON_EVERY_DEVICE();
  const auto a = ik::array(particles({1, 2}));
  const auto count = ik::zeros<int>(1);
  const auto failure = [&](const auto& body) {
    return test::message_of<ik::KernelError>([&] { ik::launch(2, body); });
  };
  CHECK(test::has(failure([&](const ik::Index& i) { a[i] = a[i + 1]; }), "out of range"));
  CHECK(test::has(failure([&](const ik::Index& i) { a[0] = a[i]; }), "race"));
  CHECK(test::has(failure([&](const ik::Index& i) { a.broadcast_to({2, 2})[i] = a[i]; }), "read-only"));
  CHECK(test::has(failure([&](const ik::Index& i) { a[i] = ik::select(i > 0, a[ik::atomic_add(count[0], 0)], a[i]); }),
                  "an atomic operation"));
  CHECK(test::has(failure([&](const ik::Index& i) {
                    std::optional<ik::Val<Particle>> kept;
                    ik::if_(i > 0, [&] { kept.emplace(a[i]); });
                    if (kept) a[i] = *kept;
                  }),
                  "outside the branch"));
  CHECK_THROWS_AS(a[0], ik::KernelError);

  const auto advance = ik::kernel([](ik::Index i, ik::Array<Particle> p) { p[i].field(&Particle::x) += 1; });
  const auto other = ik::array(particles({5, 6}));
  for (const auto& each : {a, other, a, other, other}) advance(2, each);
  CHECK((a.to_vector()[1].x[0] == 4 && other.to_vector()[1].x[0] == 9));
}

}  // namespace struct_values_tests

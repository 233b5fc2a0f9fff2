#include "tests/support.hpp"

namespace structs_tests {

namespace {

struct Point {
  double x;
  int32_t cell[2][3];
};

struct Body : Point {
  double mass;
  std::complex<double> wave;
  Point target;
};

#pragma pack(push, 1)
struct Packed {
  int8_t tag;
  float value;
};
#pragma pack(pop)

}  // namespace

TEST_CASE("fields reach inherited, nested and array members") {
  ON_EVERY_DEVICE();
  const auto bodies = ik::zeros<Body>({2, 3});
  const auto cells = bodies.transpose().field(&Body::target).field(&Point::cell);
  CHECK(cells.shape() == ik::Shape{3, 2, 2, 3});
  CHECK(bodies.field(&Body::mass).strides() == std::vector<int64_t>{33, 11});
  ik::launch(cells.shape(), [&](const ik::Index& i) { cells[i] = ik::cast<int32_t>(i); });
  bodies.field(&Body::x).fill(2.5);
  bodies.field(&Body::wave).at(0, 1).fill({3, 4});

  const Body last = bodies.to(ik::device("reference")).at(0, 1).at(0, 2).item();
  CHECK(last.target.cell[1][2] == 35);
  CHECK((last.x == 2.5 && last.mass == 0 && last.target.x == 0));
  CHECK(bodies.field(&Body::wave).flip(0).reshape(6).to_vector()[2] == std::complex<double>(3, 4));
  CHECK(ik::empty<Body>({0, 3}).field(&Body::mass).to_vector().empty());
}

TEST_CASE("a field of the application's own structs") {
  std::vector<Body> bodies(4);
  const auto waves = ik::wrap(bodies.data(), 4, ik::device("cpu")).field(&Body::wave);
  ik::launch(4, [&](const ik::Index& i) { waves[i] = ik::make_complex(1, ik::cast<double>(i)); });
  CHECK(bodies[3].wave == std::complex<double>(1, 3));
  CHECK_FAILS(ik::ShapeError, static_cast<void>(waves.strides()), "no whole number of elements");

  const auto frozen = ik::wrap(std::as_const(bodies).data(), 4, ik::device("cpu"));
  CHECK_FAILS(ik::KernelError, frozen.field(&Body::wave).fill(0), "read-only");
}

TEST_CASE("a packed struct can be moved, but its misaligned member cannot be a field") {
  ON_EVERY_DEVICE();
  const auto packed = ik::full<Packed>(3, {7, 1.5F});
  CHECK(float{packed.flip(0).copy().to_vector()[2].value} == 1.5F);
  CHECK(packed.field(&Packed::tag).to_vector() == std::vector<int8_t>{7, 7, 7});
  CHECK_FAILS(ik::ShapeError, static_cast<void>(packed.field(&Packed::value)), "alignment of 4", "do not pack");
}

}  // namespace structs_tests

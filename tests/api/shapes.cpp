#include <ranges>

#include "tests/support.hpp"

namespace shapes_tests {

TEST_CASE("a shape takes any integer types") {
  const std::vector<int> values(3);
  const ik::Shape shape{values.size(), uint8_t{4}, 5L};
  CHECK(shape.rank() == 3);
  CHECK(shape.size() == 60);
  CHECK(std::ranges::size(shape) == 3);
  CHECK(shape[1] == 4);
  CHECK(shape[-1] == 5);
  CHECK(shape == ik::Shape(std::vector<int64_t>{3, 4, 5}));
  CHECK(shape == ik::Shape(std::vector<size_t>{3, 4, 5}));
  CHECK(shape != ik::Shape{3, 20});
  CHECK(ik::to_string(shape) == "(3, 4, 5)");
}

TEST_CASE("rank 0 has one element, and a zero extent none") {
  CHECK(ik::Shape{}.rank() == 0);
  CHECK(ik::Shape{}.size() == 1);
  CHECK(ik::Shape{0}.rank() == 1);
  CHECK(ik::Shape{3, 0, 2}.size() == 0);
}

TEST_CASE("shapes are accepted up to their limits and refused past them") {
  CHECK(ik::Shape(std::vector<int64_t>(64, 1)).rank() == 64);
  CHECK(ik::Shape{INT64_MAX}.size() == INT64_MAX);
  CHECK_FAILS(ik::ShapeError, ik::Shape(std::vector<int64_t>(65, 1)), "0 to 64", "65");
  CHECK_FAILS(ik::ShapeError, ik::Shape(2, 2, 5, 5581, 8681, 49477, 384773), "too large", "384773");
  CHECK_FAILS(ik::ShapeError, ik::Shape(1L << 32, 1L << 31), "too large");
  CHECK_FAILS(ik::ShapeError, ik::Shape(0, 1L << 62, 1L << 62), "too large");
  CHECK_FAILS(ik::ShapeError, ik::Shape(3, -1), "(3, -1)");
  CHECK_FAILS(ik::ShapeError, (void)ik::empty<float>(4).reshape({-1, 3}), "(-1, 3)", "cannot infer");
  CHECK_FAILS(ik::ShapeError, ik::Shape{UINT64_MAX}, "from 0 to");
  CHECK_FAILS(ik::ShapeError, ik::Shape(3, 4)[2], "-2 to 1", "got 2");
  CHECK_FAILS(ik::ShapeError, ik::Shape{}[0], "no axes");
}

}  // namespace shapes_tests

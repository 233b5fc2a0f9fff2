#include "tests/support.hpp"

namespace arrays_tests {

using Ints = std::vector<int32_t>;

static_assert(std::is_assignable_v<ik::Array<float>&, ik::Array<float>>);
static_assert(!std::is_assignable_v<ik::Array<float>, ik::Array<float>>, "`u.at(0, 0) = v` would do nothing");

TEST_CASE("makers") {
  ON_EVERY_DEVICE();
  CHECK(ik::zeros<float>({2, 2}).to_vector() == std::vector<float>(4, 0));
  CHECK(ik::ones<double>(3).to_vector() == std::vector<double>(3, 1));
  CHECK(ik::full<int8_t>(5, -3).to_vector() == std::vector<int8_t>(5, -3));
  CHECK(ik::ones<bool>(2).to_vector() == std::vector<bool>{true, true});
  CHECK(ik::full({}, 2.5F).item() == 2.5F);
  CHECK(ik::array(std::vector<bool>{true, false}).flip(0).to_vector() == std::vector<bool>{false, true});

  CHECK(ik::arange<int32_t>(-2, 2).to_vector() == Ints{-2, -1, 0, 1});
  CHECK(ik::arange<uint8_t>(254, 256).to_vector() == std::vector<uint8_t>{254, 255});
  CHECK(ik::arange<float>(0.5, 3).to_vector() == std::vector<float>{0.5, 1.5, 2.5});
  CHECK(ik::arange<int32_t>(5, 2).shape() == ik::Shape{0});
  CHECK(ik::arange<int32_t>(3).to_vector() == Ints{0, 1, 2});
  CHECK(ik::arange<float>(1.5, device).to_vector() == std::vector<float>{0, 1});
  CHECK_FAILS(ik::ShapeError, ik::arange<int8_t>(200), "from 0 below 200");

  const auto like = ik::empty_like(ik::empty<int16_t>({2, 3}, device).transpose());
  CHECK(like.shape() == ik::Shape{3, 2});
  CHECK(like.strides() == std::vector<int64_t>{2, 1});
  CHECK(like.device() == device);
}

TEST_CASE("a maker takes the shape, type and device of an array or an expression") {
  ON_EVERY_DEVICE();
  const ik::Device other = ik::device(device.id() == "cpu" ? "reference" : "cpu");
  const auto check = [&](const auto& model) {
    const int64_t launches = other.stats().launches;
    CHECK(ik::empty_like(model).shape() == ik::Shape{3, 2});
    CHECK(other.stats().launches == launches);
    CHECK(ik::zeros_like(model).to_vector() == Ints(6, 0));
    CHECK(ik::ones_like(model).to_vector() == Ints(6, 1));
    for (const auto& made : {ik::empty_like(model), ik::zeros_like(model), ik::ones_like(model)}) {
      CHECK(made.device() == other);
    }
    CHECK(ik::empty_like(model, device).device() == device);
    CHECK(ik::zeros_like(model, device).device() == device);
    CHECK(ik::ones_like(model, device).device() == device);
  };
  const auto a = ik::full<int32_t>({2, 3}, 7, other).transpose();
  check(a);
  check(a + 1);
  CHECK_FAILS(ik::Error, ik::zeros_like(ik::Array<float>()), "refers to nothing");
}

TEST_CASE("a handle shares, and copy() and to() do not") {
  ON_EVERY_DEVICE();
  const auto a = ik::arange<int32_t>(0, 6).reshape({2, 3});
  const auto alias = a.to(device);
  const auto copy = a.transpose().copy();
  const auto moved = a.flip(1).to(ik::device(device.id() == "cpu" ? "reference" : "cpu"));
  a.at(0, -1).fill(9);
  CHECK(alias.to_vector() == Ints{0, 1, 2, 9, 9, 9});
  CHECK(copy.to_vector() == Ints{0, 3, 1, 4, 2, 5});
  CHECK(moved.to(device).to_vector() == Ints{2, 1, 0, 5, 4, 3});
}

TEST_CASE("a view keeps its memory alive") {
  ON_EVERY_DEVICE();
  const auto tail = ik::arange<int32_t>(0, 100).slice(0, -2, 100);
  const auto other = ik::zeros<int32_t>(100);
  CHECK(tail.to_vector() == Ints{98, 99});
}

TEST_CASE("a sparse view is read without its gaps") {
  ON_EVERY_DEVICE();
  CHECK(ik::arange<int32_t>(0, 1 << 20).slice(0, -1, 0, -400000).to_vector() == Ints{1048575, 648575, 248575});
}

TEST_CASE("empty arrays hold no memory, and launches over them run nothing") {
  ON_EVERY_DEVICE();
  const auto flag = ik::zeros<int32_t>({});
  const ik::DeviceStats before = device.stats();
  for (const ik::Shape& shape : {ik::Shape{0}, ik::Shape{3, 0, 2}}) {
    const auto nothing = ik::zeros<float>(shape);
    ik::launch(shape, [&](const ik::Index&) { flag() = 1; });
    CHECK(nothing.flip(0).transpose().reshape({0, 7}).copy().to_vector().empty());
    CHECK(nothing.data() == nullptr);
  }
  CHECK(flag.item() == 0);
  CHECK(device.stats().launches == before.launches);
  CHECK(device.stats().bytes_allocated == before.bytes_allocated);
}

TEST_CASE("writes that would be lost or repeated are refused") {
  ON_EVERY_DEVICE();
  const auto a = ik::arange<int32_t>(0, 6).reshape({2, 3});
  const auto repeated = a.broadcast_to({2, 2, 3});
  const auto copied = a.transpose().reshape(6);
  CHECK(copied.to_vector() == Ints{0, 3, 1, 4, 2, 5});
  CHECK_FALSE(repeated.at(0, 0).writable());
  CHECK(repeated.copy().writable());
  CHECK_FAILS(ik::KernelError, repeated.fill(1), "read-only", "broadcast");
  CHECK_FAILS(ik::KernelError, ik::launch(6, [&](ik::Index i) { copied[i] += 1; }), "read-only", "reshape");
  CHECK(a.to_vector() == Ints{0, 1, 2, 3, 4, 5});
}

TEST_CASE("the pool reuses freed memory, and trim empties it") {
  ON_EVERY_DEVICE();
  device.trim();
  const ik::DeviceStats before = device.stats();
  const void* first = ik::empty<float>(1000).data();
  CHECK(device.stats().bytes_pooled >= 4000);
  {
    const auto again = ik::empty<int8_t>(3999);
    CHECK(static_cast<const void*>(again.data()) == first);
    CHECK(device.stats().bytes_in_use >= before.bytes_in_use + 3999);
  }
  device.trim();
  CHECK(device.stats().bytes_pooled == 0);
  CHECK(device.stats().bytes_in_use == before.bytes_in_use);
  CHECK(device.stats().bytes_allocated == before.bytes_allocated + 7999);
}

}  // namespace arrays_tests

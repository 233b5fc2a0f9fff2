#include <array>

#include "tests/support.hpp"

TEST_CASE("wrapped host memory is used in place") {
  const ik::Device device = ik::device(GENERATE("reference", "cpu"));
  std::vector<float> values{0, 1, 2, 3, 4, 5};
  const auto columns = ik::wrap(&values[3], {3, 2}, device, {1, -3});
  CHECK(columns.data() == &values[3]);
  CHECK(columns.to_vector() == std::vector<float>{3, 0, 4, 1, 5, 2});
  ik::launch(columns.shape(), [&](const ik::Index& i) { columns[i] = ik::cast<float>(i) * 10; });
  device.synchronize();
  CHECK(values == std::vector<float>{10, 30, 50, 0, 20, 40});
}

TEST_CASE("an array's data can be wrapped again, and the owner lives as long as the views") {
  ON_EVERY_DEVICE();
  auto owner = std::make_shared<ik::Array<int32_t>>(ik::arange<int32_t>(0, 6));
  const ik::Array<int32_t> original = *owner;
  const std::weak_ptr<void> watch = owner;
  {
    const auto column = ik::wrap(original.data(), {3, 2}, device, {}, std::move(owner)).at(1, 1);
    column.fill(-1);
    CHECK_FALSE(watch.expired());
  }
  CHECK(watch.expired());
  CHECK(original.to_vector() == std::vector<int32_t>{0, -1, 2, -1, 4, -1});
}

TEST_CASE("wrapped memory that is const or repeats itself is read-only") {
  const ik::Device device = ik::device("cpu");
  std::array<float, 2> values{1, 2};
  const ik::Array<float> constant = ik::wrap(std::as_const(values).data(), 2, device);
  CHECK(constant.to_vector() == std::vector<float>{1, 2});
  CHECK_FAILS(ik::KernelError, constant.fill(0), "const");
  CHECK_FAILS(ik::KernelError, ik::wrap(values.data(), {2, 2}, device, {0, 1}).fill(0), "stride of 0");
}

TEST_CASE("memory that cannot be wrapped is refused") {
  ON_EVERY_DEVICE();
  std::array<float, 4> host{};
  auto* const odd = reinterpret_cast<float*>(reinterpret_cast<char*>(host.data()) + 1);
  CHECK_FAILS(ik::DeviceError, ik::wrap<float>(nullptr, 4, device), "null");
  CHECK_FAILS(ik::DeviceError, ik::wrap(odd, 2, device), "aligned");
  CHECK_FAILS(ik::ShapeError, ik::wrap(host.data(), {2, 2}, device, {1}), "2 strides", "got 1");
  CHECK_FAILS(ik::ShapeError, ik::wrap(host.data(), 3, device, {INT64_MIN}), "2^63");
  if (device.native().context != nullptr) CHECK_FAILS(ik::DeviceError, ik::wrap(host.data(), 4, device), "ik::array");
  if (device.info().backend == "opencl") {
    const auto small = ik::empty<float>(4);
    CHECK_FAILS(ik::DeviceError, ik::wrap(small.data(), 1 << 20, device), "cl_mem has");
    CHECK_FAILS(ik::DeviceError, (void)small.slice(0, 1, 4).data(), "no addresses");
  }
  test::check_still_works();
}

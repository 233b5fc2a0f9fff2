#include <dlpack/dlpack.h>

#include <array>
#include <isokern/dlpack.hpp>

#include "tests/support.hpp"

namespace dlpack_tests {

namespace {

/// Another library's 2 by 3 floats, which count the calls of their deleter.
template <class Managed = DLManagedTensor>
struct Producer {
  Producer() {
    if constexpr (std::is_same_v<Managed, DLManagedTensorVersioned>) managed.version = {1, 2};
    tensor = {values.data(), {kDLCPU, 0}, 2, {kDLFloat, 32, 1}, shape.data(), nullptr, 0};
    managed.manager_ctx = &deletions;
    managed.deleter = [](Managed* self) { ++*static_cast<int*>(self->manager_ctx); };
  }
  Managed* get() { return &managed; }

  std::array<float, 6> values{0, 1, 2, 3, 4, 5};
  std::array<int64_t, 2> shape{2, 3};
  Managed managed{};
  DLTensor& tensor = managed.dl_tensor;
  int deletions = 0;
};

template <class T>
bool exported_as(DLDataTypeCode code) {
  DLManagedTensor* const tensor = ik::to_dlpack(ik::empty<T>(2, ik::device("cpu")));
  const DLDataType type = tensor->dl_tensor.dtype;
  const bool right = type.code == code && type.bits == 8 * sizeof(T) && type.lanes == 1;
  return ik::from_dlpack<T>(tensor).size() == 2 && right;
}

}  // namespace

TEST_CASE("an exported view comes back in place, and holds its memory until then") {
  ON_EVERY_DEVICE();
  if (device.info().backend == "opencl") {
    CHECK_FAILS(ik::DeviceError, (void)ik::to_dlpack(ik::zeros<float>(4).slice(0, 1, 3)), "to_dlpack", "opencl",
                "to()");
    return;
  }
  const int64_t in_use = device.stats().bytes_in_use;
  {
    auto view = ik::arange<int32_t>(0, 12).reshape({3, 4}).flip(0).slice(1, 1, 4, 2);
    const int32_t* const first = view.data();
    DLManagedTensor* const exported = ik::to_dlpack(view);
    view = {};
    CHECK(device.stats().bytes_in_use > in_use);

    const DLTensor& tensor = exported->dl_tensor;
    CHECK(tensor.data == first);
    CHECK(std::vector(tensor.shape, tensor.shape + tensor.ndim) == std::vector<int64_t>{3, 2});
    CHECK(std::vector(tensor.strides, tensor.strides + tensor.ndim) == std::vector<int64_t>{-4, 2});
    const std::string& backend = device.info().backend;
    CHECK(static_cast<int>(tensor.device.device_type) == (backend == "cuda" ? 2 : backend == "hip" ? 10 : 1));

    const auto back = ik::from_dlpack<int32_t>(exported);
    CHECK(back.device() == device);
    CHECK(back.data() == first);
    ik::launch(back.shape(), [&](const ik::Index& i) { back[i] += 100; });
    CHECK(back.to_vector() == std::vector<int32_t>{109, 111, 105, 107, 101, 103});
  }
  CHECK(device.stats().bytes_in_use == in_use);
  CHECK(ik::from_dlpack<float>(ik::to_dlpack(ik::full<float>({}, 3))).item() == 3);
  CHECK(ik::from_dlpack<float>(ik::to_dlpack_versioned(ik::empty<float>({2, 0}))).shape() == ik::Shape{2, 0});
}

TEST_CASE("each kind of element has its DLPack code") {
  CHECK(exported_as<bool>(kDLBool));
  CHECK(exported_as<int8_t>(kDLInt));
  CHECK(exported_as<uint64_t>(kDLUInt));
  CHECK(exported_as<ik::half>(kDLFloat));
  CHECK(exported_as<ik::bfloat16>(kDLBfloat));
  CHECK(exported_as<std::complex<double>>(kDLComplex));
}

TEST_CASE("an imported tensor is deleted once, after its last view") {
  const ik::Device device = ik::device(GENERATE("reference", "cpu"));
  Producer producer;
  {
    const auto column = ik::from_dlpack<float>(producer.get(), device).at(1, 2);
    CHECK(column.device() == device);
    column.fill(-1);
    DLManagedTensor* const passed_on = ik::to_dlpack(column);
    passed_on->deleter(passed_on);
    CHECK(producer.deletions == 0);
  }
  CHECK(producer.deletions == 1);
  CHECK(producer.values == std::array<float, 6>{0, 1, -1, 3, 4, -1});
}

TEST_CASE("tensors are imported in every form that DLPack allows") {
  Producer producer;
  std::array<int64_t, 2> strides{1, -2};
  const ik::UseDevice use(ik::device("cpu"));
  const auto check = [&](const std::vector<float>& expected) {
    CHECK(ik::from_dlpack<float>(producer.get()).to_vector() == expected);
    CHECK(producer.deletions == (producer.managed.deleter != nullptr ? 1 : 0));
  };
  SECTION("strides and an offset") {
    producer.tensor.strides = strides.data();
    producer.tensor.byte_offset = 16;
    check({4, 2, 0, 5, 3, 1});
  }
  SECTION("rank 0 with no shape") {
    producer.tensor.ndim = 0;
    producer.tensor.shape = nullptr;
    check({0});
  }
  SECTION("empty with no data") {
    producer.shape[1] = 0;
    producer.tensor.data = nullptr;
    check({});
  }
  SECTION("no deleter") {
    producer.managed.deleter = nullptr;
    check({0, 1, 2, 3, 4, 5});
  }
  SECTION("pinned, on the host") {
    producer.tensor.device.device_type = GENERATE(kDLCUDAHost, kDLROCMHost);
    check({0, 1, 2, 3, 4, 5});
  }
}

TEST_CASE("a GPU works in place on an imported tensor of pinned memory") {
  std::vector<ik::Device> devices = ik::devices();
  std::erase_if(devices, [](const ik::Device& one) { return one.info().backend == "opencl"; });
  const ik::Device device = GENERATE_COPY(from_range(devices));
  const ik::UseDevice use(device);
  const std::string& backend = device.info().backend;
  const auto pinned = ik::pinned<float>(6, device);
  const std::span<float> values = pinned;
  Producer producer;
  producer.tensor.data = values.data();
  producer.tensor.device.device_type = backend == "hip" ? kDLROCMHost : kDLCUDAHost;
  {
    const auto array = ik::from_dlpack<float>(producer.get());
    CHECK(array.device() == device);
    ik::launch(array.shape(), [&](const ik::Index& i) { array[i] = ik::cast<float>(i) * 2; });
  }
  CHECK(producer.deletions == 1);
  CHECK(std::vector(values.begin(), values.end()) == std::vector<float>{0, 2, 4, 6, 8, 10});
}

TEST_CASE("only a versioned tensor carries a read-only array") {
  Producer<DLManagedTensorVersioned> producer;
  const bool writable = GENERATE(false, true);
  producer.managed.flags = writable ? 2 : 3;  // 2 says that the producer made a copy
  {
    const auto array = ik::from_dlpack<float>(producer.get());
    CHECK(array.writable() == writable);
    CHECK(ik::from_dlpack<float>(ik::to_dlpack_versioned(array)).writable() == writable);
    if (!writable) CHECK_FAILS(ik::Error, (void)ik::to_dlpack(array), "read-only", "to_dlpack_versioned");
  }
  CHECK(producer.deletions == 1);
}

TEST_CASE("a tensor that is refused stays the caller's") {
  Producer<DLManagedTensorVersioned> producer;
  DLTensor& tensor = producer.tensor;
  const auto take = [&](ik::Location where = ik::Location::here()) { ik::from_dlpack<float>(producer.get(), where); };
  SECTION("null") {
    CHECK_FAILS(ik::Error, ik::from_dlpack<float>(static_cast<DLManagedTensor*>(nullptr)), "from_dlpack", "null");
    CHECK_FAILS(ik::Error, ik::from_dlpack<float>(static_cast<DLManagedTensorVersioned*>(nullptr)), "null");
  }
  SECTION("version") {
    producer.managed.version = {2, 1};
    CHECK_FAILS(ik::Error, take(), "version 1.x", "got 2.1");
  }
  SECTION("type") {
    CHECK_FAILS(ik::Error, ik::from_dlpack<int32_t>(producer.get()), "expected elements of int32_t, got float");
    tensor.dtype = {kDLFloat, 128, 1};
    CHECK_FAILS(ik::Error, take(), "code 2 with 128 bits");
    tensor.dtype = {kDLFloat, 32, 4};
    CHECK_FAILS(ik::Error, take(), "4 lanes");
  }
  SECTION("device") {
    tensor.device = {kDLMetal, 0};
    CHECK_FAILS(ik::DeviceError, take(), "device type 8");
    tensor.device = {kDLROCM, 99};
    CHECK_FAILS(ik::DeviceError, take(), "from_dlpack", "hip:99");
    tensor.device = {kDLCUDA, 0};
    CHECK_FAILS(ik::DeviceError, ik::from_dlpack<float>(producer.get(), ik::device("cpu")), "cpu reaches", "cuda:0");
  }
  SECTION("shape") {
    std::array<int64_t, 2> strides{INT64_MAX, 1};
    tensor.strides = strides.data();
    CHECK_FAILS(ik::ShapeError, take(), "2^63");
    producer.shape[0] = -2;
    CHECK_FAILS(ik::ShapeError, take(), "from_dlpack", "(-2, 3)");
    tensor.shape = nullptr;
    CHECK_FAILS(ik::ShapeError, take(), "null shape");
    tensor.ndim = 65;
    CHECK_FAILS(ik::ShapeError, take(), "got 65");
  }
  SECTION("data") {
    tensor.byte_offset = 2;
    CHECK_FAILS(ik::DeviceError, take(), "aligned to 4");
    tensor.data = nullptr;
    CHECK_FAILS(ik::DeviceError, take(), "null");
  }
  CHECK(producer.deletions == 0);
}

}  // namespace dlpack_tests

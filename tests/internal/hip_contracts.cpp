// The hip backend keeps the rules of AMD's runtime. These run on two GPUs of the emulator, which stops at a breach.
#include <atomic>
#include <thread>

#include "backends/common/shared_library.hpp"
#include "backends/hip/api.hpp"
#include "tests/support.hpp"

namespace hip_contract_tests {

namespace {

using Ints = std::vector<int32_t>;

const ik::cuda_hip::Api& hip() { return ik::hip::runtime().api; }

/// The application's own memory, from hipMalloc or hipHostMalloc.
template <class T>
std::shared_ptr<T> allocated(size_t count, bool on_host) {
  void* memory = nullptr;
  const size_t bytes = count * sizeof(T);
  REQUIRE((on_host ? hip().allocate_pinned(&memory, bytes, 0) : hip().allocate(&memory, bytes)) == 0);
  return {static_cast<T*>(memory), on_host ? hip().free_pinned : hip().free};
}

}  // namespace

TEST_CASE("an event outlives its queue", "[.emulated]") {
  Ints host(3);
  ik::Event start;
  ik::Event copied;
  {
    const ik::UseQueue use{ik::Queue(ik::device())};
    start = ik::Queue::current(ik::device()).record();
    copied = ik::full<int32_t>(3, 7).copy_to(host);
  }
  copied.wait();
  ik::Queue::current(ik::device()).wait(copied);
  CHECK(copied.done());
  CHECK(copied.seconds_since(start) >= 0);
  CHECK(host == Ints{7, 7, 7});
}

TEST_CASE("events and work outlive an adopted stream that the application destroys", "[.emulated]") {
  void* stream = nullptr;
  REQUIRE(hip().create_stream(&stream, ik::cuda_hip::non_blocking_stream) == 0);
  const ik::Queue adopted = ik::Queue::adopt(ik::device(), stream);
  const auto a = ik::empty<int32_t>(3);
  ik::Event filled;
  {
    const ik::UseQueue use(adopted);
    a.fill(4);
    filled = adopted.record();
  }
  REQUIRE(hip().destroy_stream(stream) == 0);
  CHECK((a + 1).to_vector() == Ints{5, 5, 5});
  CHECK(filled.done());
  ik::device().synchronize();
}

TEST_CASE("ik::record leaves other threads free to copy", "[.emulated]") {
  const ik::detail::SharedLibrary runtime({ik::detail::find_loaded("libamdhip64")}, "");
  const auto memory = allocated<int32_t>(1, false);
  const auto a = ik::zeros<int32_t>(3);
  std::atomic<int> failures = 0;
  std::jthread application(
      [&, copy = runtime.function<int(void*, const void*, size_t, int)>("hipMemcpy")](const std::stop_token& stop) {
        constexpr int host_to_device = 1;
        for (int32_t k = 0; !stop.stop_requested(); ++k) failures += copy(memory.get(), &k, sizeof k, host_to_device);
      });
  for (int round = 0; round < 20; ++round) {
    ik::record([&] {
      for (int k = 0; k < 500; ++k) a += 1;
    }).replay();
  }
  CHECK(a.to_vector() == Ints(3, 10000));
  CHECK(failures == 0);
}

TEST_CASE("a failure that isokern handles or throws leaves no error behind", "[.emulated]") {
  const int64_t most = ik::device().info().memory_bytes / 4 * 3;
  static_cast<void>(ik::empty<uint8_t>(most));  // it stays in the pool, and is in the way of the next
  const auto larger = ik::empty<uint8_t>(most + most / 8);
  CHECK(hip().forget_error() == 0);
  CHECK_THROWS_AS(ik::empty<uint8_t>(most), ik::OutOfMemory);
  CHECK_THROWS_AS(ik::pinned<uint8_t>(most), ik::OutOfMemory);
  CHECK(hip().forget_error() == 0);
  int32_t pageable = 0;
  CHECK_FAILS(ik::DeviceError, ik::wrap(&pageable, 1, ik::device()), "cannot reach");
  CHECK(hip().forget_error() == 0);
}

TEST_CASE("wrapping memory keeps the application's own last error", "[.emulated]") {
  const auto memory = allocated<int32_t>(2, false);
  const int status = ik::hip::runtime().set_current(99);
  const auto a = ik::wrap(memory.get(), 2, ik::device());
  a.fill(3);
  CHECK((a + a).to_vector() == Ints{6, 6});
  CHECK((status != 0 && hip().forget_error() == status));
}

TEST_CASE("the memory of another GPU is refused", "[.emulated]") {
  const auto own = allocated<int32_t>(2, false);
  const auto pinned = allocated<int32_t>(2, true);
  const ik::Device other = ik::device("hip:1");
  CHECK_FAILS(ik::DeviceError, ik::wrap(own.get(), 2, other), "memory of hip:0");
  ik::wrap(pinned.get(), 2, other).fill(8);
  other.synchronize();
  CHECK(pinned.get()[1] == 8);
}

TEST_CASE("a copy between two GPUs is direct, and the host does not wait for it", "[.emulated]") {
  const ik::detail::SharedLibrary runtime({ik::detail::find_loaded("libamdhip64")}, "");
  const auto waits = runtime.function<int()>("hipEmulatorWaits");
  const auto direct_copies = runtime.function<int()>("hipEmulatorDirectCopies");
  const std::array gpus{ik::device("hip:0"), ik::device("hip:1")};
  CHECK(gpus[0].info().pci_address != gpus[1].info().pci_address);
  auto a = ik::zeros<int32_t>(3, gpus[0]);
  const auto hop = [&](size_t k) {
    a += 1;
    a = a.to(gpus[k % 2]);
  };
  for (size_t k = 1; k <= 4; ++k) hop(k);  // compiling and allocating may wait
  const std::array before{waits(), direct_copies()};
  for (size_t k = 1; k <= 6; ++k) hop(k);
  CHECK(std::array{waits(), direct_copies()} == std::array{before[0], before[1] + 6});
  CHECK(a.to_vector() == Ints{10, 10, 10});
  CHECK(hip().forget_error() == 0);
}

TEMPLATE_TEST_CASE("every atomic works on the host's memory", "[.emulated]", int32_t, uint64_t) {
  using T = TestType;
  const auto memory = allocated<T>(6, true);
  const auto a = ik::wrap(memory.get(), 6, ik::device());
  for (const ik::Specialize specialize : {ik::Specialize::always, ik::Specialize::never}) {
    std::fill_n(memory.get(), 6, T{6});
    const auto body = [&](const ik::Index& i) {
      const ik::Val<T> x = ik::cast<T>(i) + 3;
      ik::atomic_min(a[0], x);
      ik::atomic_max(a[1], x);
      ik::atomic_and(a[2], x | 2);
      ik::atomic_or(a[3], x);
      ik::atomic_xor(a[4], x);
      ik::atomic_add(a[5], x);
    };
    ik::launch(6, body, {.specialize = specialize});
    CHECK(a.to_vector() == std::vector<T>{3, 8, 2, 15, 13, 39});
  }
}

}  // namespace hip_contract_tests

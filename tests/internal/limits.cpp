// Real devices that claim less than they have, so that ordinary cases cross every limit.
#include <fnmatch.h>

#include "backends/registry.hpp"
#include "conformance/suite.hpp"
#include "tests/internal/mock_device.hpp"

namespace limits_tests {

namespace {

void check_cases(std::initializer_list<const char*> globs) {
  for (const char* glob : globs) {
    int count = 0;
    for (const ik::conformance::Case& test : ik::conformance::small_cases()) {
      if (fnmatch(glob, test.name.c_str(), 0) != 0) continue;
      const ik::conformance::Verdict verdict = ik::conformance::run(test, ik::device());
      INFO(test.name << ": " << verdict.detail);
      CHECK(verdict.kind == ik::conformance::Verdict::Kind::passed);
      ++count;
    }
    CHECK(count > 0);
  }
}

/// The first device of each backend that compiles.
std::vector<ik::detail::DeviceDescription> real_devices() {
  std::vector<ik::detail::DeviceDescription> all;
  for (const ik::detail::Driver& driver : ik::detail::drivers().subspan(1)) {
    try {
      const ik::detail::Discovery found = driver.discover();
      if (!found.devices.empty()) all.push_back(found.devices[0]);
    } catch (const ik::DeviceError&) {
      continue;  // api.devices checks that the expected ones are there
    }
  }
  return all;
}

}  // namespace

TEST_CASE("launches split at the thread limit, and arguments spill at the parameter limit") {
  const size_t parameters = GENERATE(size_t{1}, size_t{3}, SIZE_MAX);
  for (ik::detail::DeviceDescription description : real_devices()) {
    INFO(description.info.name << " with " << parameters << " parameters");
    if (description.target.model != ik::ir::Target::Model::threads) continue;  // a CPU has neither limit
    description.target.max_parameters = std::min(description.target.max_parameters, parameters);
    description.target.max_threads = 256;
    const test::ScopedDevice device(description);
    check_cases({"memory/aliasing", "arguments/scalars/general", "index/linear/rank1/[cf]*[sd]",
                 "index/linear/rank4/padded*", "groups/indices/2-of-2", "groups/uniform-control", "checks/failure",
                 "queues/graph", "schedules/turned", "schedules/short-rows"});
  }
}

TEST_CASE(
    "a GPU's tiles of a convolution and a matmul, and the zeros that are hidden from its compiler, give the same "
    "bits") {
  ik::detail::DeviceDescription description = ik::cpu::discover().devices.at(0);
  description.info.kind = ik::DeviceKind::gpu;
  description.target.workarounds = {ik::ir::Workaround::signs};
  const test::ScopedDevice device(description);
  check_cases({"convolutions/*-patches", "convolutions/one-channel", "convolutions/f*", "*/negated-*", "integers/i16",
               "arrays/matmul*"});
}

TEST_CASE("on a driver that promises no rounding, the corrections give the same bits") {
  ik::detail::DeviceDescription description = ik::cpu::discover().devices.at(0);
  description.target.inexact = {true, true, true, true, true};
  const test::ScopedDevice device(description);
  check_cases({"floats/f32", "floats/f64", "conversions/i64", "math/known-answers"});
}

TEST_CASE("without fp64, float kernels and double arrays work, and double kernels are refused before they run") {
  ik::detail::DeviceDescription description = ik::cpu::discover().devices.at(0);
  description.info.fp64 = false;
  const test::ScopedDevice device(description);
  check_cases({"*/known-answers", "memory/transfers"});

  const int64_t launches = ik::device().stats().launches;
  const auto doubles = ik::full<double>(2, 0.1).flip(0).copy();
  CHECK_FAILS(ik::DeviceError, ik::launch(2, [&](ik::Index i) { doubles[i] = 1; }), "fp64", "use float");
  CHECK(doubles.to_vector() == std::vector<double>{0.1, 0.1});
  CHECK(ik::device().stats().launches == launches + 2);
}

TEST_CASE("a kernel that needs more of groups or atomics than the device has is refused before it runs") {
  ik::detail::DeviceDescription description =
      test::mock_device({}, [](const ik::ir::Kernel&) { FAIL("it was compiled"); });
  description.info.atomics64 = false;
  description.info.max_group_size = 256;
  description.info.max_shared_bytes = 1024;
  const test::ScopedDevice device(description);
  const auto a = ik::empty<int64_t>(1);
  CHECK_FAILS(ik::DeviceError, ik::launch(2, [&](ik::Index i) { ik::atomic_add(a[0], i); }), "64-bit atomic");
  CHECK_FAILS(ik::DeviceError, ik::launch_groups(1, 257, [&](ik::Group) { a[0] = 1; }), "257 items", "at most 256");
  const auto sum = [&](ik::Group g) { a[0] = g.reduce(g.shared<int64_t>(128)[0], ik::Sum{}); };
  CHECK_FAILS(ik::DeviceError, ik::launch_groups(1, 2, sum), "1024 bytes", "32 for its collectives", "has 1024");
}

TEST_CASE("collectives of every type at once leave 16 KiB of the 32 that every OpenCL device has") {
  const ik::ir::Kernel kernel = test::last_kernel({.model = ik::ir::Target::Model::threads}, [] {
    ik::launch_groups(1, 256, [](ik::Group g) {
      const auto use = [&]<class T>(T) { ik::empty<T>(1)[0] = g.reduce(ik::cast<T>(g.local()), ik::Sum{}); };
      std::apply([&](auto... zero) { (use(zero), ...); },
                 std::tuple<int8_t, ik::half, int64_t, std::complex<float>, std::complex<double>>());
    });
  });
  CHECK(ik::ir::declared_bytes(kernel, ik::ir::Space::shared) <= 9 * 1024);
}

TEST_CASE("conformance notices a device that writes nothing, and skips only for a declared reason") {
  ik::detail::DeviceDescription description = test::mock_device({}, [](const ik::ir::Kernel&) {});
  description.info.fp64 = false;
  const test::ScopedDevice device(description);
  using Kind = ik::conformance::Verdict::Kind;
  for (const ik::conformance::Case& test : ik::conformance::small_cases()) {
    INFO(test.name);
    const Kind expected = test.needs.fp64                   ? Kind::skipped
                          : test.name == "memory/transfers" ? Kind::passed
                                                            : Kind::failed;
    CHECK(ik::conformance::run(test, ik::device()).kind == expected);
  }
}

}  // namespace limits_tests

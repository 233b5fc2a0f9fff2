// The fuzzer's first kernels, on every device. `isokern conform --fuzz` runs more.
#include "conformance/fuzz/fuzz.hpp"
#include "conformance/suite.hpp"
#include "tests/support.hpp"

namespace fuzz_tests {

TEST_CASE("random kernels agree with reference") {
  for (const ik::Device& device : ik::devices()) {
    for (uint64_t seed = 0; seed < 50; ++seed) {
      const ik::conformance::Case test = ik::conformance::fuzz_case(seed);
      const ik::conformance::Verdict verdict = ik::conformance::run(test, device);
      INFO(test.name << " on " << device.id() << ": " << verdict.detail);
      CHECK(verdict.symptom.empty());
    }
  }
}

TEST_CASE("random kernels with wild indices write nothing astray, and fail where reference does") {
  const char* const count = std::getenv("ISOKERN_TEST_SEEDS");
  for (const ik::Device& device : ik::devices()) {
    for (uint64_t seed = 8; seed < 8 + (count != nullptr ? std::stoull(count) : 60); ++seed) {
      const auto body = [=](ik::conformance::Probe& probe) { ik::conformance::fuzz_bounds(probe, seed); };
      const auto variant = seed % 8 == 7 ? ik::Specialize::never : ik::Specialize::always;
      const ik::conformance::Verdict verdict = ik::conformance::run({"wild", body, {}, variant}, device);
      INFO("seed " << seed << " on " << device.id() << ": " << verdict.detail);
      CHECK(verdict.symptom.empty());
    }
  }
}

TEST_CASE("a random kernel is found by its whole name, and by no other") {
  using ik::conformance::fuzz_case_named;
  for (const uint64_t seed : {uint64_t{0}, uint64_t{1207}, UINT64_MAX})
    CHECK(fuzz_case_named(ik::conformance::fuzz_case(seed).name).has_value());
  for (const char* name : {"", "7", "fuzz/*", "fuzz/floats/1207", "fuzz/groups/01207", "groups/barrier/1"})
    CHECK(!fuzz_case_named(name).has_value());
}

}  // namespace fuzz_tests

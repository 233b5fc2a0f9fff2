// The fuzzer's first kernels, on every device. `isokern conform --fuzz` runs more.
#include "conformance/suite.hpp"
#include "tests/support.hpp"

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

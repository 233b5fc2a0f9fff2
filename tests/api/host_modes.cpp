// Results must not depend on the host program's state. This runs in a process of its own, so that drivers start their
// threads, and functions are traced, in that state.
#include <cfenv>
#include <clocale>
#include <filesystem>
#include <fstream>
#include <locale>

#include "core/platform/float_mode.hpp"
#include "tests/support.hpp"

namespace host_modes_tests {

namespace {

/// Builds a locale that has nothing but a decimal comma and digit groups, and makes it that of C and of C++.
void use_decimal_comma() {
  const std::filesystem::path folder = std::filesystem::current_path() / "locales";
  std::filesystem::create_directories(folder);
  std::ofstream(folder / "source")
      << "LC_NUMERIC\ndecimal_point \",\"\nthousands_sep \".\"\ngrouping 3\nEND LC_NUMERIC\n";
  // It warns of the missing categories.
  CHECK(std::system("localedef --quiet -c -i locales/source ./locales/comma") != -1);
  const test::Setting path("LOCPATH", folder.string());
  std::locale::global(std::locale(std::locale::classic(), "comma", std::locale::numeric));
  REQUIRE(std::setlocale(LC_NUMERIC, "comma") != nullptr);
  REQUIRE(std::to_string(0.5) == "0,500000");
}

}  // namespace

TEST_CASE("results do not change with flush-to-zero, another rounding mode and a decimal comma") {
  use_decimal_comma();
  std::fenv_t saved;
  std::fegetenv(&saved);
  std::fesetround(FE_UPWARD);
  ik::platform::set_float_mode(ik::platform::float_mode() | ik::platform::flush_to_zero);

  for (const ik::Device& device : ik::devices()) {
    if (!device.info().exact) continue;
    const auto in = ik::array<float>({0x1p-126F, 0x1p-149F, -100, 1}, device);
    const auto out = ik::empty<uint32_t>({100000, 6}, device);  // enough for every thread of a CPU
    ik::launch(100000, [&](const ik::Index& i) {
      const std::array<ik::Val<float>, 6> results{
          in[0] / 2,     in[1] * ik::constant(1234.5),  exp(in[2]),
          in[3] * 1e-40, in[3] + ik::constant(0x1p-30), ik::cast<ik::half>(in[3]) * 6e-8};
      for (size_t k = 0; k < results.size(); ++k) out(i, k) = ik::bit_cast<uint32_t>(results[k]);
    });
    std::vector<uint32_t> expected;
    while (expected.size() < 600000)
      expected.insert(expected.end(), {0x400000, 1234, 27, 71362, 0x3f800000, 0x33800000});
    INFO("on " << device.id());
    CHECK((out.to_vector() == expected));
  }
  CHECK(std::fegetround() == FE_UPWARD);
  std::fesetenv(&saved);
  std::locale::global(std::locale::classic());
}

}  // namespace host_modes_tests

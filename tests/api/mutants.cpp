// Each example of groups, with a barrier removed or an index off by one. tests/mutants.cmake makes them.
#include "mutants.hpp"
#include "tests/support.hpp"

namespace mutants_tests {

TEST_CASE("reference finds the fault in each mutant of the examples, and its lines") {
  const ik::UseDevice use(ik::device("reference"));
  const mutant::Inputs inputs{.wide = ik::ones<float>({40, 300}),
                              .tall = ik::ones<float>({300, 40}),
                              .square = ik::ones<float>({40, 40}),
                              .bodies = ik::ones<float>({300, 4}),
                              .values = ik::arange<uint8_t>(0, 256).broadcast_to({9, 256}).flip(1)};
  REQUIRE(mutant::all.size() >= 10);
  for (const mutant::Mutant& faulty : mutant::all) {
    const std::string message = test::message_of<ik::KernelError>([&] { faulty.run(inputs); });
    INFO(faulty.file << ": " << message);
    CHECK(test::has(message, faulty.finding));
    bool starts = false;
    for (const unsigned line : faulty.lines) {
      const std::string place = test::at(line, faulty.file);
      CHECK((test::has(message, place + ": ") || test::has(message, "while at " + place + ' ')));
      starts = starts || message.starts_with(place + ": ");
    }
    CHECK(starts);
  }
}

}  // namespace mutants_tests

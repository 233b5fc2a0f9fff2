#include <filesystem>
#include <random>
#include <set>

#include "core/compiler/emit/division.hpp"
#include "core/ir/builder.hpp"
#include "core/support/file.hpp"
#include "core/support/integers.hpp"
#include "tests/internal/mock_device.hpp"

namespace ir_tests {

using namespace isokern::ir;

namespace {

constexpr Type none = Type::none;

/// The verifier's complaint about `code`, after %0: i64 and %1: bool, with a0 a read-only array of rank 2.
std::string complaint(const std::vector<Instr>& code, Stage stage = Stage::traced) {
  Kernel kernel{{.name = "k", .stage = stage, .rank = 1, .arrays = {{.type = Type::f32, .rank = 2}}}};
  kernel.code = {{Op::constant, Type::i64, 2}, {Op::constant, Type::boolean, 1}};
  kernel.code.insert(kernel.code.end(), code.begin(), code.end());
  return test::message_of<ik::InternalError>([&] { verify(kernel); });
}

}  // namespace

TEST_CASE("the verifier refuses each kind of malformed kernel") {
  using test::has;
  CHECK(complaint({{Op::load_at, Type::f32, 0, {0, 0}}}) == "nothing was thrown");
  CHECK(has(complaint({{Op::add, Type::i64, 0, {0}}}), "number of operands"));
  CHECK(has(complaint({{Op::add, Type::i64, 0, {0, 1}}}), "wrong type"));
  CHECK(has(complaint({{Op::sqrt, Type::i64, 0, {0}}}), "cannot have this type"));
  CHECK(has(complaint({{Op::neg, Type::i64, 0, {2}}}), "cannot see"));
  CHECK(has(complaint({{Op::range, Type::i64, 0, {0, 0, 0}}, {Op::end}, {Op::neg, Type::i64, 0, {2}}}), "cannot see"));
  CHECK(has(complaint({{Op::if_, none, 0, {1}}, {Op::item, Type::i64}, {Op::else_}, {Op::neg, Type::i64, 0, {3}}}),
            "cannot see"));
  CHECK(has(complaint({{Op::if_, none, 0, {1}}}), "open"));
  CHECK(has(complaint({{Op::loop}, {Op::else_}}), "closes nothing"));
  CHECK(has(complaint({{Op::break_if, none, 0, {1}}}), "outside a loop"));
  CHECK(has(complaint({{Op::read, Type::i64, 0, {0}}}), "variable"));
  CHECK(has(complaint({{Op::bit_cast, Type::f32, 0, {0}}}), "size"));
  CHECK(has(complaint({{Op::coordinate, Type::i64, 1, {0}}}), "no such axis"));
  CHECK(has(complaint({{Op::load_at, Type::f32, 0, {0}}}), "number of operands"));
  CHECK(has(complaint({{Op::load_linear, Type::f32, 1, {0}}}), "no such array"));
  CHECK(has(complaint({{Op::store_linear, none, 0, {0, 0}}}), "not marked as written"));
  CHECK(has(complaint({{Op::min, Type::i64, 0, {0, 0}}}, Stage::lowered), "stage"));
  CHECK(has(complaint({{Op::range, Type::i64, 0, {0, 0, 0}}}, Stage::lowered), "step"));
}

TEST_CASE("the printer shows a kernel without its copies") {
  const Kernel kernel = test::last_kernel({.model = Target::Model::interpreter}, [] {
    const auto a = ik::empty<float>(4);
    const auto body = [&](const ik::Index& i) {
      ik::Val<float> x = a[i];
      ik::if_(x < ik::constant(0.5), [&] { x = -x; });
      a[i] = x;
    };
    ik::launch(4, body, {.name = "flip"});
  });
  CHECK(print(kernel) == R"(kernel ik_flip rank 1
  array a0: f32 written rank 1
  %0: i64 = item
  %1: f32 = load_linear a0 @0 %0
  %2: f32 = variable %1
  %3: f32 = constant 0x3f000000 (0.5)
  %4: f32 = read %2
  %5: bool = lt %4 %3
  if %5
    %7: f32 = read %2
    %8: f32 = neg %7
    write %2 %8
  end
  %11: f32 = read %2
  store_linear a0 @2 %0 %11
)");
}

TEST_CASE("ISOKERN_DUMP gets each kernel's IR and source") {
  const std::filesystem::path folder = std::filesystem::current_path() / "dump é" / "kernels";
  std::filesystem::remove_all(folder.parent_path());
  const test::Setting setting("ISOKERN_DUMP", folder.string());
  const auto a = ik::empty<float>(1, ik::device("cpu"));
  const auto body = [&](const ik::Index& i) { a[i] = 1; };
  ik::launch(1, body, {.name = "../dumped"});

  std::set<std::string> suffixes;
  for (const auto& file : std::filesystem::directory_iterator(folder)) {
    suffixes.insert(file.path().extension().string());
    CHECK(test::has(ik::io::read_file(file.path().string()), "ik____dumped"));
  }
  using Names = std::set<std::string>;
  CHECK(suffixes == (test::has(a.device().info().driver, "libLLVM") ? Names{".ll", ".o", ".ir"} : Names{".c", ".ir"}));
  std::filesystem::remove_all(folder.parent_path());
}

TEST_CASE("multiply and shift divides exactly, up to half the type's range") {
  std::mt19937_64 random(3);
  int wrong = 0;
  for (const Type type : {Type::u32, Type::u64}) {
    const uint64_t most = highest(type) / 2;
    for (int k = 0; k < 100000; ++k) {
      const uint64_t near_power = (most >> (k % bits(type))) + static_cast<uint64_t>(k % 3);
      const uint64_t d = std::clamp<uint64_t>(k % 2 == 0 ? near_power : (random() & most) >> (k % 61), 1, most);
      const uint64_t multiplier = argument_word({.type = type, .transform = Argument::Transform::multiplier}, d);
      const uint64_t shift = argument_word({.type = type, .transform = Argument::Transform::shift}, d);
      for (const uint64_t n : {uint64_t{0}, d - 1, d, most / d * d - 1, most / d * d, most, random() & most}) {
        const auto high = static_cast<uint64_t>(ik::detail::UInt128{n} * canonical(type, multiplier) >> bits(type));
        wrong += canonical(type, high + n) >> shift != n / d ? 1 : 0;
      }
    }
  }
  CHECK(wrong == 0);
}

}  // namespace ir_tests

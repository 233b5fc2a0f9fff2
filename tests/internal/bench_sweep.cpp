// The sweep draws what the manual says, its calls pass their checks, and the checks can fail.
#include <numeric>
#include <set>

#include "bench/sweep/job.hpp"
#include "tests/support.hpp"

namespace bench_sweep_tests {

using namespace ik::bench::sweep;

TEST_CASE("a seed draws the same calls on every machine") {
  const std::vector<Call> calls = draw_calls(1, true);
  REQUIRE(calls.size() == 53);
  CHECK(calls[2].description() == "multiply c64 (5, 5, 13, 4) transposed 0132 (5, 5, 13, 4) transposed 3201");
  CHECK(calls[42].description() == "conv2d f32 (5, 7, 91, 91) transposed 0231 (1, 7, 7, 7) (1), fast");
  CHECK(draw_calls(1, false).size() == 230);
  CHECK(draw_calls(2, true)[2].json() != calls[2].json());
}

TEST_CASE("a few seeds reach every function, type, rank and view, and sizes from a thousand to a hundred million") {
  std::set<std::string> seen;
  std::vector<int64_t> sizes;
  for (uint64_t seed = 0; seed < 12; ++seed) {
    for (const Call& call : draw_calls(seed, false)) {
      seen.insert({call.family + '/' + call.function, call.type});
      int64_t& size = sizes.emplace_back(call.shape.empty() ? 0 : ik::Shape(call.shape).size());
      for (const Operand& operand : call.operands) {
        seen.insert({operand.view, "rank " + std::to_string(operand.shape.size())});
        size = std::max(size, ik::Shape(operand.shape).size());
      }
    }
  }
  for (const std::string family :
       {"math", "activation", "arithmetic", "move", "make", "random", "reduce", "scan", "sort", "matmul", "dense",
        "conv2d", "chain", "select", "rearrange", "logits", "fft", "sparse"}) {
    for (const std::string& function : functions_of(family)) CHECK(seen.contains((family + '/').append(function)));
  }
  for (const char* name :
       {"bool", "i8",  "i16", "i32",  "i64",    "u8",     "u16",        "u32",    "u64",     "f16",      "bf16",
        "f32",  "f64", "c64", "c128", "rank 1", "rank 5", "transposed", "sliced", "strided", "broadcast"})
    CHECK(seen.contains(name));
  // The logarithms are uniform from 3 to 8.
  std::ranges::sort(sizes);
  for (const size_t fifth : {1U, 2U, 3U, 4U})
    CHECK(std::abs(std::log10(static_cast<double>(sizes[sizes.size() * fifth / 5])) - 3 - static_cast<double>(fifth)) <
          0.2);
  CHECK(sizes.back() < 200'000'000);
}

TEST_CASE("the calls of a sweep pass their checks") {
  for (const Call& call : draw_calls(11, true)) {
    INFO(call.description());
    CHECK_NOTHROW(prepare_call(call, ik::device("cpu")).ours.check());
  }
}

TEST_CASE("the check of a call refuses the result of another") {
  const Call mistaken{"chain", "cumsum", "f32", {{"f32", {3, 50}}}, {}, {1}};
  CHECK(test::message_of<std::exception>([&] {
          prepare_call(mistaken, ik::device("cpu")).ours.check();
        }).starts_with("gave "));
}

}  // namespace bench_sweep_tests

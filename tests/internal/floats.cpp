// The roots that a GPU refines from an estimate, and the code that GPUs get for other float operations.
#include <cmath>

#include "backends/cuda/api.hpp"
#include "backends/hip/api.hpp"
#include "core/math/refinements.hpp"
#include "tests/internal/mock_device.hpp"

namespace floats_tests {

using ik::constant;
using ik::ir::Kernel;
using ik::ir::Op;
using Float = ik::Val<float>;

namespace {

auto count(const Kernel& kernel, Op op) { return std::ranges::count(kernel.code, op, &ik::ir::Instr::op); }

/// The lowered code of one call of `function`.
template <class Function>
Kernel lowered(const ik::ir::Target& target, const Function& function, ik::Math math = ik::Math::exact) {
  return test::last_kernel(target, [&] {
    const auto a = ik::empty<float>(2);
    ik::launch({}, [&](const ik::Index&) { a[0] = function(Float(a[0]), Float(a[1])); },
               {.math = math, .specialize = ik::Specialize::never});
  });
}

auto float_comparisons(const Kernel& kernel) {
  return std::ranges::count_if(kernel.code, [&](const ik::ir::Instr& instr) {
    return instr.op == Op::lt && ik::ir::is_float(kernel[instr.args[0]].type);
  });
}

}  // namespace

// Whether they round correctly depends on the hardware's estimates, which `isokern conform` tries.
TEST_CASE("the roots from an estimate are right at the ends of the range") {
  using Limits = std::numeric_limits<float>;
  const float infinity = Limits::infinity();
  const std::vector<float> inputs{
      0,  Limits::denorm_min(), 0x3p-140F, Limits::min(),      0x1.8p-101F, 0x1p-100F, 0x1.8p127F, infinity, -0.0F,
      -1, -0x1p-149F,           -infinity, Limits::quiet_NaN()};
  const ik::UseDevice use(ik::device("reference"));
  const auto x = ik::array(inputs);
  const auto y = ik::array(inputs);
  ik::launch(x.shape(), [&](const ik::Index& i) {
    const auto flushing_rsqrt = [](const Float& a) { return rsqrt(select(abs(a) < Limits::min(), a * 0, a)); };
    x[i] = ik::math::sqrt_from(x[i], flushing_rsqrt);
    y[i] = ik::math::rsqrt_from(y[i], flushing_rsqrt, [](const Float& a) { return 1 / a; });
  });
  const std::vector<float> roots = x.to_vector();
  const std::vector<float> inverses = y.to_vector();
  for (size_t k = 0; k < inputs.size(); ++k) {
    INFO(inputs[k]);
    CHECK((inputs[k] >= 0 ? roots[k] == std::sqrt(inputs[k]) : std::isnan(roots[k])));
    CHECK((inputs[k] >= 0 ? inverses[k] == 1 / std::sqrt(inputs[k]) : std::isnan(inverses[k])));
  }
}

TEST_CASE("NVIDIA's roots start from its estimates, and scale only an operand that may be tiny") {
  const auto any = [](const Float& x, const Float&) { return rsqrt(x); };
  const auto softened = [](const Float& x, const Float& y) { return rsqrt(constant(0.5F) + x * x + y * y); };
  CHECK(count(lowered(ik::cuda::target, any), Op::fast_rsqrt) == 1);
  CHECK(count(lowered(ik::cuda::target, any), Op::div) == 0);
  CHECK(float_comparisons(lowered(ik::cuda::target, any)) == 2);
  CHECK(float_comparisons(lowered(ik::cuda::target, softened)) == 1);
  const auto root = [](const Float& x, const Float&) { return sqrt(x * x + constant(1.0F)); };
  CHECK(count(lowered(ik::cuda::target, root), Op::sqrt) == 0);
  CHECK(float_comparisons(lowered(ik::cuda::target, root)) == 1);
  CHECK(count(lowered(ik::hip::target, root), Op::sqrt) == 1);
  CHECK(count(lowered(ik::cuda::target, root, ik::Math::fast), Op::fast_sqrt) == 1);
}

TEST_CASE("a division by a select of constants is folded, and quotients share a fast reciprocal") {
  const auto chosen = [](const Float& x, const Float&) {
    return constant(1.0F) / select(x < 0, Float(constant(3.0F)), constant(5.0F));
  };
  CHECK(count(lowered(ik::cuda::target, chosen), Op::div) == 0);
  CHECK(count(lowered(ik::cuda::target, chosen, ik::Math::fast), Op::fast_div) == 0);
  const auto both = [](const Float& x, const Float& y) { return x / y + 2 / y; };
  CHECK(count(lowered(ik::cuda::target, both, ik::Math::fast), Op::fast_div) == 1);
  const auto by_root = [](const Float& x, const Float& y) { return x / sqrt(y); };
  CHECK(count(lowered(ik::cuda::target, by_root, ik::Math::fast), Op::fast_rsqrt) == 1);
}

TEST_CASE("min and abs of floats stay whole where the GPU has them") {
  const auto least = [](const Float& x, const Float& y) { return min(abs(x), y); };
  CHECK(count(lowered(ik::cuda::target_for(80), least), Op::min) == 1);
  CHECK(count(lowered(ik::cuda::target_for(75), least), Op::min) == 0);
  CHECK(count(lowered(ik::cuda::target_for(75), least), Op::abs) == 1);
  CHECK(count(lowered({}, least), Op::abs) == 0);
}

TEST_CASE("a mask of 1 or 0 keeps its zero only if nothing can negate it") {
  const auto hides_zero = [](const auto& factor) {
    const Kernel kernel = test::last_kernel(ik::cuda::target, [&] {
      const auto a = ik::empty<float>(1);
      ik::launch({}, [&](const ik::Index&) { a[0] = ik::cast<float>(a[0] < 1) * factor; });
    });
    return std::ranges::count(kernel.arguments, "zero32", &ik::ir::Argument::name) > 0;
  };
  CHECK(hides_zero(constant(-1.0F)));
  CHECK_FALSE(hides_zero(ik::param(-1.0F)));
}

TEST_CASE("neighbouring shared loads come before an estimate, in a loop that is unrolled") {
  const Kernel kernel = test::last_kernel(ik::cuda::target, [] {
    const auto a = ik::empty<float>(64);
    ik::launch_groups(1, 64, [&](ik::Group g) {
      const auto tile = g.shared<float>(64);
      tile[g.local()] = a[g.local()];
      g.barrier();
      Float sum = 0;
      for (const auto k : ik::range(32)) {
        const Float inverse = rsqrt(tile[k * constant(2)]);
        sum += inverse * tile[k * constant(2) + constant(1)];
      }
      a[g.local()] = sum;
    });
  });
  const auto estimate = std::ranges::find(kernel.code, Op::fast_rsqrt, &ik::ir::Instr::op);
  CHECK(std::none_of(estimate, kernel.code.end(), ik::ir::is_load));
  CHECK(test::has(ik::codegen::print_c(kernel, ik::cuda_hip::dialect), "  UNROLL_TILE\n"));
}

TEST_CASE("a GPU makes one load for a select between two, if the item has many") {
  const auto loads = [](int selects) {
    const Kernel kernel = test::last_kernel(ik::cuda::target, [&] {
      const auto x = ik::empty<float>(99);
      const auto y = ik::empty<float>(99);
      const auto body = [&](const ik::Index& i) {
        Float sum = 0;
        ik::return_if(i == 98);  // so that a thread runs one item
        for (int k = 1; k <= selects; ++k) sum += select(i < k, x[i + (99 - k)], x[i - k]);
        y[i] = sum;
      };
      ik::launch(99, body, {.specialize = ik::Specialize::always});
    });
    return count(kernel, Op::load_if);
  };
  CHECK(loads(20) == loads(10));
}

}  // namespace floats_tests

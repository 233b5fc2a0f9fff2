// Which launches need a bounds check at all, and that the kernel cache lets go of old kernels.
#include "backends/cpu/device.hpp"
#include "examples/groups/histogram.hpp"
#include "examples/groups/matmul.hpp"
#include "examples/groups/nbody.hpp"
#include "examples/groups/softmax.hpp"
#include "examples/groups/transpose.hpp"
#include "tests/internal/mock_device.hpp"

namespace proofs_tests {

using I = const ik::Index&;
using ik::ir::Target;

namespace {

/// The names of the kernels that `action` compiles with a log, on a GPU and on a CPU.
template <class Action>
std::string checked_kernels(const Action& action) {
  std::string names;
  for (const auto model : {Target::Model::threads, Target::Model::loops}) {
    auto description = test::mock_device({.model = model}, [&](const ik::ir::Kernel& kernel) {
      if (kernel.reports) names += kernel.name + ' ';
    });
    if (model == Target::Model::threads) description.info.kind = ik::DeviceKind::gpu;
    const test::ScopedDevice device(description);
    action();
  }
  return names;
}

template <class Body>
bool is_proven(const ik::Shape& shape, const Body& body) {
  return checked_kernels([&] {
           const auto x = ik::empty<float>(shape);
           const auto y = ik::empty<float>(shape);
           const auto at = ik::empty<int32_t>(shape);
           ik::launch(shape, [&](I i) { y[i] = body(i, x, at); });
         })
      .empty();
}

}  // namespace

#define PROVEN(shape, ...) \
  is_proven(               \
      shape,               \
      [](I i, const ik::Array<float>& x, [[maybe_unused]] const ik::Array<int32_t>& at) -> ik::Val<float> __VA_ARGS__)

TEST_CASE("the usual ways to stay in range need no check") {
  const ik::Shape plane{30, 50};
  // clang-format off
  CHECK(PROVEN(plane, { return x(29 - i[0], i[1]) + x[i[0] * 50] + x(i / 50, i % 50); }));
  CHECK(PROVEN(plane, { return ik::select(i[0] > 0 && i[1] < 49, x[i - 49], 0); }));
  CHECK(PROVEN(plane, { return ik::select(i[0] == 0 || i[1] == 49, 0, x(i[0] - 1, i[1] + 1)); }));
  CHECK(PROVEN(99, { return x[(i + 1) % 99] + x[ik::mod(i - 1, 99)] + x[(i + 7) & 63]; }));
  CHECK(PROVEN(99, { return x[ik::max(i - 1, 0)] + x[ik::min(i + 1, 98)] + x[ik::select(i == 0, 98, i - 1)]; }));
  CHECK(PROVEN(99, { return x[ik::clamp(at[i], 0, 98)] + x[ik::cast<uint8_t>(at[i]) / 3]; }));
  CHECK(PROVEN(99, { ik::Int k = at[i]; ik::return_if(k < 0 || k >= 99); return x[k]; }));
  CHECK(PROVEN(99, { ik::Int k = i - 1; ik::if_(k < 0, [&] { k += 99; }); return x[k]; }));
  CHECK(PROVEN(99, { ik::Val<float> s; for (auto k : ik::range(i)) s += x[i - k - 1]; return s; }));
  CHECK(PROVEN(99, { ik::Val<float> s; for (auto k : ik::range(98, i, -3)) s += x[k - i]; return s; }));
  CHECK(PROVEN(99, { ik::Val<float> s; ik::Int k = i; ik::while_([&] { return k < 99; }, [&] { s += x[k]; k += 2; }); return s; }));
  CHECK_FALSE(PROVEN(99, { return x[at[i]]; }));
  CHECK_FALSE(PROVEN(99, { return ik::select(at[i] > 0, x[i + 1], 0); }));
  CHECK_FALSE(PROVEN(99, { ik::Int k = at[i]; ik::return_if(k >= 99); return x[k]; }));
  // clang-format on
}

TEST_CASE("the library's kernels and the examples of groups need no check") {
  const int64_t n = GENERATE(37, 256, 1003);
  const std::string names = checked_kernels([&] {
    const auto a = ik::empty<float>({n, n});
    const auto b = ik::empty<float>({n, n});
    const auto thin = ik::empty<double>({n * n, 3});
    for (const int axis : {0, 1}) {
      ik::sum(a, axis), ik::argmax(a, axis), ik::sum(thin, axis), ik::cumsum(a, axis), ik::cumsum(thin, axis);
      ik::argsort(a, axis);
    }
    ik::var(a.transpose()), ik::dot(a, b), ik::cumsum(a.flip(0)), ik::matmul(a, b.transpose()), ik::matmul(a, b);
    ik::concatenate({a, b}, 1), ik::random::normal<float>(n, 1);
    ik::nn::conv2d(ik::empty<float>({2, 3, n, 40}), ik::empty<float>({10, 3, 3, 3}), {}, {.padding = 1});
    example::transpose(a, b), example::matmul(a, b, ik::empty_like(a)), example::softmax(a, b);
    example::nbody(ik::empty<float>({n, 4}), ik::empty<float>({n, 3}), 1);
    example::histogram(ik::empty<uint8_t>(n * n), ik::empty<uint32_t>(256));
  });
  INFO(names);
  CHECK(names.empty());
}

TEST_CASE("a checked gather keeps its wide accesses") {
  const ik::ir::Kernel kernel = test::last_kernel({.model = Target::Model::threads}, [] {
    const auto x = ik::empty<float>(99);
    const auto y = ik::empty<float>(99);
    const auto at = ik::empty<int32_t>(99);
    ik::launch(99, [&](I i) { y[i] = x[at[i]]; });
  });
  CHECK(kernel.reports.has_value());
  CHECK(kernel.schedule.vector_width == 4);
}

TEST_CASE("the least recently used kernels leave memory, but not those of a graph") {
  const test::Setting limit("ISOKERN_MAX_KERNELS", "8");
  const test::ScopedDevice device(
      {ik::detail::HostBackend::describe("cpu", "none"), {}, [] { return ik::cpu::open(1); }});
  const auto a = ik::zeros<int32_t>(1);
  const auto add = [&](int n) {
    const int64_t before = ik::device().stats().compilations;
    const auto view = a.reshape(1);
    ik::launch(1, [&](I i) { view[i] += ik::constant(n); });
    return ik::device().stats().compilations > before;
  };
  const ik::Graph graph = ik::record([&] { add(1000); });
  CHECK(add(100));
  for (int n = 1; n <= 100; n += 5) {
    CHECK(add(n));
    CHECK_FALSE(add(100));
  }
  graph.replay();
  CHECK(a.item() == 100 * 21 + 970 + 1000);
  CHECK_FALSE(add(96));
}

}  // namespace proofs_tests

// What the vectoriser makes of typical kernels. Whether that is right is the business of the conformance suite.
#include <fstream>

#include "backends/cpu/device.hpp"
#include "backends/cpu/generator.hpp"
#include "backends/llvm/printer.hpp"
#include "core/compiler/vectorize/vectorize.hpp"
#include "core/support/cores.hpp"
#include "core/support/scratch.hpp"
#include "tests/internal/mock_device.hpp"

namespace vectors_tests {

using namespace isokern::ir;

namespace {

using Floats = ik::Array<float>;
constexpr VectorUnit avx2{32, true, false, true};
constexpr VectorUnit avx512{64, true, true, true};

auto count(const Kernel& kernel, Op op) { return std::ranges::count(kernel.code, op, &Instr::op); }
int width_of(const Kernel& kernel) { return std::ranges::max(kernel.code, {}, &Instr::lanes).lanes; }

/// The vectorised kernel for `y[i] = body(i, x)`.
template <class T = float, class Body>
Kernel vectorized(const ik::Shape& shape, Body body, const VectorUnit& unit = avx2) {
  const auto launch = [&] {
    const auto x = ik::empty<T>(shape);
    const auto y = ik::empty<T>(shape);
    ik::launch(shape, [&](const ik::Index& i) { y[i] = body(i, x); });
  };
  return ik::cpu::vectorize(test::last_kernel(ik::cpu::target, launch), unit);
}

/// The instructions of the first innermost loop that has vectors.
std::vector<Instr> first_vector_loop(const Kernel& kernel) {
  const auto access = std::ranges::find(kernel.code, Op::load_lanes, &Instr::op);
  const auto opener = std::find_if(std::make_reverse_iterator(access), kernel.code.rend(),
                                   [](const Instr& instr) { return instr.op == Op::range; });
  const auto first = static_cast<Value>(opener.base() - kernel.code.begin());
  return {kernel.code.begin() + first, kernel.code.begin() + match_regions(kernel)[first - 1]};
}

const auto escape_time = [](const ik::Index& i, const Floats& x) {
  ik::Val<float> z = 0;
  ik::Val<float> steps = 0;
  ik::while_([&] { return steps < 99 && z < 2; }, [&] { z = z * z + x[i], steps += 1; });
  return steps;
};

}  // namespace

TEST_CASE("a divergent loop is vectorised, as wide as the processor's registers or twice that") {
  for (const VectorUnit& unit : {VectorUnit{16}, avx2, avx512}) {
    const Kernel kernel = vectorized(9999, escape_time, unit);
    CHECK((width_of(kernel) == unit.bytes / 4 || width_of(kernel) == unit.bytes / 2));
    CHECK(count(kernel, Op::any) > 0);
  }
  CHECK(describe_vectors(vectorized(9999, escape_time, {})) == "scalar");
}

TEST_CASE("the interior of a stencil has no condition, mask or gather") {
  const auto guarded = [](const ik::Index& i, const Floats& x) {
    return ik::select(i[1] == 0 || i[0] == 0, 0, x(i[0] - 1, i[1] - 1)) +
           ik::select(i[1] + 1 < 99, x(i[0], i[1] + 1), 1);
  };
  const auto clamped = [](const ik::Index& i, const Floats& x) {
    return x(i[0], ik::max(i[1] - 1, 0)) + x(ik::min(i[0] + 1, 98), ik::min(i[1] + 1, 98));
  };
  for (const Kernel& kernel : {vectorized({99, 99}, guarded), vectorized({99, 99}, clamped)}) {
    const std::vector<Instr> interior = first_vector_loop(kernel);
    CHECK(std::ranges::count(interior, Op::load_lanes, &Instr::op) == 2);
    CHECK(std::ranges::none_of(
        interior, [](const Instr& instr) { return instr.type == Type::boolean && instr.op != Op::constant; }));
    CHECK(std::ranges::count(interior, Op::gather, &Instr::op) == 0);
  }
}

TEST_CASE("a loop that all items share stays scalar inside, and only their own values are vectors") {
  const Kernel kernel = vectorized(9999, [](const ik::Index& i, const Floats& x) {
    ik::Val<float> sum = 0;
    for (const auto k : ik::range(ik::param(50))) sum += x[i] * ik::sqrt(x[k]);
    return sum;
  });
  CHECK(width_of(kernel) >= 8);
  CHECK(count(kernel, Op::any) + count(kernel, Op::gather) == 0);
  CHECK(std::ranges::none_of(kernel.code, [](const Instr& instr) { return instr.op == Op::sqrt && instr.lanes > 1; }));
}

TEST_CASE("a check does not keep a kernel scalar") {
  CHECK(width_of(vectorized(9999, [](const ik::Index& i, const Floats& x) {
          ik::check(x[i] >= 0, "{} is negative", x[i]);
          return x[i] * 2;
        })) >= 8);
}

TEST_CASE("a few items with loops are vectorised across their short rows") {
  const Kernel kernel = vectorized({99, 1}, [](const ik::Index& i, const Floats& x) {
    ik::Val<float> z = x(i[0], i[1]) + ik::cast<float>(i[0] + i[1]);
    for ([[maybe_unused]] const auto k : ik::range(50)) z = z * z;
    return z;
  });
  CHECK(kernel.schedule.unrolled_row == 1);
  CHECK(width_of(kernel) >= 8);
}

TEST_CASE("a loop that only gathers stays scalar") {
  CHECK(width_of(vectorized<int>(9999, [](const ik::Index& i, const ik::Array<int>& x) {
          ik::Val<int> sum = 0;
          for (const auto k : ik::range(x[i], x[9998 - i])) sum += x[x[k]];
          return sum;
        })) == 1);
}

TEST_CASE("scalar items that sum floats in a loop run in pairs") {
  const Kernel kernel = vectorized<double>(9999, [](const ik::Index& i, const ik::Array<double>& x) {
    ik::Val<double> sum = 0;
    for (const auto k : ik::range(ik::cast<int>(x[i]), ik::cast<int>(x[9998 - i])))
      sum += x[ik::bit_cast<int64_t>(x[k])];
    return sum;
  });
  CHECK(width_of(kernel) == 1);
  // Two sums in the pair's loop, one in the loop that finishes a pair's item, and one for items with no partner.
  CHECK(std::ranges::count_if(kernel.code,
                              [](const Instr& instr) { return instr.op == Op::add && is_float(instr.type); }) == 4);
}

TEST_CASE("an item that waits for another is not put into a vector with it") {
  CHECK(width_of(vectorized<int>(9999, [](const ik::Index& i, const ik::Array<int>& x) {
          ik::Val<float> heavy = ik::cast<float>(i);
          for (const auto k : ik::range(999)) heavy = ik::sqrt(heavy + ik::cast<float>(k));
          ik::while_([&] { return ik::atomic_cas(x[0], 0, 1) != 0; }, [] {});
          ik::atomic_exchange(x[0], 0);
          return ik::cast<int>(heavy);
        })) == 1);
}

TEST_CASE("the report names the line of a gather, and not that of an index that only wraps around") {
  const ik::detail::ScratchFolder folder;
  const test::Setting dumping("ISOKERN_DUMP", folder.path());
  const std::string report = describe_vectors(vectorized(9999, [](const ik::Index& i, const Floats& x) {
    const ik::Val<float> next = ik::exp(x[(i + 1) % 9999]);
    return ik::exp(x[ik::cast<int>(next)]);
  }));
  CHECK(report.ends_with(" lanes; gathers at vectors.cpp:" + std::to_string(__LINE__ - 2)));
}

TEST_CASE("the parts of complex numbers are stored together, and halves are converted by the processor") {
  const Kernel complex =
      vectorized<std::complex<float>>(9999, [](const ik::Index& i, const auto& x) { return x[i] * x[i] * x[i]; });
  CHECK(std::ranges::any_of(complex.code,
                            [](const Instr& instr) { return instr.op == Op::store_lanes && instr.args.size() == 5; }));
  const auto twice = [](const ik::Index& i, const auto& x) { return x[i] + x[i]; };
  CHECK(count(vectorized<ik::half>(9999, twice), Op::to_half) > 0);
  CHECK(count(vectorized<ik::half>(9999, twice, {16}), Op::to_half) == 0);
}

TEST_CASE("the slow path of a function is printed once, however often it is called") {
  const Kernel kernel = vectorized(9999, [](const ik::Index& i, const Floats& x) {
    ik::Val<float> value = x[i];
    for (int k = 0; k < 20; ++k) value = ik::sin(value + x[i]);
    return value;
  });
  const std::string source = ik::llvm::print(kernel, {"avx2", avx2, false, ""});
  CHECK(test::has(source, "void @cold.0("));
  CHECK_FALSE(test::has(source, "void @cold.1("));
}

TEST_CASE("the least CPU quota of a process's control groups counts, rounded up") {
  const ik::detail::ScratchFolder folder;
  const std::filesystem::path root = folder.path();
  const auto write = [&](const char* name, const char* text) {
    std::filesystem::create_directories((root / name).parent_path());
    std::ofstream(root / name) << text;
  };
  CHECK(ik::detail::cores_in_quota(root) == std::nullopt);
  write("proc/self/cgroup", "0::/pod/job\n");
  write("sys/fs/cgroup/pod/job/cpu.max", "max 100000\n");
  CHECK(ik::detail::cores_in_quota(root) == std::nullopt);
  write("sys/fs/cgroup/cpu.max", "800000 100000\n");
  write("sys/fs/cgroup/pod/cpu.max", "250000 100000\n");
  CHECK(ik::detail::cores_in_quota(root) == 3);

  write("proc/self/cgroup", "5:cpuset:/pod\n4:cpu,cpuacct:/docker/1f\n");
  write("sys/fs/cgroup/cpu/cpu.cfs_period_us", "100000\n");
  write("sys/fs/cgroup/cpu/cpu.cfs_quota_us", "-1\n");
  CHECK(ik::detail::cores_in_quota(root) == std::nullopt);
  write("sys/fs/cgroup/cpu/cpu.cfs_quota_us", "50000\n");
  CHECK(ik::detail::cores_in_quota(root) == 1);
  std::filesystem::remove_all(root / "proc");
  std::filesystem::remove_all(root / "sys");
}

}  // namespace vectors_tests

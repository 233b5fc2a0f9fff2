// What the lowered code looks like. Whether it is right is the conformance suite's business.
#include <algorithm>

#include "backends/cpu/generator.hpp"
#include "conformance/cases/functions.hpp"
#include "core/ir/kernel.hpp"
#include "tests/internal/mock_device.hpp"

namespace lowering_tests {

using namespace isokern::ir;

namespace {

using Floats = ik::Array<float>;
constexpr Target gpu{.model = Target::Model::threads};

auto count(const Kernel& kernel, Op op) { return std::ranges::count(kernel.code, op, &Instr::op); }

bool computes_with_64_bits(const Kernel& kernel) {
  return std::ranges::any_of(kernel.code, [](const Instr& instr) { return bytes(instr.type) == 8; });
}

/// The kernel for `body(i, y, x)` over `shape`, where the arrays are `view` of new ones of shape `stored`.
template <class View, class Body>
Kernel lowered(const ik::Shape& stored, View view, Body body, const ik::LaunchOptions& options = {}) {
  return test::last_kernel(gpu, [&] {
    const Floats y = view(ik::empty<float>(stored));
    const Floats x = view(ik::empty<float>(stored));
    ik::launch(
        y.shape(), [&](const ik::Index& i) { body(i, y, x); }, options);
  });
}

const ik::LaunchOptions unchecked{.checked = false};
const auto whole = [](const Floats& a) { return a; };
const auto twice = [](const ik::Index& i, const Floats& y, const Floats& x) { y[i] = 2 * x[i]; };

}  // namespace

TEST_CASE("contiguous arrays collapse to one axis, with 32-bit indices and 16 bytes a thread") {
  const auto by_coordinates = [](const ik::Index& i, const Floats& y, const Floats& x) {
    y(i.coords()) = 2 * x(i.coords());
  };
  const Kernel flat = lowered(105, whole, twice);
  CHECK(flat.schedule.vector_width == 4);
  CHECK(count(flat, Op::load_wide) == 1);
  CHECK(count(flat, Op::store_wide) == 1);
  CHECK(count(flat, Op::mul_hi) == 0);
  CHECK_FALSE(computes_with_64_bits(flat));
  CHECK(print(lowered({3, 1, 5, 7}, whole, twice)) == print(flat));
  CHECK(print(lowered({3, 1, 5, 7}, whole, by_coordinates)) == print(flat));
}

TEST_CASE("a thread has as many lanes as fill 16 bytes of its widest array") {
  const auto lanes = []<class From, class To>(From, To) {
    return test::last_kernel(gpu,
                             [] {
                               const auto x = ik::empty<From>(99);
                               const auto y = ik::empty<To>(99);
                               ik::launch(99, [&](const ik::Index& i) { y[i] = ik::cast<To>(x[i]); });
                             })
        .schedule.vector_width;
  };
  CHECK(lanes(int8_t{}, bool{}) == 16);
  CHECK(lanes(int16_t{}, int8_t{}) == 8);
  CHECK(lanes(int8_t{}, double{}) == 2);
}

TEST_CASE("accesses are wide only where they are aligned") {
  const auto columns = [](int64_t first) { return [=](const Floats& a) { return a.slice(1, first, 30); }; };
  CHECK(lowered({5, 32}, columns(4), twice).schedule.vector_width == 4);
  CHECK(lowered({5, 32}, columns(1), twice).schedule.vector_width == 1);
  CHECK(lowered({5, 33}, columns(0), twice).schedule.vector_width == 1);

  const Kernel stencil = lowered(
      {5, 32}, whole,
      [](const ik::Index& i, const Floats& y, const Floats& x) {
        y[i] = x(i[0] + 1, i[1]) + x(i[0], i[1] + 4) + x(i[0], i[1] + 1);
      },
      unchecked);
  CHECK(count(stencil, Op::load_wide) == 2);
}

TEST_CASE("a large launch on unaligned views has wide bodies where they are in step") {
  const Kernel kernel = lowered(
      {70, 83}, [](const Floats& a) { return a.slice(1, 1, 80); }, twice);
  CHECK(count(kernel, Op::load_wide) == 1);
  CHECK(count(kernel, Op::store_wide) == 1);
  CHECK(kernel.schedule.grid.peel == 3);
}

TEST_CASE("a large launch on column-major arrays is the same kernel as on row-major ones") {
  const auto reversed = [](const Floats& a) { return a.transpose(); };
  CHECK(print(lowered({21, 30, 9}, reversed, twice)) == print(lowered({21, 30, 9}, whole, twice)));
}

TEST_CASE("a large launch that cannot be wide still has four items a thread") {
  const Kernel kernel = lowered(
      {2000, 4}, [](const Floats& a) { return a.slice(1, 0, 3).flip(1); }, twice);
  CHECK(kernel.schedule.grid.tiles == 4 * kernel.schedule.grid.threads);
  CHECK(count(kernel, Op::store) == 4 + 1);
  CHECK_FALSE(computes_with_64_bits(kernel));
}

TEST_CASE("the four items of a stencil's thread share their loads") {
  const Kernel kernel = lowered(
      {40, 40, 41}, whole,
      [](const ik::Index& i, const Floats& y, const Floats& x) {
        const auto at = [&](int a, int b) { return x(i[0] + a, i[1] + b, i[2]); };
        y[i] = at(1, 1) + at(0, 1) + at(2, 1) + at(1, 0) + at(1, 2);
      },
      unchecked);
  CHECK(count(kernel, Op::load) == 12 + 5);  // and those of the edges' loop
  CHECK_FALSE(computes_with_64_bits(kernel));
}

TEST_CASE("an aligned transpose is wide in both directions, whichever is written across") {
  const auto check = []<class T>(T, int side) {
    for (const bool writes_across : {false, true}) {
      const Kernel kernel = test::last_kernel(gpu, [&] {
        const auto across = ik::empty<T>({80, 96}).transpose();
        const auto along = ik::empty<T>({96, 80});
        ik::launch({96, 80}, [&](const ik::Index& i) {
          (writes_across ? across : along)[i] = (writes_across ? along : across)[i];
        });
      });
      CHECK(count(kernel, Op::load_wide) == side);
      CHECK(count(kernel, Op::store_wide) == side);
    }
  };
  check(int8_t{}, 8);
  check(float{}, 4);
  check(double{}, 2);
}

TEST_CASE("an unaligned transpose goes through shared memory, where the target has groups and barriers") {
  const auto shared_bytes = [](const Target& target) {
    const Kernel kernel = test::last_kernel(target, [] {
      const auto x = ik::empty<float>({81, 97}).transpose();
      const auto y = ik::empty<float>({97, 81});
      ik::launch(y.shape(), [&](const ik::Index& i) { y[i] = x[i]; });
    });
    return declared_bytes(kernel, Space::shared);
  };
  CHECK(shared_bytes(gpu) > 0);
  CHECK(shared_bytes({.model = Target::Model::threads, .has_large_groups = false}) == 0);
  CHECK(shared_bytes({.model = Target::Model::threads, .workarounds = {ik::ir::Workaround::barrier_loads}}) == 0);
}

TEST_CASE("a tile's key does not depend on the order in which operands were evaluated") {
  const auto key_of = [](const Target& target, bool reversed) {
    return key(test::last_kernel(target, [&] {
      const auto a = ik::empty<float>({101, 101}).transpose();
      const auto b = ik::empty<float>({101, 101}).transpose();
      const auto y = ik::empty<float>({101, 101});
      ik::launch(y.shape(), [&](const ik::Index& i) {
        ik::Val<float> right;
        if (reversed) right = b[i] * 3.0F;
        const ik::Val<float> left = ik::abs(a[i]);
        if (!reversed) right = b[i] * 3.0F;
        y[i] = left - right;
      });
    }));
  };
  for (const Target& target : {gpu, Target{}}) CHECK(key_of(target, true) == key_of(target, false));
}

TEST_CASE("a CPU streams only a huge array that the kernel does not read") {
  const auto streams = [](int64_t size, bool adds) {
    const Kernel kernel = test::last_kernel({}, [&] {
      const auto y = ik::empty<float>(size);
      ik::launch(size, [&](const ik::Index& i) { y[i] = adds ? y[i] + 1 : ik::Val<float>(1); });
    });
    return kernel.arrays[0].nontemporal;
  };
  CHECK(streams(1 << 24, false));
  CHECK_FALSE(streams(1 << 24, true));
  CHECK_FALSE(streams(1 << 23, false));
}

TEST_CASE("strided views and changing divisors divide by multiply and shift") {
  const Kernel strided = lowered(
      {3, 5, 7}, [](const Floats& a) { return a.transpose(); }, twice);
  CHECK(count(strided, Op::mul_hi) == 2);
  const Kernel user =
      lowered(99, whole, [](const ik::Index& i, const Floats& y, const Floats& x) { y[i] = x[i % ik::param(7)]; });
  for (const Kernel& kernel : {strided, user}) {
    CHECK(count(kernel, Op::div) + count(kernel, Op::rem) == 0);
    CHECK_FALSE(computes_with_64_bits(kernel));
  }
}

TEST_CASE("indices are 32-bit up to 2^31 - 1 items, and 64-bit from there") {
  const auto over = [](int64_t items) {
    return test::last_kernel(gpu, [&] {
      const auto a = ik::empty<float>(1);
      ik::launch(items, [&](const ik::Index& i) { ik::if_(i == 5, [&] { a[0] = 1; }); });
    });
  };
  CHECK_FALSE(computes_with_64_bits(over(INT32_MAX)));
  CHECK(computes_with_64_bits(over(int64_t{INT32_MAX} + 1)));
}

TEST_CASE("only a load that may go unused and may be out of range is guarded") {
  const auto guards = [](auto body) {
    return count(lowered(
                     99, [](const Floats& a) { return a.flip(0); }, body, unchecked),
                 Op::load_if);
  };
  CHECK(guards([](auto& i, auto& y, auto& x) { y[i] = x[i + 1]; }) == 0);
  CHECK(guards([](auto& i, auto& y, auto& x) { y[i] = ik::select(i > 0, x[i - 1], x[i]); }) == 1);
  CHECK(guards([](auto& i, auto& y, auto& x) { ik::if_(i > 0, [&] { y[i] = x[i - 1]; }); }) == 0);
  const auto sum = [](bool may_leave) {
    return [=](auto& i, auto& y, auto& x) {
      ik::Val<float> total;
      for (const ik::Int k : ik::range(i)) total += x[k];
      if (may_leave) ik::return_if(i > 5);
      y[i] = total;
    };
  };
  CHECK(guards(sum(false)) == 0);
  CHECK(guards(sum(true)) == 1);
}

TEST_CASE("arrays are marked aliased only if they overlap and one is written") {
  const auto aliased = [](int64_t read_from) {
    return test::last_kernel(gpu,
                             [&] {
                               const auto a = ik::empty<float>(20);
                               ik::launch(
                                   10, [&](const ik::Index& i) { a.slice(0, 0, 10)[i] = a.slice(0, read_from, 20)[i]; },
                                   unchecked);
                             })
        .arrays[0]
        .aliased;
  };
  CHECK(aliased(9));
  CHECK_FALSE(aliased(10));
}

TEST_CASE("complex numbers and halves move 16 bytes at once") {
  const auto check = []<class T>(T, int lanes) {
    const Kernel kernel = test::last_kernel(gpu, [] {
      const auto x = ik::empty<T>(99);
      const auto y = ik::empty<T>(99);
      ik::launch(99, [&](const ik::Index& i) { y[i] = x[i] * x[i]; });
    });
    CHECK(kernel.schedule.vector_width == lanes);
    CHECK(count(kernel, Op::load_wide) == 1);
    CHECK(count(kernel, Op::store_wide) == 1);
  };
  check(ik::half(), 8);
  check(std::complex<float>(), 2);
  check(std::complex<double>(), 1);
}

TEST_CASE("no float function uses double, and each keeps four lanes") {
  for (const auto& function : ik::conformance::functions<float>()) {
    const Kernel kernel = lowered(
        99, whole, [&](const ik::Index& i, const Floats& y, const Floats& x) { y[i] = function.apply(x[i], y[i]); });
    INFO(function.name);
    CHECK_FALSE(uses(kernel, Type::f64));
    CHECK((kernel.schedule.vector_width == 4 || function.name.ends_with("gamma")));
  }
}

TEST_CASE("Math::fast contracts and uses the hardware's functions, but leaves definitions alone") {
  const auto with = [](ik::Math math, bool has_fast_functions) {
    return test::last_kernel({.model = Target::Model::threads, .has_fast_functions = has_fast_functions}, [&] {
      const Floats a = ik::empty<float>(1);
      ik::launch({}, [&](const ik::Index&) { a[0] = 1 - log(a[0]) * 3; },
                 {.math = math, .specialize = ik::Specialize::never});
    });
  };
  CHECK(count(with(ik::Math::exact, true), Op::fast_log2) == 0);
  CHECK(count(with(ik::Math::fast, true), Op::fast_log2) == 1);
  CHECK(count(with(ik::Math::fast, false), Op::fma) == count(with(ik::Math::exact, false), Op::fma) + 1);
}

TEST_CASE("the members of a struct share one address, and load together") {
  struct Atom {
    float x, y, z;
    int type;
  };
  const Kernel kernel = test::last_kernel(gpu, [] {
    const auto atoms = ik::empty<Atom>(100);
    const Floats out = ik::empty<float>(9);
    ik::launch(9, [&](const ik::Index& i) {
      ik::Val<float> sum = 0;
      for (const auto k : ik::range(100))
        sum += atoms.field(&Atom::x)[k] * atoms.field(&Atom::z)[k] + ik::cast<float>(atoms.field(&Atom::type)[k]);
      out[i] = sum;
    });
  });
  CHECK(count(kernel, Op::load_wide) == 1);
  CHECK(count(kernel, Op::load) == 0);
  CHECK(std::ranges::none_of(kernel.arguments, [](const Argument& each) { return test::has(each.name, "stride"); }));
}

TEST_CASE("a function that does not change in a loop leaves it, with its loads") {
  const Kernel kernel = lowered(9, whole, [](const ik::Index& i, const Floats& y, const Floats& x) {
    for (const auto j : ik::range(ik::param(3))) {
      for (const auto k : ik::range(ik::param(4))) y[i] += ik::sin(x[i]) * ik::cast<float>(j + k);
    }
  });
  // The loops of sin's own slow path lie in its rare branch.
  const auto rare = std::ranges::find_if(kernel.code, is_rare);
  REQUIRE(rare != kernel.code.end());
  CHECK(std::none_of(kernel.code.begin(), rare, [](const Instr& instr) { return is_loop(instr.op); }));
}

TEST_CASE("atomics on a small array go to shared memory, unless their results are used") {
  const auto histogram = [](const Target& target, int64_t slots, bool uses_result) {
    return test::last_kernel(target, [&] {
      const auto keys = ik::empty<int>(1 << 20);
      const auto bins = ik::empty<int>(slots);
      ik::launch(
          keys.shape(),
          [&](const ik::Index& i) {
            const ik::Val<int> old = ik::atomic_add(bins[keys[i]], 1);
            if (uses_result) keys[i] = old;
          },
          unchecked);
    });
  };
  CHECK(histogram(gpu, 256, false).schedule.kind == Schedule::Kind::privatized);
  CHECK(histogram(gpu, 256, true).private_copies.empty());
  CHECK(histogram(gpu, 1 << 16, false).private_copies.empty());
  // On a CPU, only the flush is atomic.
  const Kernel on_cpu = histogram({}, 256, false);
  CHECK(on_cpu.private_copies.size() == 1);
  CHECK(count(ik::cpu::vectorize(on_cpu, {}), Op::atomic) == 1);
}

TEST_CASE("the members of a short row load together, also at an index that is a variable") {
  const Kernel kernel = test::last_kernel(gpu, [] {
    const Floats points = ik::empty<float>({100, 4});
    const auto at = ik::empty<int>(9);
    const Floats out = ik::empty<float>(9);
    ik::launch(
        9,
        [&](const ik::Index& i) {
          ik::Val<int> j = 0;
          ik::if_(i > 0, [&] { j = at[i]; });
          out[i] = points(j, 0) + points(j, 1) + points(j, 2);
        },
        unchecked);
  });
  CHECK(count(kernel, Op::load_wide) == 1);
}

TEST_CASE("an item that reads a whole short row loads it at once, though its stores could be merged instead") {
  const Kernel kernel = test::last_kernel(gpu, [] {
    const Floats rows = ik::empty<float>({9999, 4});
    const Floats out = ik::empty<float>(9999);
    ik::launch(9999, [&](const ik::Index& i) { out[i] = rows(i, 0) * rows(i, 1) + rows(i, 2) * rows(i, 3); });
  });
  CHECK(count(kernel, Op::load_wide) == 1);
  CHECK(count(kernel, Op::load) == 0);
}

TEST_CASE("a read that may go unused is not guarded where its subscripts are proven") {
  const Kernel kernel = lowered({9, 7}, whole, [](const ik::Index& i, const Floats& y, const Floats& x) {
    y[i] = ik::select(i[1] > 0, x(i[0], i[1] - 1), x(8 - i[0], i[1]));
  });
  CHECK(count(kernel, Op::load_if) == 1);
}

}  // namespace lowering_tests

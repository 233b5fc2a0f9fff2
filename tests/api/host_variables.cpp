// A host variable that a device branch or loop changes is refused if the kernel depends on it, and only then.
#include <atomic>
#include <csignal>
#include <functional>
#include <map>
#include <memory>
#include <thread>
#include <utility>

#include "tests/support.hpp"

namespace host_variables_tests {

namespace {

using I = const ik::Index&;
using Number = ik::Val<int32_t>;
using Numbers = std::vector<int32_t>;
using Kernel = std::function<void(I, const ik::Array<int32_t>&)>;

Numbers results(const Kernel& kernel) {
  const auto out = ik::zeros<int32_t>(4);
  ik::launch(4, [&](I i) { kernel(i, out); });
  return out.to_vector();
}

/// The error must name `line`, at every launch.
void check_refused(unsigned line, const std::string& phrase, const Kernel& kernel) {
  for (int launch = 0; launch < 2; ++launch)
    test::check_fails<ik::KernelError>([&] { results(kernel); }, line, {phrase});
}

void check_refused(unsigned line, const Kernel& kernel) { check_refused(line, "changes a host variable", kernel); }

/// The number of the line that is `lines` below this one.
unsigned below(unsigned lines, unsigned line = __builtin_LINE()) { return line + lines; }

void repeat(int count, const std::function<void()>& body, ik::Location where = ik::Location::here()) {
  for ([[maybe_unused]] const ik::Int k : ik::range(count, where)) body();
}

/// AddressSanitizer may keep variables away from their frames.
bool has_fake_stack() {
  const std::array<volatile char, 2> variable{};
  const auto distance = reinterpret_cast<intptr_t>(__builtin_frame_address(0)) - reinterpret_cast<intptr_t>(&variable);
  return std::abs(distance) > 4096;
}

}  // namespace

#define KERNEL [&]([[maybe_unused]] I i, const ik::Array<int32_t>& out)

// The errors name lines.
// clang-format off

TEST_CASE("a host variable that a branch changes") {
  ON_EVERY_DEVICE();
  check_refused(below(2), KERNEL {
    int sign = 1;
    ik::if_(i > 1, [&] { out[i] = 1, sign = -1; });
    out[i] += sign;
  });
  check_refused(below(2), KERNEL {
    const auto flag = std::make_unique<bool>();
    ik::if_(i > 1, [&] { out[i] = 1, *flag = true; });
    if (*flag) out[i] += 1;
  });
  check_refused(below(2), KERNEL {  // the second side restores the first value
    int side = 0;
    out[i] = ik::cond(i > 1, [&] { return side = 1; }, [&] { return side = 0; });
    out[i] += side;
  });
  check_refused(below(2), KERNEL {  // only the other side depends on it
    int step = 1;
    ik::if_(i > 1, [&] { out[i] = 1, step = 2; }, [&] { out[i] = step; });
  });
  check_refused(below(3), KERNEL {  // only a later branch does
    int step = 1;
    ik::if_(i > 0, [&] { out[i] = 1; });
    ik::if_(i > 1, [&] { out[i] = 2, step = 2; });
    ik::if_(i > 2, [&] { out[i] = step; });
  });
  check_refused(below(3), KERNEL {
    int step = 1;
    repeat(2, [&] {
      ik::if_(i > 1, [&] { out[i] = 2, step = 2; });
      out[i] += step;
      step = 1;
    });
  });
}

TEST_CASE("a change of array, of variable or of text counts too") {
  ON_EVERY_DEVICE();
  const auto a = ik::zeros<int32_t>(4), b = ik::zeros<int32_t>(4);
  check_refused(below(2), KERNEL {
    const ik::Array<int32_t>* from = &a;
    ik::if_(i > 1, [&] { out[i] = 1, from = &b; });
    out[i] += from->flip(0)[i];
  });
  check_refused(below(3), KERNEL {
    Number x = 1, y = 2;
    const Number* chosen = &x;
    ik::if_(i > 1, [&] { out[i] = 1, chosen = &y; });
    out[i] += *chosen;
  });
  check_refused(below(2), KERNEL {
    std::string text = "low";
    ik::if_(i > 1, [&] { out[i] = 1, text = "high"; });
    ik::print("{}", text);
  });
}

TEST_CASE("a host variable that a loop changes") {
  ON_EVERY_DEVICE();
  check_refused(below(2), KERNEL {
    int count = 0;
    repeat(10, [&] { out[i] += 1, ++count; });
    out[i] /= count;
  });
  check_refused(below(2), KERNEL {
    int sign = 1;
    repeat(10, [&] { out[i] += sign, sign = -sign; });
  });
  check_refused(below(3), KERNEL {
    repeat(2, [&] {
      int count = 0;
      repeat(3, [&] { out[i] += 1, ++count; });
      out[i] += count;
    });
  });
}

TEST_CASE("a cap on the iterations that is a host variable") {
  ON_EVERY_DEVICE();
  for (const int cap : {3, 1000, 100000}) {
    check_refused(below(2), KERNEL {
      const auto it = std::make_unique<int>();
      ik::while_([&] { return out[i] < 9 && *it < cap; }, [&] { out[i] += 1, ++*it; });
    });
  }
}

TEST_CASE("a counter on the stack that shows only after many iterations") {
  INFO("under AddressSanitizer, this needs ASAN_OPTIONS=detect_stack_use_after_return=0");
  REQUIRE_FALSE(has_fake_stack());
  const ik::UseDevice use(ik::device("reference"));
  check_refused(below(2), KERNEL {
    int count = 0;
    repeat(9, [&] { out[i] += ++count / 5000; });
  });
  check_refused(below(2), KERNEL {
    int it = 0;
    repeat(9, [&] { ik::break_if(++it > 200000), out[i] += 1; });
  });
}

TEST_CASE("a variable from outside the lambda") {
  ON_EVERY_DEVICE();
  int seed = 0;
  const auto out = ik::zeros<int32_t>(4);
  CHECK_FAILS(ik::KernelError, ik::launch(4, [&](I i) { out[i] = seed++, ik::if_(i > 1, [&] { out[i] += 1; }); }), "host variable");
  CHECK_FAILS(ik::KernelError, ik::launch(4, [&](I i) { ik::if_(i > 1, [&] { out[i] = seed++; }); }), "this ik::if_");
  CHECK_FAILS(ik::KernelError, ik::launch(4, [&](I i) { repeat(3, [&] { out[i] += 1, ++seed; }), out[i] = seed; }), "this ik::range");
  bool found = false;
  CHECK_FAILS(ik::KernelError, ik::launch(4, [&](I i) { ik::if_(i > 1, [&] { out[i] = 1, found = true; }), out[i] += found ? 1 : 0; }), "this ik::if_");
  CHECK(out.to_vector() == Numbers{0, 0, 0, 0});
}

TEST_CASE("a lambda that throws or crashes when a body is skipped") {
  ON_EVERY_DEVICE();
  check_refused(below(2), KERNEL {
    std::map<int, int> table;
    ik::if_(i > 1, [&] { out[i] = 1, table[0] = 5; });
    out[i] += table.at(0);
  });

  struct sigaction before = {}, after = {};
  sigaction(SIGABRT, nullptr, &before);
  check_refused(below(2), KERNEL {
    bool filled = false;
    ik::if_(i > 1, [&] { out[i] = 1, filled = true; });
    if (!filled) std::raise(SIGABRT);
  });
  sigaction(SIGABRT, nullptr, &after);
  CHECK(before.sa_handler == after.sa_handler);
}

TEST_CASE("host variables are checked wherever a lambda is traced") {
  ON_EVERY_DEVICE();
  const auto x = ik::ones<float>(4);
  const auto wrong = [](ik::Val<float> v, ik::Location where = ik::Location::here()) {
    float scale = 1;
    ik::if_({v > 0, where}, [&] { v += 1, scale = 2; });
    return v * scale;
  };
  using G = const ik::Group&;
  CHECK_FAILS(ik::KernelError, (void)ik::map([&](auto v) { return wrong(v); }, x), "host variable");
  CHECK_FAILS(ik::KernelError, (void)ik::generate(4, [&](I i) { return wrong(x[i]); }), "host variable");
  CHECK_FAILS(ik::KernelError, ik::launch_reduce(4, [&](I i) { return wrong(x[i]); }, ik::Sum{}), "host variable");
  CHECK_FAILS(ik::KernelError, ik::launch(4, [&](I i) { x[i] = ik::derivative([&](auto v) { return wrong(v); }, x[i]); }), "host variable");
  CHECK_FAILS(ik::KernelError, ik::launch_groups(1, 4, [&](G g) { x[g.local()] = wrong(x[g.local()]); }), "host variable");
  CHECK_FAILS(ik::KernelError, ik::launch_groups(1, 4, [&](G g) { x[g.local()] = g.reduce(x[g.local()], [&](auto a, auto b) { return wrong(a) + b; }); }), "host variable");
  CHECK_FAILS(ik::KernelError, ik::scan(x, [&](auto a, auto b) { return wrong(a) + b; }), "host variable");
}

TEST_CASE("an ik::while_ that can never end") {
  ON_EVERY_DEVICE();
  check_refused(below(1), "can never end", KERNEL {
    ik::while_([] { return true; }, [&] { out[i] += 1; });
  });
  check_refused(below(1), "can never end", KERNEL {
    ik::while_([&] { return out[i] < 3 || true; }, [&] { repeat(2, [&] { ik::break_if(out[i] > 0); }), ik::return_if(false); });
  });

  bool again = false;
  const Kernel depends = KERNEL { ik::while_([&] { return again; }, [&] { out[i] += 1; }); };
  CHECK(results(depends) == Numbers{0, 0, 0, 0});
  again = true;
  check_refused(__LINE__ - 3, "can never end", depends);

  CHECK(results(KERNEL { ik::while_([] { return true; }, [&] { ik::break_if(out[i] >= i), out[i] += 1; }); }) == Numbers{0, 1, 2, 3});
  CHECK(results(KERNEL { ik::while_([] { return true; }, [&] { repeat(2, [&] { ik::return_if(++out[i] > i); }); }); }) == Numbers{1, 2, 3, 4});
  CHECK(results(KERNEL { ik::Val<bool> go = true; ik::while_([&] { return go; }, [&] { go = ++out[i] < 2; }); }) == Numbers{2, 2, 2, 2});
}

// clang-format on

TEST_CASE("host variables that the kernel does not depend on may change") {
  ON_EVERY_DEVICE();
  int traces = 0;
  const Kernel kernel = KERNEL {
    int j = 0;
    std::map<int, int> squares;
    const auto square = [&](int n) { return squares.try_emplace(n, n * n).first->second; };
    repeat(2, [&] {
      int weight = 1;
      for (j = 0; j < 2; ++j, weight *= 2) out[i] += weight * square(j + 1);
      ++traces;
    });
    ik::if_(i > 1, [&] { out[i] += square(3), j = 7; });
    for (j = 0; j < 2; ++j) out[i] += square(j + 2);
  };
  CHECK(results(kernel) == Numbers{31, 31, 40, 40});
}

TEST_CASE("views, arrays, expressions and messages in and around bodies are no host variables") {
  ON_EVERY_DEVICE();
  const auto a = ik::arange<int32_t>(0, 8);
  const auto tripled = a * 3;
  std::optional<ik::Array<int32_t>> made;
  const Kernel kernel = KERNEL {
    made.emplace(ik::array(Numbers{0, 0, 0, 0}));
    repeat(2, [&] {
      const auto own = ik::local<int32_t>(8000);
      own[i] = a.slice(0, 4, 8)[i] + tripled[i] + ik::array(Numbers{1, 1, 1, 1})[i];
      ik::check(own[i] > 0, "item {}", i);
      out[i] += own[i];
    });
    ik::check(i >= 0, "no item is negative");
    (*made)[i] = out[i] + tripled[i] + a.slice(0, 4, 8)[i];
  };
  CHECK(results(kernel) == Numbers{10, 18, 26, 34});
  CHECK(made->to_vector() == Numbers{14, 26, 38, 50});
}

TEST_CASE("a derivative whose function is active only in a body") {
  ON_EVERY_DEVICE();
  const auto function = [](const ik::Val<float>& x) {
    ik::Val<float> y = 1;
    repeat(3, [&] { y *= x; });
    return y * y;
  };
  CHECK(ik::derivative(function, ik::full<float>(1, 2)).item() == 192);
}

TEST_CASE("how often a lambda is traced does not depend on the device") {
  std::vector<std::array<int, 3>> first_launches;
  for (const ik::Device& device : ik::devices()) {
    const auto out = ik::zeros<int32_t>(4, device);
    int plain = 0;
    ik::launch(4, [&](I i) { out[i] = ++plain; });
    CHECK(plain == 1);

    std::array<int, 3> counts{};
    const auto kernel = [&](I i) {
      ++counts[0];
      repeat(2, [&] { out[i] += 1, ++counts[1]; });
      ik::if_(i > 1, [&] { out[i] += 1, ++counts[2]; });
    };
    ik::launch(4, kernel);
    first_launches.push_back(std::exchange(counts, {}));
    CHECK(first_launches.back() == first_launches.front());
    ik::launch(4, kernel, {.checked = true});
    CHECK(counts == std::array{1, 1, 1});
    CHECK(out.to_vector() == Numbers{5, 5, 7, 7});
  }
}

TEST_CASE("threads check kernels at the same time") {
  std::atomic<int> refusals = 0;
  const auto work = [&] {
    const ik::UseDevice use(ik::device("reference"));
    const Kernel wrong = KERNEL {
      int count = 0;
      ik::if_(i > 1, [&] { out[i] += 1, ++count; });
      out[i] = count;
    };
    for (int k = 0; k < 10; ++k)
      refusals += test::has(test::message_of<ik::KernelError>([&] { results(wrong); }), "host variable") ? 1 : 0;
  };
  std::thread other(work);
  work();
  other.join();
  CHECK(refusals == 20);
}

}  // namespace host_variables_tests

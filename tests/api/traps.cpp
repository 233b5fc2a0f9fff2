// Code that looks like C++ but would act otherwise is refused, and its sound look-alikes are not.
#include <functional>

#include "tests/support.hpp"

namespace {

using I = const ik::Index&;
using Number = ik::Val<int32_t>;
using Numbers = std::vector<int32_t>;
using Out = const ik::Array<int32_t>&;
using Cells = ik::Local<int32_t>;

template <class Kernel>
Numbers results(const Kernel& kernel) {
  const auto out = ik::zeros<int32_t>(4);
  ik::launch(4, [&](I i) { kernel(i, out); });
  return out.to_vector();
}

/// Its result is made before its effect.
Number take(Number& counter) {
  Number old = counter;
  counter += 1;
  return old;
}

/// Its effect does not feed its result.
ik::Val<bool> note_and_test(Number& note, I i) {
  note = 7;
  return i > 1;
}

/// It changes only what it declares.
Number triangle(ik::Int n) {
  const Cells sum = ik::local<int32_t>(1);
  ik::while_([&] { return n > 0; }, [&] { sum[0] += ik::cast<int32_t>(n--); });
  return sum[0];
}

void stop_at(const ik::Int& k, int limit) { ik::break_if(k == limit); }

Number first_of(Cells cells) { return cells[0]; }
void set_first(Cells cells, int32_t value) { cells[0] = value; }

}  // namespace

#define RESULTS(...) results([&]([[maybe_unused]] I i, [[maybe_unused]] Out out) { __VA_ARGS__; })
#define CHECK_REFUSED(phrase, ...) CHECK_FAILS(ik::KernelError, RESULTS(__VA_ARGS__), phrase)

// The errors name lines.
// clang-format off

TEST_CASE("an effect in an operand of select, && or ||") {
  ON_EVERY_DEVICE();
  CHECK_REFUSED("ik::cond", out[i] = ik::select(i > 1, ik::atomic_add(out[0], 1), -1));
  CHECK_REFUSED("an atomic operation", out[i] = ik::select(i > 1, -1, ik::atomic_add(out[0], 1) + 1));
  CHECK_REFUSED("an atomic operation", Number x; out[i] = ik::select(i > 1, x, ik::atomic_max(out[0], 1)));
  CHECK_REFUSED("a store", ik::select(i > 1, out[i] = 1, 0));
  CHECK_REFUSED("a store", const Cells t = ik::local<int32_t>(1); ik::select(i > 1, t[0] += 1, 0));
  CHECK_REFUSED("an assignment", Number n; out[i] = ik::select(n < 3, n++, 0));
  CHECK_REFUSED("an assignment", Number n; out[i] = ik::select(i > 1, take(n), 0));
  CHECK_REFUSED("an ik::print", Number n; out[i] = ik::select(i > 1, (ik::print("x"), n), 0));
  CHECK_REFUSED("an early exit", Number n; out[i] = ik::select(i > 1, n, (ik::return_if(i > 2), 1)));
  CHECK_REFUSED("this &&", ik::return_if(i > 1 && ik::atomic_add(out[0], 1) == 0));
  CHECK_REFUSED("this ||", Number n; ik::return_if(i > 1 || ++n > 0));
  CHECK_REFUSED("an ik::check", ik::return_if(i > 1 && (ik::check(i > 1, "low"), true)));
}

TEST_CASE("effects near select, && and || that are not conditional") {
  ON_EVERY_DEVICE();
  CHECK(RESULTS(const auto old = ik::atomic_add(out[i], 1); out[i] += ik::select(i > 1, old + 5, -1)) == Numbers{0, 0, 6, 6});
  CHECK(RESULTS(out[i] = ik::select(ik::atomic_add(out[i], 1) == 0, ik::cast<int32_t>(i) * 2, 9)) == Numbers{0, 2, 4, 6});
  CHECK(RESULTS(Number n; const Number x = ik::select(note_and_test(n, i), out[i] + 1, out[i] + 2); out[i] = x + n) == Numbers{9, 9, 8, 8});
  CHECK(RESULTS(Number n; out[i] = ik::select(++n > i, 1, 2)) == Numbers{1, 2, 2, 2});
  CHECK(RESULTS(ik::return_if(ik::atomic_add(out[i], 1) == 0 && i > 1); out[i] = 5) == Numbers{5, 5, 1, 1});
  CHECK(RESULTS(out[i] = ik::select(i > 1 && triangle(i) > 3, triangle(i), ik::atomic_load(out[i]))) == Numbers{0, 0, 0, 6});
  CHECK(RESULTS(ik::cond(i > 1, [&] { return ik::atomic_add(out[0], 1); }, [] { return -1; })) == Numbers{2, 0, 0, 0});

  const auto out = ik::zeros<int32_t>(4);
  ik::launch_groups(1, 4, [&](const ik::Group& g) { out[g.local()] = ik::select(g.local() > 1, g.exclusive_scan(Number(1), 5, ik::Sum{}), 0); });
  CHECK(out.to_vector() == Numbers{0, 0, 7, 8});
}

TEST_CASE("break_if or continue_if in a C++ loop inside a device loop") {
  ON_EVERY_DEVICE();
  CHECK_REFUSED("Val<bool>", for (auto row : ik::range(4)) for (int k = 0; k < 5; ++k) ik::break_if(row == k), out[i] += 1);
  CHECK_REFUSED("ik::range", for (auto row : ik::range(4)) for (int k = 0; k < 2; ++k) ik::continue_if(row == k));
  CHECK_REFUSED("C++ loop", for (auto row : ik::range(4)) for (int k = 0; k < 3; ++k) ik::if_(i > 1, [&] { ik::break_if(row == k); }));
  CHECK_REFUSED("ik::while_", ik::while_([&] { return out[i] < 9; }, [&] { for (int k : {1, 2, 3}) ik::break_if(++out[i] == k); }));
  const std::string message = test::message_of<ik::KernelError>([] { RESULTS(for (auto row : ik::range(4)) for (int k = 0; k < out.size(); ++k) stop_at(row, k)); });
  CHECK(test::has(message, "C++ loop"));
}

TEST_CASE("several exits from one device loop") {
  ON_EVERY_DEVICE();
  CHECK(RESULTS(for (auto k : ik::range(9)) ik::break_if(k > i), ik::break_if(k == 3), out[i] += 1) == Numbers{1, 2, 3, 3});
  CHECK(RESULTS(for (auto k : ik::range(9)) stop_at(k, 5), stop_at(k + i, 3), out[i] += 1) == Numbers{3, 2, 1, 0});
  CHECK(RESULTS(for (int j = 0; j < 2; ++j) for (auto k : ik::range(9)) ik::break_if(k == i), out[i] += 1) == Numbers{0, 2, 4, 6});
  CHECK(RESULTS(for (auto k : ik::range(2)) for (int j = 0; j < 2; ++j) ik::return_if(2 * k + j == i), out[i] += 1) == Numbers{0, 1, 2, 3});
}

TEST_CASE("a copy of a local array that would act as an alias") {
  ON_EVERY_DEVICE();
  CHECK_REFUSED("by reference", Cells t = ik::local<int32_t>(2); Cells saved = t; t[0] = 2; out[i] = saved[0]);
  CHECK_REFUSED("copy the elements", Cells t = ik::local<int32_t>(2); set_first(t, 1); out[i] = t[0]);
  CHECK_REFUSED("ik::Local", std::vector<Cells> rows(2, ik::local<int32_t>(2)); rows[0][0] = 1; rows[1][0] = 2);
  CHECK_REFUSED("ik::Local", Cells t = ik::local<int32_t>(2); Cells saved = t; for (auto k : ik::range(2)) out[i] += saved[0], t[k] = 1);
  CHECK_REFUSED("ik::Local", Cells t = ik::local<int32_t>(2); for (auto k : ik::range(2)) out[i] += t[k], Cells(t)[1] = 1);
  CHECK_REFUSED("ik::Local", Cells t = ik::local<int32_t>(2); Cells saved = t; for (auto k : ik::range(2)) ik::if_(k == 0, [&] { t[0] = 1; }, [&] { out[i] = saved[0]; }));
}

TEST_CASE("copies of a local array that no write tells from the original") {
  ON_EVERY_DEVICE();
  CHECK(RESULTS(Cells t = ik::local<int32_t>(2); for (auto k : ik::range(i)) t[0] = first_of(t) + ik::cast<int32_t>(k); out[i] = first_of(t)) == Numbers{0, 0, 1, 3});
  // NOLINTNEXTLINE(performance-move-const-arg): a move is a copy here, and must be accepted as one
  CHECK(RESULTS(Cells t = ik::local<int32_t>(2); t[0] = 1; Cells moved = std::move(t); moved[0] += 1; out[i] = moved[0]) == Numbers{2, 2, 2, 2});
  CHECK(RESULTS(std::vector<Cells> rows; for (int k = 0; k < 3; ++k) rows.push_back(ik::local<int32_t>(1)), rows.back()[0] = k; rows[1][0] += 5; out[i] = rows[1][0] + rows[2][0]) == Numbers{8, 8, 8, 8});
  CHECK(RESULTS(Cells t = ik::local<int32_t>(2); Cells other = t; ik::if_(i > 1, [&] { out[i] = (t[0] = 1); }, [&] { out[i] = other[0]; })) == Numbers{0, 0, 1, 1});

  const auto out = ik::zeros<int32_t>(1);
  ik::launch_groups(1, 1, [&](const ik::Group& g) {
    const auto cells = g.shared<int32_t>(1);
    const auto handle = cells;
    handle[0] = 3;
    out[0] = cells[0];
  });
  CHECK(out.item() == 3);
}

// clang-format on

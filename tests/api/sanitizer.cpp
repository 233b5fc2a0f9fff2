// What `reference` reports, and what it leaves alone.
#include "tests/support.hpp"

namespace sanitizer_tests {

using test::at;
using G = const ik::Group&;
using I = const ik::Index&;

#define ON_REFERENCE() const ik::UseDevice use(ik::device("reference"))

namespace {

// These leave each fault to the interpreter, also one that a launch's numbers would prove first.
template <class Body>
void interpret(const ik::Shape& shape, const Body& body) {
  ik::launch(shape, body, {.checked = false});
}

template <class Body>
void interpret_groups(const ik::Shape& grid, const ik::Shape& group, const Body& body) {
  ik::launch_groups(grid, group, body, {.checked = false});
}

}  // namespace

TEST_CASE("a race names the array, the element, both items and both lines") {
  ON_REFERENCE();
  const auto a = ik::zeros<float>({4, 8});
  const unsigned first = __LINE__;
  const auto race = [&] {
    interpret_groups({2, 1}, {2, 8}, [&](G g) {
      const auto held = g.shared<float>({2, 8});
      held(g.local().coords()) = 1;
      a(g.global().coords()) = held(1 - g.local()[0], g.local()[1]);
    });
  };
  const std::string message = test::message_of<ik::KernelError>(race);
  CHECK(message.starts_with(at(first + 4) +
                            ": race: item (1, 0) of group (0, 0) writes element (1, 0) of a shared array of float with "
                            "shape (2, 8), made at " +
                            at(first + 3) + ", while at " + at(first + 5) +
                            " item (0, 0) of group (0, 0) reads it; no barrier"));
  test::check_still_works();
}

TEST_CASE("races are found between items, between groups and through overlapping views") {
  ON_REFERENCE();
  const auto a = ik::arange<int32_t>(0, 64);
  const auto out = ik::zeros<int32_t>(64);
  const auto rest = a.slice(0, 1, 64);
  const auto square = a.reshape({8, 8});
  const auto bytes = ik::wrap(reinterpret_cast<uint8_t*>(a.data()), 256, ik::device());
  const auto doubled = ik::wrap(a.data(), {2, 2}, ik::device(), {1, 1});
  // clang-format off
  CHECK_FAILS(ik::KernelError, interpret(2, [&](I i) { a[5] = ik::cast<int32_t>(i); }), "item 1 writes element [5]", "item 0 writes it");
  CHECK_FAILS(ik::KernelError, interpret(2, [&](I) { a[5] += 1; }), "item 1 reads element [5]", "item 0 writes it");
  CHECK_FAILS(ik::KernelError, interpret(63, [&](I i) { a[i] = a[i + 1]; }), "item 1 writes element [1]", "item 0 reads it");
  CHECK_FAILS(ik::KernelError, interpret(63, [&](I i) { rest[i] = a[i]; }), "shape (64)", "writes the same memory as element [0] of an array of int32_t with shape (63)");
  CHECK_FAILS(ik::KernelError, interpret({8, 8}, [&](I i) { square[i] = square.transpose()(i.coords()); }), "item 8 reads element (1, 0)", "item 1 writes the same memory as element [1]");
  CHECK_FAILS(ik::KernelError, interpret(2, [&](I i) { a[i] = ik::cast<int32_t>(bytes[7]) + 1; }), "item 1 writes element [1]", "element [7] of an array of uint8_t");
  CHECK_FAILS(ik::KernelError, interpret(4, [&](I i) { doubled[i] = ik::cast<int32_t>(i); }), "item 2 writes", "item 1 writes it");
  CHECK_FAILS(ik::KernelError, interpret(2, [&](I i) { out[i] = a[0]; ik::atomic_add(a[0], 1); }), "item 1 reads", "item 0 atomically changes it");
  CHECK_FAILS(ik::KernelError, interpret(2, [&](I i) { ik::atomic_add(a[0], 1); a[i] = 0; }), "item 1 atomically changes", "item 0 writes it");
  CHECK_FAILS(ik::KernelError, interpret(2, [&](I i) { a[i] = ik::select(i > 0, a[0] * 2, 3); }), "item 1 reads element [0]");
  CHECK_FAILS(ik::KernelError, interpret(2, [&](I i) { out[i] = a[0]; const auto old = a[1]; ik::atomic_cas(a[1], old, 9); }), "item 1 reads element [1]");
  // A barrier orders one group only, and a collective orders nothing.
  CHECK_FAILS(ik::KernelError, interpret_groups(2, 32, [&](G g) { a[g.global()] = 7; g.barrier(); out[g.global()] = a[63 - g.global()]; }), "of group 1 writes", "of group 0 reads it", "nothing orders groups");
  CHECK_FAILS(ik::KernelError, interpret_groups(1, 32, [&](G g) { auto s = g.reduce(a[0], ik::Sum{}); ik::if_(g.local() == 0, [&] { a[0] = s; }); }), "item 0 of group 0 writes", "a collective is none");
  // clang-format on
}

TEST_CASE("reads of memory that was never written are found") {
  ON_REFERENCE();
  ik::zeros<float>({2, 4});  // its block returns to the pool, all written
  const auto a = ik::empty<float>({2, 4});
  const std::string made = "made at " + at(__LINE__ - 1);
  const auto out = ik::zeros<float>(8);
  a.at(0, 0).fill(1);
  a.at(1, 3).copy_from(std::vector<float>{1, 2});
  const auto copy = a.copy();
  const auto flipped = a.flip(0).copy();
  // clang-format off
  CHECK_FAILS(ik::KernelError, interpret(8, [&](I i) { out[i] = a[i] + 1; }), "never written: item 4 reads element [4]", "(2, 4)", made, "ik::zeros");
  CHECK_FAILS(ik::KernelError, interpret(8, [&](I i) { ik::if_(copy[i] > 0, [&] { out[i] = 1; }); }), "item 4 reads element [4]", "decides a branch");
  CHECK_FAILS(ik::KernelError, interpret(8, [&](I i) { out[i] = flipped[7 - i]; }), "item 5 reads element [2]");
  CHECK_FAILS(ik::KernelError, interpret(1, [&](I) { ik::atomic_add(a(1, 1), 1); }), "element (1, 1)", "enters an atomic");
  CHECK_FAILS(ik::KernelError, interpret_groups(1, 8, [&](G g) { out[0] = g.reduce(a[g.local()], ik::Sum{}); }), "reaches a collective");
  // What the group before left in shared memory does not count.
  CHECK_FAILS(ik::KernelError, interpret_groups(2, 1, [&](G g) { auto s = g.shared<float>(1); ik::if_(g.index() == 0, [&] { s[0] = 1; }); out[g.index()] = s[0]; }), "item 0 of group 1", "shared memory starts undefined");
  // clang-format on
}

TEST_CASE("a false promise of uniformity is found, and so is a shared index out of range") {
  ON_REFERENCE();
  const auto out = ik::zeros<int64_t>(8);
  // clang-format off
  CHECK_FAILS(ik::KernelError, interpret_groups(1, 8, [&](G g) { out[g.local()] = g.uniform(g.local() / 6); }), "differs between item 0 of group 0 and item 6");
  CHECK_FAILS(ik::KernelError, interpret_groups(1, 8, [&](G g) { g.shared<float>({2, 7})(0, g.local()) = 1; }), "item 7 of group 0 writes element (0, 7) of a shared array");
  // clang-format on
}

TEST_CASE("correct kernels give no report") {
  ON_REFERENCE();
  SECTION("all items write one value") {
    const auto out = ik::empty<int64_t>(2);
    ik::launch_groups(2, 8, [&](G g) { out[g.index()] = g.reduce(g.global(), ik::Sum{}); });
    CHECK(out.to_vector() == std::vector<int64_t>{28, 92});
  }
  SECTION("another item's element, or one never written, is read but not selected") {
    const auto a = ik::empty<int64_t>(6);
    ik::launch(2, [&](I row) {
      for (const auto k : ik::range(3 * row, 3 * row + 3))
        a[k] = ik::select(k % 3 > 0 && a[k - 1] > 0, a[k - 1] * 2, 1);
    });
    CHECK(a.to_vector() == std::vector<int64_t>{1, 2, 4, 1, 2, 4});
  }
  SECTION("views that interleave, or that meet only within an item") {
    const auto a = ik::arange<int8_t>(0, 4);
    const auto pairs = a.reshape({2, 2});
    ik::launch(2, [&](I i) { pairs.at(1, 0)[i] = pairs.at(1, 1)[i] + a[2 * i]; });
    CHECK(a.to_vector() == std::vector<int8_t>{1, 1, 5, 3});
  }
  SECTION("the application writes through data()") {
    const auto a = ik::empty<int32_t>(1);
    *a.data() = 4;
    ik::launch(1, [&](I i) { a[i] += 1; });
    CHECK(a.item() == 5);
  }
  SECTION("a struct's padding is copied") {
    struct Padded {
      int8_t small;
      int32_t large;
    };
    const auto all = ik::empty<Padded>(2);
    all.field(&Padded::small).fill(3);
    const auto small = all.flip(0).copy().field(&Padded::small);
    ik::launch(2, [&](I i) { small[i] += 1; });
    CHECK(small.to_vector() == std::vector<int8_t>{4, 4});
  }
}

}  // namespace sanitizer_tests

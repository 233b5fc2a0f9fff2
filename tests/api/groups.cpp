// What launch_groups refuses, on every device alike. The conformance suite has what it accepts.
#include "tests/support.hpp"

namespace groups_tests {

using test::at;

namespace {

template <class Body>
void in_groups(Body&& body) {
  ik::launch_groups(2, 32, body);
}

}  // namespace

TEST_CASE("a barrier or a collective that only some items may reach is refused") {
  ON_EVERY_DEVICE();
  const auto a = ik::zeros<int32_t>(64);
  using G = const ik::Group&;
  // clang-format off
  CHECK_FAILS(ik::KernelError, in_groups([&](G g) { ik::if_(g.local() < 5, [&] { g.barrier(); }); }), "this barrier", "the ik::if_ at " + at(__LINE__));
  CHECK_FAILS(ik::KernelError, in_groups([&](G g) { ik::if_(a[g.global()] > 0, [&] { a[0] = g.reduce(a[1], ik::Sum{}); }); }), "this collective");
  CHECK_FAILS(ik::KernelError, in_groups([&](G g) { ik::if_(g.tile(4).index() == 0, [&] { a[0] = g.tile(8).shuffle(a[1], 0); }); }), "this collective");
  CHECK_FAILS(ik::KernelError, in_groups([&](G g) { for ([[maybe_unused]] auto k : ik::range(g.local())) g.barrier(); }), "the ik::range at");
  CHECK_FAILS(ik::KernelError, in_groups([&](G g) { ik::return_if(g.global() >= 40); g.barrier(); }), "the ik::return_if at");
  CHECK_FAILS(ik::KernelError, in_groups([&](G g) { for (auto k : ik::range(4)) { g.barrier(); ik::break_if(k == g.local()); } }), "loop's exit");
  CHECK_FAILS(ik::KernelError, in_groups([&](G g) { for (auto k : ik::range(4)) { g.barrier(); ik::return_if(k == g.local()); } }), "ik::return_if");
  CHECK_FAILS(ik::KernelError, in_groups([&](G g) { for (auto k : ik::range(4)) { ik::continue_if(k == g.local()); g.barrier(); } }), "ik::continue_if");
  CHECK_FAILS(ik::KernelError, in_groups([&](G g) { ik::if_(ik::atomic_add(a[0], 1) == 0, [&] { g.barrier(); }); }), "this barrier");
  CHECK_FAILS(ik::KernelError, in_groups([&](G g) { ik::if_(g.tile(32).any(a[g.local()] > 0), [&] { g.barrier(); }); }), "this barrier");
  CHECK_FAILS(ik::KernelError, in_groups([&](G g) { ik::if_(g.scan(a[0], ik::Sum{}) > 0, [&] { g.barrier(); }); }), "this barrier");
  CHECK_FAILS(ik::KernelError, in_groups([&](G g) { auto own = ik::local<int32_t>(2); ik::if_(own[0] > 0, [&] { g.barrier(); }); }), "this barrier");
  // Through a variable: assigned by some items, or in an earlier round.
  CHECK_FAILS(ik::KernelError, in_groups([&](G g) { ik::Int n; ik::if_(g.local() == 0, [&] { n = 1; }); ik::if_(n == 1, [&] { g.barrier(); }); }), "this barrier");
  CHECK_FAILS(ik::KernelError, in_groups([&](G g) { ik::Int n; for (auto k : ik::range(2)) { ik::if_(n == k, [&] { g.barrier(); }); n = g.local(); } }), "this barrier");
  CHECK_FAILS(ik::KernelError, in_groups([&](G g) { ik::Int n; for (auto k : ik::range(2)) { n = g.local(); ik::break_if(k == 1); n = 0; } ik::if_(n == 0, [&] { g.barrier(); }); }), "this barrier");
  CHECK_FAILS(ik::KernelError, in_groups([&](G g) { a[g.global()] = g.broadcast(a[g.global()], g.local()); }), "use shuffle");
  // clang-format on
  test::check_still_works();
}

TEST_CASE("the function of a collective only computes") {
  ON_EVERY_DEVICE();
  const auto a = ik::zeros<int64_t>(64);
  using G = const ik::Group&;
  // clang-format off
  CHECK_FAILS(ik::KernelError, in_groups([&](G g) { g.reduce(g.local(), [&](auto x, auto y) { return a[0] = x + y; }); }), "does more than compute");
  CHECK_FAILS(ik::KernelError, in_groups([&](G g) { ik::Int calls; g.scan(g.local(), [&](auto x, auto y) { ++calls; return x + y; }); }), "does more than compute");
  CHECK_FAILS(ik::KernelError, in_groups([&](G g) { g.reduce(g.local(), [&](auto x, auto y) { return x + g.broadcast(y, 0); }); }), "does more than compute");
  CHECK_FAILS(ik::KernelError, in_groups([&](G g) { g.reduce(g.local(), [&](auto x, auto y) { return x + y * g.local(); }); }), "differs between items");
  // clang-format on
}

TEST_CASE("bad groups, tiles and shared arrays are refused before anything runs") {
  ON_EVERY_DEVICE();
  const auto a = ik::zeros<int32_t>(64);
  const auto nothing = [](const ik::Group& /*g*/) {};
  const int64_t launches = device.stats().launches;
  CHECK_FAILS(ik::ShapeError, ik::launch_groups(1, {4, 0}, nothing), "at least one item", "(4, 0)");
  CHECK_FAILS(ik::DeviceError, ik::launch_groups(1, {33, 32}, nothing), "1056 items");
  CHECK_FAILS(ik::ShapeError, ik::launch_groups(int64_t{1} << 60, 8, nothing), "2^63");
  for (const int size : {0, 3, 32, 64, -2}) {
    CHECK_FAILS(ik::ShapeError, ik::launch_groups(1, 48, [&](auto g) { (void)g.tile(size); }), "group's 48 items");
  }
  const int64_t too_many = device.info().max_shared_bytes + 1;
  // clang-format off
  CHECK_FAILS(ik::DeviceError, ik::launch_groups(1, 1, [&](ik::Group g) { a[0] = g.shared<int8_t>(too_many)[0]; }), "bytes of shared memory", device.id());
  CHECK_FAILS(ik::DeviceError, ik::launch_groups(1, 1, [&](ik::Group g) { (void)g.shared<float>({1 << 20, 1 << 20}); }), "than any device has");
  CHECK_FAILS(ik::ShapeError, ik::launch_groups(1, 1, [&](ik::Group g) { (void)g.shared<float>(0); }), "at least one element");
  // clang-format on
  ik::launch_groups({3, 0}, 32, [&](const ik::Group& g) { a[g.local()] = 1; });
  CHECK(device.stats().launches == launches);

  std::optional<ik::Group> kept;
  ik::launch_groups(0, 32, [&](const ik::Group& g) { kept.emplace(g); });
  CHECK_FAILS(ik::KernelError, kept->barrier(), "outside a kernel");
  CHECK_FAILS(ik::KernelError, ik::launch(1, [&](const ik::Index&) { kept->barrier(); }), "in another launch");
}

TEST_CASE("the largest group and the most shared memory that a device declares do run") {
  ON_EVERY_DEVICE();
  const int size = device.info().max_group_size;
  const int64_t count = (device.info().max_shared_bytes - 64) / 4;  // a driver may keep a little for itself
  const auto out = ik::empty<int32_t>({3, size});
  ik::launch_groups(3, size, [&](const ik::Group& g) {
    const auto all = g.shared<int32_t>(count);
    for (const auto k : ik::range(g.local(), count, size)) all[k] = ik::cast<int32_t>(k + g.index());
    g.barrier();
    out[g.global()] = all[count - 1] - ik::cast<int32_t>(g.index());
  });
  CHECK(out.to_vector() == std::vector(static_cast<size_t>(3 * size), static_cast<int32_t>(count - 1)));
}

TEST_CASE("on the host, a group's local arrays may be more than a stack holds") {
  const ik::UseDevice use(ik::device(GENERATE("reference", "cpu")));
  const auto out = ik::empty<int64_t>(4 * 512);
  ik::launch_groups(4, 512, [&](const ik::Group& g) {
    const auto own = ik::local<int64_t>(4096);
    own[g.global()] = g.global();
    g.barrier();
    out[g.global()] = own[g.global()] + own[4095];
  });
  CHECK(out.to_vector() == ik::arange<int64_t>(0, 4 * 512).to_vector());
}

TEST_CASE("an atomic needs an element that others can see and change") {
  ON_EVERY_DEVICE();
  const auto a = ik::zeros<int32_t>(1);
  const auto repeated = a.broadcast_to(4);
  // clang-format off
  CHECK_FAILS(ik::KernelError, ik::launch(4, [&](const ik::Index&) { auto x = a[0]; ik::atomic_add(x, 1); }), "got a variable");
  CHECK_FAILS(ik::KernelError, ik::launch(4, [&](const ik::Index&) { ik::atomic_add(ik::local<int32_t>(1)[0], 1); }), "local array");
  CHECK_FAILS(ik::KernelError, ik::launch(4, [&](const ik::Index& i) { ik::atomic_add(repeated[i], 1); }), "read-only");
  // clang-format on
}

TEST_CASE("a compare-and-swap loop by hand, begun with a plain read, ends when it meets NaN") {
  ON_EVERY_DEVICE();
  const auto total = ik::zeros<float>(2);
  ik::launch({2, 3000}, [&](const ik::Index& i) {
    ik::Val<float> old = total[i[0]];
    ik::Val<bool> done = false;
    ik::while_([&] { return !done; },
               [&] {
                 const auto seen = ik::atomic_cas(total[i[0]], old, old + ik::select(i == 4000, NAN, 1.0F));
                 done = ik::bit_cast<uint32_t>(seen) == ik::bit_cast<uint32_t>(old);
                 old = seen;
               });
  });
  CHECK(total.at(0, 0).item() == 3000);
  CHECK(std::isnan(total.at(0, 1).item()));
}

}  // namespace groups_tests

// Each tracing mistake gives the same error, with the user's line, on every device.
#include <functional>

#include "tests/support.hpp"

namespace mistakes_tests {

namespace {

using Float = ik::Val<float>;

/// Launches `body`, which notes the line that the error must name, and checks that nothing was written.
void check_mistake(const std::function<void(const ik::Index&, const ik::Array<float>&, unsigned&)>& body,
                   std::initializer_list<std::string> phrases) {
  const auto out = ik::zeros<float>(4);
  unsigned line = 0;
  const std::string message =
      test::message_of<ik::KernelError>([&] { ik::launch(4, [&](const ik::Index& i) { body(i, out, line); }); });
  test::check_fails<ik::KernelError>([&] { throw ik::KernelError(message); }, line, phrases);
  CHECK(out.to_vector() == std::vector<float>(4, 0));
  test::check_still_works();
}

void nest(int depth, const ik::Index& i, const ik::Array<float>& out, unsigned& line) {
  line = __LINE__ + 1;
  ik::if_(i >= 0, [&] { depth > 1 ? nest(depth - 1, i, out, line) : void(out[i] = 1); });
}

}  // namespace

#define MISTAKE [&](const ik::Index& i, const ik::Array<float>& out, unsigned& line)

TEST_CASE("a Val used outside its branch or loop") {
  ON_EVERY_DEVICE();
  const auto after_branch = MISTAKE {
    std::optional<Float> escaped;
    ik::if_(i > 1, [&] { escaped = out[i] + 1; });
    line = __LINE__ + 1;
    out[i] = *escaped;
  };
  check_mistake(after_branch, {"outside the branch", test::at(__LINE__ - 4)});

  const auto in_other_side = MISTAKE {
    std::optional<Float> escaped;
    const auto then = [&] { escaped = out[i]; };
    line = __LINE__ + 1;
    const auto otherwise = [&] { out[i] = *escaped; };
    ik::if_(i > 1, then, otherwise);
  };
  check_mistake(in_other_side, {"outside the branch"});

  const auto after_loop = MISTAKE {
    std::vector<ik::Int> counters;
    counters.reserve(2);
    for (const ik::Int k : ik::range(i)) counters.push_back(k);
    line = __LINE__ + 1;
    out[counters[0]] = 1;
  };
  check_mistake(after_loop, {"outside the branch, loop"});

  const auto local_array = MISTAKE {
    std::optional<ik::Local<float>> escaped;
    ik::if_(i > 1, [&] { escaped.emplace(ik::local<float>(2)); });
    line = __LINE__ + 1;
    out[i] = (*escaped)[0];
  };
  check_mistake(local_array, {"local or shared array", "outside the branch"});
}

TEST_CASE("a Val used outside its launch") {
  ON_EVERY_DEVICE();
  const auto a = ik::zeros<float>(4);
  std::optional<Float> escaped;
  const unsigned made = __LINE__ + 1;
  ik::launch(4, [&](const ik::Index& i) { escaped = a[i] + 1; });
  const auto in_the_next = MISTAKE {
    line = __LINE__ + 1;
    out[i] = *escaped;
  };
  check_mistake(in_the_next, {"outside the launch", test::at(made)});
  test::check_fails<ik::KernelError>([&] { 2 * *escaped; }, made, {"outside a kernel"});

  Float from_the_host;
  const auto assigned = MISTAKE {
    line = __LINE__ + 1;
    from_the_host = out[i];
  };
  check_mistake(assigned, {"outside any kernel", test::at(__LINE__ - 5)});
}

TEST_CASE("a Val destroyed in a deeper scope") {
  ON_EVERY_DEVICE();
  const auto step = [](const std::vector<Float>& h) { return std::vector<Float>{h[1], h[0] + 1}; };
  const auto body = MISTAKE {
    std::vector<Float> h(2);
    line = __LINE__ + 1;
    for ([[maybe_unused]] const ik::Int k : ik::range(3)) h = step(h);
    out[i] = h[0];
  };
  check_mistake(body, {"destroyed", "element by element"});
}

TEST_CASE("a C++ break or return out of a range loop") {
  ON_EVERY_DEVICE();
  const bool returns = GENERATE(false, true);
  const auto body = MISTAKE {
    line = __LINE__ + 1;
    for (const ik::Int k : ik::range(i)) {
      out[k] = 1;
      if (returns) return;
      break;
    }
    out[i] = 2;
  };
  check_mistake(body, {"C++ break", "ik::break_if"});
}

TEST_CASE("an if_ that records nothing") {
  ON_EVERY_DEVICE();
  const auto body = MISTAKE {
    line = __LINE__ + 1;
    ik::if_(i > 1, [] { return; });  // NOLINT(readability-redundant-control-flow)
    out[i] = 1;
  };
  check_mistake(body, {"records nothing", "ik::return_if"});
}

TEST_CASE("an exit with no device loop to leave") {
  ON_EVERY_DEVICE();
  CHECK_FAILS(ik::KernelError, ik::launch(1, [](ik::Index i) { ik::break_if(i > 0); }), "outside a device loop");
  CHECK_FAILS(ik::KernelError, ik::launch(1, [](ik::Index i) { ik::continue_if(i > 0); }), "continue_if");
}

TEST_CASE("kernel operations on the host") {
  ON_EVERY_DEVICE();
  const auto a = ik::zeros<float>({2, 2});
  CHECK_FAILS(ik::KernelError, a[0] = 1, "outside a kernel", "to_vector");
  CHECK_FAILS(ik::KernelError, a(0, 1), "outside a kernel");
  CHECK_FAILS(ik::KernelError, ik::range(3), "outside a kernel");
  CHECK_FAILS(ik::KernelError, ik::local<float>(3), "outside a kernel");
  test::check_still_works();
}

TEST_CASE("host operations in a kernel") {
  ON_EVERY_DEVICE();
  const auto a = ik::zeros<float>(1);
  const auto inside = [](auto action) { ik::launch(1, [&](const ik::Index&) { action(); }); };
  CHECK_FAILS(ik::KernelError, inside([&] { (void)a.item(); }), "item()", "inside the kernel");
  CHECK_FAILS(ik::KernelError, inside([&] { (void)a.to_vector(); }), "to_vector()");
  CHECK_FAILS(ik::KernelError, inside([&] { ik::launch(1, [](ik::Index) {}); }), "a launch inside");
  CHECK_FAILS(ik::KernelError, inside([&] { ik::zeros<float>(1); }), "filling");
  CHECK_FAILS(ik::KernelError, inside([&] { device.synchronize(); }), "synchronize()");
  test::check_still_works();
}

TEST_CASE("an algorithm in a kernel names the user's line, also if it converts its input first") {
  const ik::UseDevice use(ik::device("reference"));
  const auto a = ik::zeros<int32_t>({2, 2});
  const auto inside = [](auto action) { ik::launch(1, [&](const ik::Index&) { action(); }); };
  CHECK_FAILS(ik::KernelError, inside([&] { ik::sum(a); }), "inside the kernel");
  CHECK_FAILS(ik::KernelError, inside([&] { ik::prod(a); }), "inside the kernel");
  CHECK_FAILS(ik::KernelError, inside([&] { ik::amax(a); }), "inside the kernel");
  CHECK_FAILS(ik::KernelError, inside([&] { ik::argmax(a); }), "inside the kernel");
  CHECK_FAILS(ik::KernelError, inside([&] { ik::any(a); }), "inside the kernel");
  CHECK_FAILS(ik::KernelError, inside([&] { ik::all(a); }), "inside the kernel");
  CHECK_FAILS(ik::KernelError, inside([&] { ik::mean(a); }), "inside the kernel");
  CHECK_FAILS(ik::KernelError, inside([&] { ik::var(a); }), "inside the kernel");
  CHECK_FAILS(ik::KernelError, inside([&] { ik::norm(a); }), "inside the kernel");
  CHECK_FAILS(ik::KernelError, inside([&] { ik::dot(a, a); }), "inside the kernel");
  CHECK_FAILS(ik::KernelError, inside([&] { ik::cumsum(a); }), "inside the kernel");
  CHECK_FAILS(ik::KernelError, inside([&] { ik::argsort(a); }), "inside the kernel");
  CHECK_FAILS(ik::KernelError, inside([&] { ik::take(a, a); }), "inside the kernel");
  CHECK_FAILS(ik::KernelError, inside([&] { ik::concatenate({a, a}); }), "inside the kernel");
  CHECK_FAILS(ik::KernelError, inside([&] { ik::matmul(a, a); }), "inside the kernel");
  CHECK_FAILS(ik::Error, ik::scan(ik::Array<float>(), 0.0F, ik::Sum{}), "refers to nothing");
}

TEST_CASE("arrays of two devices") {
  ON_EVERY_DEVICE();
  const auto foreign = ik::zeros<float>(4, ik::device(device.id() == "cpu" ? "reference" : "cpu"));
  const auto body = MISTAKE {
    out[i] = 1;
    line = __LINE__ + 1;
    out[i] = foreign[i];
  };
  check_mistake(body, {device.id(), foreign.device().id(), "to(device)"});
}

TEST_CASE("a host integer that does not fit") {
  ON_EVERY_DEVICE();
  const auto a = ik::zeros<uint8_t>(1);
  ik::launch(1, [&](const ik::Index& i) { a[i] += 255; });
  CHECK_FAILS(ik::KernelError, ik::launch(1, [&](ik::Index i) { a[i] = a[i] + 256; }), "256", "uint8_t");
  CHECK_FAILS(ik::KernelError, ik::launch(1, [&](ik::Index i) { a[i] = a[i] * -1; }), "-1", "uint8_t");
  CHECK_FAILS(ik::KernelError, ik::launch(1, [&](ik::Index i) { a[i + UINT64_MAX] = 0; }), "int64_t");
  CHECK(a.item() == 255);
}

TEST_CASE("a trace past its limits") {
  ON_EVERY_DEVICE();
  const auto endless = MISTAKE {
    line = __LINE__ + 1;
    for (;;) out[i] += 1;
  };
  check_mistake(endless, {"1048576 operations", "ik::range"});
  check_mistake(MISTAKE { nest(101, i, out, line); }, {"100 deep"});
  const auto large_locals = MISTAKE {
    out[i] = ik::local<float>(8192)[i];
    line = __LINE__ + 1;
    ik::local<bool>(1);
  };
  check_mistake(large_locals, {"32768 bytes"});

  const auto out = ik::zeros<float>(1);
  unsigned line = 0;
  ik::launch(1, [&](const ik::Index& i) { nest(100, i, out, line); });
  CHECK(out.item() == 1);
}

TEST_CASE("a host value that changes in a device loop") {
  ON_EVERY_DEVICE();
  const auto before_any_array = MISTAKE {
    float w = 1;
    Float total;
    line = __LINE__ + 1;
    for ([[maybe_unused]] const ik::Int k : ik::range(3)) total += (w *= 2);
    out[i] = total;
  };
  check_mistake(before_any_array, {"traced twice"});

  const auto in_an_inner_while = MISTAKE {
    for (const ik::Int k : ik::range(i)) {
      int next = 0;
      const auto unfinished = [&] { return out[k] < 1; };
      line = __LINE__ + 1;
      ik::while_(unfinished, [&] { out[next++] += 1; });
    }
  };
  check_mistake(in_an_inner_while, {"traced twice"});
}

TEST_CASE("the user's own exception passes through, and leaves nothing open") {
  ON_EVERY_DEVICE();
  const auto body = [](const ik::Index& i) {
    for (const ik::Int k : ik::range(i)) ik::if_(k > 0, [] { throw std::out_of_range("mine"); });
  };
  CHECK(test::message_of<std::out_of_range>([&] { ik::launch(1, body); }) == "mine");
  test::check_still_works();
}

}  // namespace mistakes_tests

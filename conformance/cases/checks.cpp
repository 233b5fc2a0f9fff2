// Cases for ik::check and bounds checks: a failure is reported once, corrupts no memory, and leaves no item waiting at
// a barrier.
#include <sys/mman.h>
#include <unistd.h>

#include "conformance/fuzz/fuzz.hpp"
#include "core/runtime/queues/submission.hpp"

namespace isokern::conformance {
namespace {

template <class Work>
void expect_failure(Probe& probe, const std::string& phrase, Work&& work) {
  std::string message = "nothing";
  try {
    work();
    device().synchronize();
  } catch (const KernelError& error) {
    message = error.what();
  }
  probe.require(message.find(phrase) != std::string::npos,
                "expected a failure with \"" + phrase + "\", but got " + message);
  device().synchronize();  // would throw if the failure came again
}

/// A copy of a contiguous array that a failed kernel has written, which no ordinary read hands out.
template <class T>
Array<T> as_left(const Array<T>& failed) {
  const detail::ViewPtr& view = detail::Access::view(failed, Location::here());
  std::vector<T> values(static_cast<size_t>(failed.size()));
  detail::read_now(view, view->offset, values.data(), view->bytes());
  return array(values);
}

void failed_check(Probe& probe) {
  const Array<int32_t> out = Probe::filled<int32_t>(100, 0);
  const Array<std::complex<float>> z = array<std::complex<float>>({{1.5F, -2}});
  expect_failure(probe, "item 42: -42 true 10.5 0.25 (1.5, -2) 18446744073709551574 host", [&] {
    probe.launch(100, [&](const Index& i) {
      check(i >= 0, "never");
      check(i != 42, "{} {} {} {} {} {} {}", cast<int8_t>(-i), i > 0, cast<float>(i) / 4, cast<half>(i - 41) / 4, z[0],
            cast<uint64_t>(-i), "host");
      out[i] = 1;
    });
  });
  probe.expect("the items that went on", as_left(out), tabulate(100, [](int64_t k) { return k != 42 ? 1 : 0; }));
}

/// A failed item must go on to the barriers. Its index must not be used, and no loop may spin on its bad values.
void failed_before_barriers(Probe& probe) {
  const Array<int64_t> steps = array(tabulate(64, [](int64_t k) { return k == 37 ? int64_t{0} : 1; }));
  const Array<int64_t> out = Probe::filled<int64_t>(64, 0);
  expect_failure(probe, "item 5 of group 1: a step of 0", [&] {
    probe.launch_groups(2, 32, [&](const Group& g) {
      const Int step = steps[g.global()];
      check(step > 0, "a step of 0");
      out[select(step > 0, g.global(), int64_t{1} << 40)] = 1;
      Int x = 0;
      while_([&] { return x < 3; }, [&] { x += step; });
      while_([&] { return g.any(x < 6); }, [&] { x += step; });
      out[g.global()] = x;
    });
  });
  probe.expect("the other group", as_left(out).slice(0, 0, 32), std::vector<int64_t>(32, 6));

  expect_failure(probe, "too long", [&] {
    probe.launch_groups(2, 32, [&](const Group& g) {
      const Int length = select(steps[g.global()] > 0, 2, int64_t{1} << 50);
      check(length < 100, "too long");
      for (const Int k : range(g.reduce(length, Max{}))) out[g.global()] = g.broadcast(out[g.global()], k);
    });
  });
}

/// The indices come from memory, so only the device can find them out of range.
void out_of_range(Probe& probe) {
  const Array<int32_t> whole = Probe::filled<int32_t>(12, 7);
  const Array<int32_t> a = whole.slice(0, 1, 11);
  const Array<int32_t> indices = array(tabulate(11, [](int64_t k) { return static_cast<int32_t>(k); }));
  expect_failure(probe, "item 10 writes element [10] of an array of int32_t with shape (10)",
                 [&] { probe.launch(11, [&](const Index& i) { a[indices[i]] = 1; }); });
  probe.expect<int32_t>("the array and its neighbours", as_left(whole), {7, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 7});
  a.fill(1);

  const Array<int32_t> out = Probe::filled<int32_t>(10);
  expect_failure(probe, "read out of range: item 0 reads element [-1]",
                 [&] { probe.launch(10, [&](const Index& i) { out[i] = select(i < 5, a[indices[i] - 1], 0); }); });
  expect_failure(probe, "read out of range: item 3 reads element [10]", [&] {
    probe.launch(4, [&](const Index& i) {
      Int k = 0;
      while_([&] { return a[k] == 1 || i == 3; },
             [&] {
               check(a[k] == 1, "unreached");
               break_if(k == 5 && i < 3);
               ++k;
             });
    });
  });
  expect_failure(probe, "of a shared array of float with shape (2, 4)", [&] {
    probe.launch_groups(1, 8, [&](const Group& g) {
      const Shared<float> held = g.shared<float>({2, 4});
      held(g.local() / 4, g.local() % 4 + indices[g.local()] / 7) = 1;
      g.barrier();
      out[g.local()] = cast<int32_t>(held[0]);
    });
  });
  expect_failure(probe, "item 0 reads element [0] of an array of int32_t with shape (0)",
                 [&] { probe.launch(1, [&](const Index& i) { out[i] = a.slice(0, 0, 0)[indices[i]]; }); });
}

/// Loops must end after a read out of range. None of these would end, or not for years, on the value of a clamped read.
void loops_end(Probe& probe) {
  const Array<int64_t> next = array<int64_t>({1, 9, 0, 0});
  const Array<int64_t> rows = array<int64_t>({0, int64_t{1} << 60});
  const Array<int64_t> out = Probe::filled<int64_t>(8, 0);
  const auto chase = [&](const Int& first) {
    Int k = first;
    while_([&] { return k >= 0; }, [&] { k = next[k]; });
    return k;
  };
  const auto sum = [&] {
    Int total;
    for (const Int k : range(rows[0], rows[1])) total += next[k];
    return total;
  };
  expect_failure(probe, "reads element [9]", [&] { probe.launch(1, [&](const Index& i) { out[i] = chase(i); }); });
  expect_failure(probe, "read out of range", [&] { probe.launch(8, [&](const Index& i) { out[i] = sum(); }); });
  expect_failure(probe, "read out of range", [&] {
    probe.launch(1, [&](const Index& i) {
      for (const Int k : range(INT64_MAX)) break_if(next[k] == 5);
      out[i] = 1;
    });
  });
  expect_failure(probe, "reads element [9]", [&] {
    probe.launch_groups(1, 8, [&](const Group& g) { out[g.local()] = g.reduce(chase(g.index()), Sum{}); });
  });
  expect_failure(probe, "read out of range",
                 [&] { probe.launch_groups(1, 8, [&](const Group& g) { out[g.local()] = g.reduce(sum(), Sum{}); }); });
}

/// Two kernels fail between two waits. Each array gives its own kernel's failure, and a third array its values.
void failures_apart(Probe& probe) {
  const Array<int32_t> indices = array<int32_t>({0, 5, 7});
  const std::array outs{Probe::filled<int32_t>(1), Probe::filled<int32_t>(1), Probe::filled<int32_t>(1)};
  for (size_t k = 0; k < outs.size(); ++k) {
    try {
      probe.launch(1, [&](const Index& i) { outs[k][i] = indices[indices[i + k]]; });
    } catch (const KernelError&) {
      // A device on the host throws from the launch too.
    }
  }
  expect_failure(probe, "reads element [7]", [&] { static_cast<void>(outs[2].item()); });
  expect_failure(probe, "reads element [5]", [&] { static_cast<void>((outs[1] + 1).item()); });
  probe.expect<int32_t>("the sound kernel's result", outs[0], {0});
}

/// Reads out of range whose values go unused must not be reported, whether a variable, a check or a select discards
/// them.
void no_false_report(Probe& probe) {
  const Array<float> a = array<float>({1, 2, 3, 4});
  const Array<int32_t> indices = array<int32_t>({3, 2, 1, 0});
  const Array<float> out = Probe::filled<float>({2, 4});
  probe.launch_groups({}, 4, [&](const Group& g) {
    const Int i = 3 - indices[g.local()];
    Val<float> late = a[i + 1] * 2;
    if_(i == 3, [&] { late = -1; });
    g.barrier();
    out(0, i) = late;
    check(i == 3 || a[i + 1] > 0, "{}", a[i + 1]);
    out(1, i) = select(i > 0 && a[i - 1] > 1, a[indices[i - 1]], 0);
  });
  probe.expect<float>("the results", out, {4, 6, 8, -1, 0, 0, 3, 2});
}

/// Returns what is written to the standard output while `action` runs.
std::string printed_by(const std::function<void()>& action) {
  struct Diversion {
    int file = memfd_create("printed", MFD_CLOEXEC);
    int original = dup(STDOUT_FILENO);
    ~Diversion() {
      std::fflush(stdout);
      dup2(original, STDOUT_FILENO);
      close(original);
      close(file);
    }
  };
  std::fflush(stdout);
  const Diversion diversion;
  dup2(diversion.file, STDOUT_FILENO);
  action();
  std::fflush(stdout);
  std::string text(1024, '\0');
  text.resize(static_cast<size_t>(std::max<ssize_t>(pread(diversion.file, text.data(), text.size(), 0), 0)));
  return text;
}

void printing(Probe& probe) {
  const Array<float> x = array<float>({0.5F, -2, 7});
  const std::string text = printed_by([&] {
    probe.launch(
        3, [&](const Index& i) { if_(i != 1, [&] { print("{} {} {}", i - (int64_t{1} << 40), x[i], i == 0); }); });
    device().synchronize();
  });
  probe.require(text == "-1099511627776 0.5 true\n-1099511627774 7 false\n", "the kernel printed \"" + text + '"');
}

}  // namespace

void add_checks(Cases& cases) {
  cases.push_back({"checks/print", printing});
  add_both_variants(cases, {"checks/failure", failed_check});
  cases.push_back({"checks/before-barriers", failed_before_barriers, {.group_size = 32}});
  add_both_variants(cases, {"checks/out-of-range", out_of_range, {.group_size = 8}});
  cases.push_back({"checks/loops-end", loops_end, {.group_size = 8}});
  cases.push_back({"checks/failures-apart", failures_apart});
  for (uint64_t k = 0; k < 3; ++k) {
    const auto three_kernels = [=](Probe& probe) {
      for (uint64_t seed = 3 * k; seed < 3 * k + 3; ++seed) fuzz_bounds(probe, seed);
    };
    cases.push_back({"checks/wild/" + std::to_string(k), three_kernels, {.group_size = 8}});
  }
  cases.push_back({"checks/no-false-report", no_false_report, {.group_size = 4}});
}

}  // namespace isokern::conformance

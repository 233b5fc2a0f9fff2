// ik::print and ik::check, as the host sees them.
#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <functional>

#include "tests/support.hpp"

namespace reports_tests {

using I = const ik::Index&;

namespace {

/// What `work` and a wait write to a stream.
template <class Work>
std::string output_of(Work&& work, FILE* stream = stdout) {
  const std::unique_ptr<FILE, int (*)(FILE*)> file(std::tmpfile(), std::fclose);
  std::fflush(stream);
  const int saved = dup(fileno(stream));
  dup2(fileno(file.get()), fileno(stream));
  const std::string error = test::message_of<ik::Error>([&] {
    work();
    ik::device().synchronize();
  });
  std::fflush(stream);
  dup2(saved, fileno(stream));
  close(saved);
  std::string text(static_cast<size_t>(lseek(fileno(file.get()), 0, SEEK_END)), 0);
  REQUIRE(pread(fileno(file.get()), text.data(), text.size(), 0) == std::ssize(text));
  return error == "nothing was thrown" ? text : text + error;
}

}  // namespace

TEST_CASE("lines are printed in the order of launches and items") {
  ON_EVERY_DEVICE();
  const auto a = ik::array<float>({0.1F, -2.5F});
  CHECK(output_of([&] {
          ik::launch(2, [&](I i) { ik::print("a[{}] = {}, {:.2f} {}", i, a[i], ik::make_complex(a[i], 1), 0.5); });
          ik::launch_groups(2, 2, [&](const ik::Group& g) {
            ik::print("{:>3}{}\n", g.global(), std::string(" before"));
            g.barrier();
            ik::if_(g.local() == 0, [&] { ik::print("{{after}}"); });
          });
        }) ==
        "a[0] = 0.1, (0.10, 1.00) 0.5\na[1] = -2.5, (-2.50, 1.00) 0.5\n"
        "  0 before\n{after}\n  1 before\n  2 before\n{after}\n  3 before\n");
}

TEST_CASE("new texts and host values compile nothing, and a graph prints at each replay") {
  ON_EVERY_DEVICE();
  const auto say = [](const std::string& text, int n) {
    ik::launch(1, [&](I i) { ik::print(text + " {} {}", n, i); });
  };
  CHECK(output_of([&] { say("one", 1); }) == "one 1 0\n");
  const int64_t compilations = device.stats().compilations;
  CHECK(output_of([&] { say("two", 2); }) == "two 2 0\n");
  CHECK(device.stats().compilations == compilations);

  const ik::Graph graph = ik::record([&] { say("again", 3); });
  CHECK(output_of([] {}).empty());
  CHECK(output_of([&] { graph.replay(), graph.replay(); }) == "again 3 0\nagain 3 0\n");
  CHECK(output_of([&] { graph.replay(), say("between", 4), graph.replay(); }) == "again 3 0\nbetween 4 0\nagain 3 0\n");
}

TEST_CASE("a width that turns out to be negative spoils only its own line") {
  ON_EVERY_DEVICE();
  const std::string text =
      output_of([] { ik::launch(2, [](I i) { ik::print("{:{}}", i, 3 * i - 1), ik::check(i == 0, "boom"); }); });
  CHECK(test::has(text, "cannot format \"{:{}}\": "));  // the reason is in fmt's words
  CHECK(test::has(text, "\n 1\n"));
  CHECK(text.ends_with("boom"));
}

TEST_CASE("lines past the log's room are counted, and a failure still gets through") {
  ON_EVERY_DEVICE();
  std::string lines;
  const std::string complaint = output_of(
      [&] {
        lines = output_of([] {
          ik::launch(200000, [](I i) {
            ik::print("{}", i);
            ik::check(i != 199999, "the last one");
          });
        });
      },
      stderr);
  REQUIRE(complaint.starts_with("isokern: "));
  CHECK(std::ranges::count(lines, '\n') + std::stoi(complaint.substr(9)) == 200000);
  CHECK(lines.ends_with("check failed in item 199999: the last one"));
}

TEST_CASE("a failed check is thrown once, with its line, by every kind of wait") {
  ON_EVERY_DEVICE();
  const auto a = ik::zeros<int32_t>(1);
  const ik::Queue queue(device);
  const ik::UseQueue use(queue);
  const std::vector<std::function<void()>> waits{[&] { static_cast<void>(a.item()); }, [&] { device.synchronize(); },
                                                 [&] { queue.synchronize(); }, [&] { queue.record().wait(); }};
  for (const auto& wait : waits) {
    CHECK_FAILS(ik::KernelError, (ik::launch(3, [&](I i) { ik::check(i != 1, "{one}"); }), wait()), "item 1: {one}");
    CHECK_NOTHROW(wait());
  }
  test::check_still_works();
}

TEST_CASE("a failure is not lost among many launches that nothing waits for") {
  ON_EVERY_DEVICE();
  int thrown = 0;
  for (int k = 0; k <= 5000; ++k) {
    const auto step = [&] {
      k < 5000 ? ik::launch(
                     1, [&](I i) { ik::check(i + ik::param(k) != 7, "seven"); })
               : device.synchronize();
    };
    thrown += test::has(test::message_of<ik::KernelError>(step), "seven") ? 1 : 0;
  }
  CHECK(thrown == 1);
}

TEST_CASE("a format that does not suit its values is refused while tracing") {
  ON_EVERY_DEVICE();
  CHECK_FAILS(ik::KernelError, ik::launch(1, [](I i) { ik::print("{} {}", i); }), "does not suit its 1 values");
  CHECK_FAILS(ik::KernelError, ik::launch(1, [](I i) { ik::print("{:.3f}", i); }), "ik::print");
  CHECK_FAILS(ik::KernelError, ik::launch(1, [](I i) { ik::check(i > 0, "{", i); }), "ik::check");
  CHECK_FAILS(ik::KernelError, ik::print("text"), "outside a kernel");
}

}  // namespace reports_tests

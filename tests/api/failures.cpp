// Who is told of a kernel's failure.
#include <thread>

#include "tests/support.hpp"

namespace failures_tests {

using I = const ik::Index&;
using Ints = ik::Array<int32_t>;

namespace {

/// out[i] = values[at[i]]. A device on the host throws a failure from the launch, which this drops.
void gather(const Ints& out, const Ints& values, const Ints& at) {
  test::message_of<ik::KernelError>([&] { ik::launch(out.shape(), [&](I i) { out[i] = values[at[i]]; }); });
}

template <class Action>
bool fails(const Action& action) {
  return test::has(test::message_of<ik::KernelError>(action), "read out of range");
}

bool is_failed(const Ints& array) {
  return fails([&] { static_cast<void>(array.to_vector()); });
}

struct Inputs {
  Ints values = ik::array<int32_t>({10, 20, 30, 40});
  Ints good = ik::array<int32_t>({3, 0});
  Ints bad = ik::array<int32_t>({1, 9});
};

}  // namespace

TEST_CASE("every way to read a failed kernel's output, or what it fed, throws every time") {
  ON_EVERY_DEVICE();
  const Inputs in;
  const auto out = ik::zeros<int32_t>(2);
  gather(out, in.values, in.bad);
  const Ints fed = out * 2 + 1;
  std::vector<int32_t> host(2);
  const auto pinned = ik::pinned<int32_t>(2);
  for (const Ints& array : {fed, out, out.flip(0), fed.copy()}) {
    CHECK(is_failed(array));
    CHECK(fails([&] { static_cast<void>(array.at(0, 0).item()); }));
    CHECK(fails([&] { static_cast<void>(ik::sum(array).item()); }));
    CHECK(fails([&] { static_cast<void>(ik::to_string(array)); }));
    CHECK(fails([&] { static_cast<void>(array.to(ik::device(device.id() == "cpu" ? "reference" : "cpu"))); }));
    CHECK(fails([&] { array.copy_to(host), device.synchronize(); }));
    CHECK(fails([&] { array.copy_to(pinned).wait(); }));
  }
  device.synchronize();
  CHECK(in.values.at(0, 1).item() == 20);
}

TEST_CASE("a copy to ordinary host memory throws the failure itself") {
  ON_EVERY_DEVICE();
  const Inputs in;
  const auto out = ik::zeros<int32_t>(2);
  gather(out, in.values, in.bad);
  std::vector<int32_t> host(2);
  CHECK(fails([&] { out.copy_to(host); }));
}

TEST_CASE("a failed export is not handed out") {
  const ik::UseDevice use(ik::device("cpu"));
  const Inputs in;
  const auto out = ik::zeros<int32_t>(2);
  gather(out, in.values, in.bad);
  CHECK(fails([&] { static_cast<void>(ik::to_dlpack(out)); }));
}

TEST_CASE("only the elements that a failed kernel may have written are affected, until they are written anew") {
  ON_EVERY_DEVICE();
  const Inputs in;
  const auto whole = ik::zeros<int32_t>({2, 2});
  const int axis = GENERATE(0, 1);
  const Ints part = whole.at(axis, 0);
  const auto spoil = [&] {
    gather(part, in.values, in.bad);
    CHECK(is_failed(whole));
  };
  spoil();
  CHECK(whole.at(axis, 1).to_vector() == std::vector<int32_t>{0, 0});
  part.at(0, 0).fill(1);
  part += 1;
  CHECK(is_failed(part));
  part.fill(1);
  CHECK(ik::sum(whole).item() == 2);
  spoil();
  whole.copy_from(std::vector<int32_t>{1, 2, 3, 4});
  CHECK(ik::sum(whole).item() == 10);
  spoil();
  ik::launch_groups(1, 4, [&](const ik::Group& g) {
    ik::if_(g.local() < 2, [&] { part[g.local()] = in.values[in.good[g.local()]]; });
  });
  CHECK(part.to_vector() == std::vector<int32_t>{40, 10});
}

TEST_CASE("memory that a failed kernel wrote is clean for its next owner") {
  ON_EVERY_DEVICE();
  const Inputs in;
  gather(ik::empty<int32_t>(2), in.values, in.bad);
  test::message_of<ik::KernelError>([&] { device.synchronize(); });
  const auto next = ik::empty<int32_t>(2);
  ik::launch(1, [&](I i) { next[i] = 5; });
  CHECK(!is_failed(next));
}

TEST_CASE("a thread whose work was sound gets no error, and a reader in any thread does") {
  ON_EVERY_DEVICE();
  const Inputs in;
  const auto failed = ik::zeros<int32_t>(2);
  const auto sound = ik::zeros<int32_t>(2);
  std::thread([&] { gather(failed, in.values, in.bad); }).join();
  gather(sound, in.values, in.good);
  device.synchronize();
  CHECK(sound.to_vector() == std::vector<int32_t>{40, 10});
  CHECK(is_failed(failed));
}

TEST_CASE("a failure crosses queues with the data") {
  ON_EVERY_DEVICE();
  const Inputs in;
  const auto out = ik::zeros<int32_t>(2);
  const auto pinned = ik::pinned<int32_t>(2);
  const ik::Queue other(device);
  gather(out, in.values, in.bad);
  const ik::UseQueue use(other);
  CHECK(fails([&] { out.copy_to(pinned), other.synchronize(); }));
  CHECK(is_failed(out + 1));
}

TEST_CASE("a graph fails at the replay that goes astray, and recovers at the next") {
  ON_EVERY_DEVICE();
  const Inputs in;
  const Ints at = in.good.copy();
  const auto total = ik::zeros<int64_t>({});
  const auto other = ik::zeros<int32_t>(1);
  const ik::Graph graph =
      ik::record([&] { total.assign(ik::sum(ik::generate(2, [&](I i) { return in.values[at[i]]; }))), other += 1; });
  for (int round = 1; round <= 3; ++round) {
    at.copy_from(round == 2 ? in.bad : in.good);
    CHECK(fails([&] { graph.replay(), static_cast<void>(total.item()); }) == (round == 2));
    if (device.id() != "reference") CHECK(other.item() == round);  // where the failure ends the replay
  }
  CHECK(total.item() == 50);
}

TEST_CASE("a failure follows a long chain of launches that nothing waits for") {
  ON_EVERY_DEVICE();
  const Inputs in;
  const auto early = ik::zeros<int32_t>(2);
  const auto state = ik::zeros<int32_t>(2);
  const auto next = ik::zeros<int32_t>(2);
  for (int step = 0; step < 5000; ++step) {
    if (step == 10) early.copy_from(state);
    gather(next, in.values, step == 10 ? in.bad : in.good);
    state += next;
  }
  CHECK(is_failed(state));
  CHECK(early.to_vector() == std::vector<int32_t>{400, 100});
  CHECK(next.to_vector() == std::vector<int32_t>{40, 10});
}

}  // namespace failures_tests

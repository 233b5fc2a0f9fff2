// Captures, .ikr files, and the shrinker.
#include "conformance/faults/judge.hpp"
#include "conformance/faults/reproducer.hpp"
#include "conformance/faults/shrink.hpp"
#include "conformance/guard_zones.hpp"
#include "core/device/device_state.hpp"
#include "core/support/file.hpp"
#include "tests/internal/mock_device.hpp"

namespace capture_tests {

namespace {

using ik::detail::Capture;
using ik::detail::from_ikr;

/// The launches of `action`, which runs on `reference`.
template <class Action>
std::vector<Capture> launches_of(const Action& action) {
  const ik::UseDevice use(ik::device("reference"));
  std::vector<Capture> all;
  const ik::detail::CaptureScope scope(
      ik::device().state(), [&](const ik::detail::PendingLaunch& launch) { all.push_back(capture(launch)); });
  action();
  return all;
}

/// What the launch leaves in the arrays that it writes.
std::vector<uint64_t> results_of(const Capture& launch, const ik::Device& device) {
  const ik::detail::Image image = replay(launch, device.state());
  std::vector<uint64_t> bits;
  for (const ik::conformance::Slot& slot : ik::conformance::written_slots(launch)) bits.push_back(slot.in(image));
  return bits;
}

/// Something of everything that a file can hold. tests/data/format1.ikr is this launch.
Capture sample() {
  return launches_of([] {
    const auto table = ik::array<int32_t>({1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12}, {3, 4});
    const auto out = table.at(0, 2);
    const auto in = table.slice(0, 0, 2).transpose().flip(0);
    const auto offset = ik::array<std::complex<float>>({{100, 1}}).broadcast_to({2, 2});
    const auto body = [&](const ik::Group& g) {
      const auto cells = g.shared<int32_t>(2);
      const auto own = ik::local<int32_t>(1);
      for (const ik::Int k : ik::range(ik::param(2))) own[0] += in(g.global(), k);
      cells[g.local()] = g.tile(2).reduce(own[0], ik::Sum{});
      g.barrier();
      ik::check(cells[0] > 0, "{} is {}, not above {}", "a cell", cells[0], 0);
      ik::atomic_add(out[g.global()], cells[1] + ik::cast<int32_t>(offset(g.index(), g.local()) * 2.0F));
    };
    ik::launch_groups(2, 2, body, {.name = "sample"});
  })[0];
}

const std::vector<uint64_t> sample_results{231, 232, 225, 226};

}  // namespace

TEST_CASE("a launch comes back from its file, and runs on any device") {
  ON_EVERY_DEVICE();
  const std::string file = to_ikr(sample());
  CHECK(to_ikr(from_ikr(file)) == file);
  CHECK(results_of(from_ikr(file), device) == sample_results);
}

TEST_CASE("a file of format 1 opens") {
  const Capture launch = from_ikr(ik::io::read_file(ISOKERN_TEST_DATA "/format1.ikr"));
  CHECK(launch.name == "sample");
  CHECK(results_of(launch, ik::device("reference")) == sample_results);
}

TEST_CASE("a file that is cut short, or has any byte changed, is refused") {
  const std::string file = to_ikr(sample());
  size_t accepted = 0;
  const auto attempt = [&](std::string_view contents) {
    if (test::message_of<ik::FileError>([&] { from_ikr(contents); }) == "nothing was thrown") ++accepted;
  };
  for (size_t at = 0; at < file.size(); ++at) {
    attempt(std::string_view(file).substr(0, at));
    std::string changed = file;
    changed[at] = static_cast<char>(changed[at] ^ 0x10);
    attempt(changed);
  }
  CHECK(accepted == 0);
  std::string later = file;
  later[8] = 2;
  CHECK(test::has(test::message_of<ik::FileError>([&] { from_ikr(later); }), "it has format 2"));
}

TEST_CASE("a file whose checksum is right is still refused if it could not have been traced") {
  const auto refusal = [](const auto& change) {
    Capture launch = sample();
    change(launch);
    return test::message_of<ik::FileError>([&] { from_ikr(to_ikr(launch)); });
  };
  CHECK(test::has(refusal([](Capture& c) { c.arrays[0].bytes.pop_back(); }), "does not fit its shape"));
  CHECK(test::has(refusal([](Capture& c) { c.arrays[0].offset = 0; }), "outside its buffer"));
  CHECK(test::has(refusal([](Capture& c) { c.arrays[0].strides[0] = INT64_MIN; }), "impossible stride"));
  CHECK(test::has(refusal([](Capture& c) { c.scalars.clear(); }), "no such host number"));
  CHECK(test::has(refusal([](Capture& c) { c.messages.clear(); }), "has no text"));
  CHECK(test::has(refusal([](Capture& c) { c.kernel.group = {3}; }), "does not divide"));
  CHECK(test::has(refusal([](Capture& c) { c.kernel.code.back().args[0] = 9999; }), "not well formed"));
}

TEST_CASE("the shrinker leaves the least launch that still has a property") {
  const Capture launch = launches_of([] {
    std::vector<int32_t> values(35, 1);
    values[23] = 1000;
    const auto in = ik::array(values, {5, 7});
    const auto out = ik::array(std::vector<int32_t>(35), {5, 7});
    const auto other = ik::array(std::vector<int64_t>(35), {5, 7});
    ik::launch(in.shape(), [&](const ik::Index& i) {
      other[i] = i[0] * i[1];
      ik::if_(in[i] > 0, [&] { out(i.coords()) = ik::abs(in(i.coords())) + 1; });
    });
  })[0];
  const auto gives_1000 = [](const Capture& candidate) {
    try {
      const std::vector<uint64_t> results = results_of(candidate, ik::device("reference"));
      return std::ranges::any_of(results, [](uint64_t bits) { return bits / 2 == 500; });
    } catch (const ik::KernelError&) {
      return false;
    }
  };
  const Capture least = ik::conformance::shrink(launch, gives_1000, [] { return true; });
  CHECK(least.shape == ik::Shape{});
  CHECK(least.kernel.size() == 2);  // a load and a store
  CHECK(results_of(least, ik::device("reference")) == std::vector<uint64_t>{1000});
}

TEST_CASE("guard_zones poison an array, and see a write on either side of it") {
  const ik::UseDevice use(ik::device("cpu"));
  for (const int64_t stray : {-1, 3}) {
    ik::conformance::GuardZones guard_zones(ik::device().state());
    const auto a = ik::empty<uint8_t>(3);
    CHECK(a.to_vector() == std::vector<uint8_t>(3, ik::detail::poison_byte));
    CHECK(!guard_zones.breach());
    a.data()[stray] = 0;
    CHECK(test::has(guard_zones.breach().value_or(""), stray < 0 ? "before" : "past the end"));
  }
}

TEST_CASE("only the arrays that Math::fast or the order of atomics can reach have leeway") {
  const auto leeway = [](ik::Math math, bool steers) {
    return ik::conformance::find_leeway(launches_of([&] {
      const auto make = [] { return ik::array<float>({1, 2}); };
      const std::array a{make(), make(), make(), make()};
      const auto body = [&](const ik::Index& i) {
        a[0][i] = -a[0][i];
        a[1][i] = a[0][i] + 1;
        const ik::Val<float> old = ik::atomic_max(a[2][0], a[0][i]);
        a[3][i] = old;
        if (steers) ik::return_if(old > 0);
      };
      ik::launch(2, body, {.math = math});
    })[0]);
  };
  CHECK(leeway(ik::Math::exact, false) == std::vector{false, false, false, true});
  CHECK(leeway(ik::Math::fast, false) == std::vector{false, true, false, true});
  CHECK(leeway(ik::Math::exact, true) == std::vector{true, true, true, true});
}

TEST_CASE("a device that writes nothing fails, whatever the output held and whatever its leeway") {
  const std::vector<Capture> launches = launches_of([] {
    const auto x = ik::array<float>({1, 2});
    const auto y = ik::array<float>({2, 3});
    for (const ik::Math math : {ik::Math::exact, ik::Math::fast})
      ik::launch(2, [&](const ik::Index& i) { y[i] = x[i] + 1; }, {.math = math});
  });
  const test::ScopedDevice idle(test::mock_device({}, [](const ik::ir::Kernel&) {}));
  CHECK(launches.size() == 2);
  for (const Capture& launch : launches)
    CHECK(ik::conformance::judge(launch, ik::device(), [] {}).symptom == "writes nothing");
}

TEST_CASE("a backend that is not known gets no other vendor's reproducer") {
  ik::detail::DeviceDescription description = test::mock_device({}, [](const ik::ir::Kernel&) {});
  description.info.backend = "metal";
  const test::ScopedDevice unknown(description);
  const std::string text = ik::conformance::write_reproducer({}, {}, {}, ik::device(), 1);
  CHECK(text.starts_with("#error isokern has no reproducer for the backend \"metal\""));
}

TEST_CASE("a flush is legal on a device that says so, also if it leaves a zero as it was") {
  const Capture launch = launches_of([] {
    const auto x = ik::array<float>({0x1p-130F, 0});
    ik::launch({}, [&](const ik::Index&) { x[1] += x[0]; });
  })[0];
  for (const bool exact : {true, false}) {
    ik::detail::DeviceDescription description = test::mock_device({}, [](const ik::ir::Kernel&) {});
    description.info.exact = exact;
    const test::ScopedDevice idle(description);
    using enum ik::conformance::Verdict::Kind;
    CHECK(ik::conformance::judge(launch, ik::device(), [] {}).kind == (exact ? failed : inexact));
  }
}

}  // namespace capture_tests

// Copies between two devices of one backend, which the host does not wait for. CTest provides the devices.
#include <future>
#include <numeric>

#include "tests/support.hpp"

namespace peers_tests {

namespace {

struct Peers {
  Peers() {
    for (const ik::BackendStatus& backend : ik::backends()) {
      if (backend.devices.size() >= 2) both = backend.devices;
    }
    REQUIRE(both.size() >= 2);
  }

  std::vector<ik::Device> both;
};

}  // namespace

TEST_CASE_METHOD(Peers, "any view is copied to any view of a peer", "[.peers]") {
  const auto source = ik::arange<int32_t>(0, 6, both[0]).reshape({2, 3});
  const auto target = ik::zeros<int32_t>({3, 4}, both[1]);
  target.slice(1, 1, 3).copy_from(source.transpose());
  CHECK(target.to_vector() == std::vector<int32_t>{0, 0, 3, 0, 0, 1, 4, 0, 0, 2, 5, 0});
  CHECK(source.at(0, 1).to(both[1]).to_vector() == std::vector<int32_t>{3, 4, 5});
  CHECK(ik::empty<float>({0, 2}, both[0]).to(both[1]).shape() == ik::Shape{0, 2});
  CHECK_FAILS(ik::Error, ik::record([&] { source.to(both[1]); }), "inside the ik::record");
}

TEST_CASE_METHOD(Peers, "a long copy to a peer has the values from before the source is written or dropped",
                 "[.peers]") {
  std::vector<int32_t> ramp((size_t{13} << 20) / 4 + 1);
  std::iota(ramp.begin(), ramp.end(), 0);
  auto source = ik::array(ramp, both[0]);
  const auto first = source.to(both[1]);
  {
    const ik::UseQueue use{ik::Queue(both[0])};
    source.fill(7);
  }
  const auto second = source.to(both[1]);
  source = {};
  const auto successor = ik::full<int32_t>(std::ssize(ramp), 9, both[0]);
  CHECK((first.to_vector() == ramp));
  CHECK((second.to_vector() == std::vector<int32_t>(ramp.size(), 7)));
}

TEST_CASE_METHOD(Peers, "a kernel's failure goes with its data from peer to peer", "[.peers]") {
  const auto gather = [&](int32_t index, const ik::Device& device) {
    const auto table = ik::array<int32_t>({5, 6}, device);
    const auto at = ik::array<int32_t>({index}, device);
    const auto found = ik::zeros<int32_t>(1, device);
    ik::launch(1, [&](const ik::Index& i) { found[i] = table[at[i]]; });
    return found;
  };
  auto sound = gather(1, both[0]);
  for (size_t k = 1; k < 50; ++k) sound = (sound.to(both[k % 2]) + gather(0, both[k % 2])).eval();
  CHECK(sound.item() == 6 + 49 * 5);

  const ik::Array<int32_t> spoilt = gather(2, both[0]).to(both[1]) + 1;
  const auto back = spoilt.to(both[0]);
  CHECK(test::has(test::message_of<ik::KernelError>([&] { spoilt.item(); }), "reads element [2]"));
  CHECK(test::has(test::message_of<ik::KernelError>([&] { back.item(); }), "reads element [2]"));
  spoilt.copy_from(gather(0, both[0]));
  CHECK(spoilt.item() == 5);
}

TEST_CASE_METHOD(Peers, "two threads copy between peers in opposite directions", "[.peers]") {
  const auto shuttle = [&](size_t first) {
    auto values = ik::full<int32_t>(100, 0, both[first]);
    for (size_t k = 1; k <= 40; ++k) values = (values + 1).eval().to(both[(first + k) % 2]);
    return values.to_vector();
  };
  std::future<std::vector<int32_t>> other = std::async(std::launch::async, shuttle, 1);
  CHECK(shuttle(0) == std::vector<int32_t>(100, 40));
  CHECK(other.get() == std::vector<int32_t>(100, 40));
}

}  // namespace peers_tests

#include <algorithm>
#include <sstream>

#include "tests/support.hpp"

namespace devices_tests {

// ISOKERN_TEST_DEVICES lists, with commas, a part of the id or of the driver's name of each device that must be there.
TEST_CASE("the expected devices are present") {
  const char* setting = std::getenv("ISOKERN_TEST_DEVICES");
  std::istringstream expected(setting != nullptr ? setting : "reference,cpu");
  for (std::string name; std::getline(expected, name, ',');) {
    INFO("looking for " << name);
    CHECK(std::ranges::any_of(ik::devices(), [&](const ik::Device& device) {
      return device.id().starts_with(name) || test::has(device.info().driver, name);
    }));
  }
}

TEST_CASE("each device is found by its id, and each absent backend says why") {
  for (const ik::BackendStatus& backend : ik::backends()) {
    if (backend.devices.empty()) {
      CHECK_FALSE(backend.problem.empty());
      CHECK_FAILS(ik::DeviceError, ik::device(backend.name), "unavailable", backend.problem);
    } else {
      CHECK(ik::device(backend.name) == backend.devices[0]);
    }
    for (const ik::Device& device : backend.devices) {
      CHECK(ik::device(device.id()) == device);
      CHECK(device.info().backend == backend.name);
      CHECK(device.supports<float>());
      CHECK(device.supports<double>() == device.info().fp64);
    }
  }
}

TEST_CASE("the default device is the scope's, else the environment's, else the fastest exact one") {
  {
    const test::Setting unset("ISOKERN_DEVICE", "");
    const ik::Device fastest = ik::device();
    CHECK(fastest.info().exact);
    CHECK((fastest.info().kind == ik::DeviceKind::gpu || fastest.id() == "cpu"));
  }
  const test::Setting setting("ISOKERN_DEVICE", "reference");
  {
    const ik::UseDevice outer(ik::device("cpu"));
    { const ik::UseDevice inner(ik::device("reference")); }
    CHECK(ik::empty<float>(1).device().id() == "cpu");
  }
  CHECK(ik::empty<float>(1).device().id() == "reference");
}

TEST_CASE("a device's id may have any case, and spaces or quotes around it") {
  for (const char* id : {"CPU", " cpu", "Cpu\r", "\"cpu\"", " 'cpu' "}) {
    CHECK(ik::device(id).id() == "cpu");
    const test::Setting setting("ISOKERN_DEVICE", id);
    CHECK(ik::device().id() == "cpu");
  }
  for (const ik::Device& device : ik::devices()) {
    std::string id = device.id();
    if (const size_t colon = id.find(':'); colon != std::string::npos) id.replace(colon, 1, " : ");
    CHECK(ik::device(id) == device);
  }
}

TEST_CASE("a kernel runs on the device of its arrays, not on the default") {
  const ik::Device cpu = ik::device("cpu");
  const auto out = ik::empty<float>(2, cpu);
  const ik::UseDevice use(ik::device("reference"));
  const int64_t before = cpu.stats().launches;
  ik::launch(2, [&](const ik::Index& i) { out[i] = 1; });
  CHECK(cpu.stats().launches == before + 1);
}

}  // namespace devices_tests

#include "conformance/processes/devices.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <isokern/error.hpp>

#include "conformance/processes/worker.hpp"
#include "core/device/backend.hpp"

namespace isokern::conformance {
namespace {

/// Answers with the reason why there is none, and then three fields for each device.
void list_devices(const Message& request, const Send& send) {
  const bool all_of_backend = request[0] == "backend";
  Message found{""};
  try {
    for (int number = 0; number == 0 || all_of_backend; ++number) {
      const Device next = device(number == 0 ? request[1] : fmt::format("{}:{}", request[1], number));
      found.insert(found.end(), {next.id(), next.name(), next.info().driver});
    }
  } catch (const Error& error) {
    if (found.size() == 1) found[0] = error.what();
  }
  send(found);
}

}  // namespace

std::vector<DeviceResults> find_devices(const std::vector<std::string>& ids, Seconds timeout,
                                        std::vector<std::string>& unavailable) {
  std::vector<Message> requests;
  requests.reserve(ids.size());
  for (const std::string& id : ids) requests.push_back({"device", id});
  for (const detail::Driver& driver : ids.empty() ? detail::drivers() : std::span<const detail::Driver>())
    requests.push_back({"backend", driver.name});

  std::vector<DeviceResults> devices;
  for (const Message& request : requests) {
    Child child(list_devices);
    child.send(request);
    const Seconds allowed = generous(timeout);
    child.allow(allowed);
    Child::Death death{};
    const std::optional<Message> found = child.receive(death);
    if (!found) {
      Verdict verdict = verdict_on(death, allowed);
      verdict.detail += '\n' + child.take_output();
      devices.push_back({request[1], "unknown", "unknown", 0, {{"driver/load", verdict}}});
      continue;
    }
    if (!found->front().empty() && !ids.empty()) throw Error(found->front());
    if (!found->front().empty()) unavailable.push_back(found->front());
    for (auto field = found->begin() + 1; field != found->end(); field += 3) {
      if (std::ranges::find(devices, field[0], &DeviceResults::id) == devices.end())
        devices.push_back({field[0], field[1], field[2]});
    }
  }
  return devices;
}

}  // namespace isokern::conformance

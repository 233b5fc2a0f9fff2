#include "conformance/processes/worker.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <link.h>
#include <sys/stat.h>

#include <algorithm>
#include <isokern/error.hpp>
#include <set>
#include <utility>

#include "conformance/reports/reports.hpp"
#include "core/device/device_state.hpp"
#include "core/support/container.hpp"

namespace isokern::conformance {
namespace {

/// A hash of the name, size and time of change of this program and of each library that it has loaded.
std::string loaded_build() {
  std::set<std::string> files;
  const auto add = [](dl_phdr_info* object, size_t /*size*/, void* all) {
    struct stat file {};
    if (stat(*object->dlpi_name != 0 ? object->dlpi_name : "/proc/self/exe", &file) == 0) {
      static_cast<std::set<std::string>*>(all)->insert(
          fmt::format("{} {} {}.{}\n", object->dlpi_name, file.st_size, file.st_mtim.tv_sec, file.st_mtim.tv_nsec));
    }
    return 0;
  };
  dl_iterate_phdr(add, &files);
  return fmt::format("{:016x}", io::checksum(fmt::to_string(fmt::join(files, ""))));
}

DeviceResults describe_device(const Device& device) {
  const DeviceInfo& info = device.info();
  DeviceResults described{device.id(), info.name, info.driver};
  described.capabilities = {{{"fp64", info.fp64}, {"atomics64", info.atomics64}, {"exact", info.exact}},
                            {{"max_group_size", info.max_group_size},
                             {"max_shared_bytes", info.max_shared_bytes},
                             {"max_allocation_bytes", info.max_allocation_bytes}}};
  described.build = loaded_build();
  described.workarounds.emplace();
  for (size_t k = 0; k < ir::workaround_names.size(); ++k) {
    if (device.state().target().workarounds.has(static_cast<ir::Workaround>(k)))
      described.workarounds->push_back({std::string(ir::workaround_names[k])});
  }
  return described;
}

/// Runs in a child. Answers with the reason why no device was found, or an empty field, and then the devices as JSON.
void list_devices(const Message& request, const Send& send) {
  const bool all_of_backend = request[0] == "backend";
  Results found;
  std::string problem;
  try {
    for (int number = 0; number == 0 || all_of_backend; ++number)
      found.devices.push_back(
          describe_device(device(number == 0 ? request[1] : fmt::format("{}:{}", request[1], number))));
  } catch (const Error& error) {
    if (found.devices.empty()) problem = error.what();
  }
  send({problem, to_json(found)});
}

}  // namespace

Verdict verdict_on(const Child::Death& death, Seconds allowed) {
  if (!death.timed_out) return {Verdict::Kind::failed, symptom::crashes, "the process " + death.cause};
  return {Verdict::Kind::failed, symptom::hangs,
          fmt::format("no answer in {:.3g} s; if the device is only slow, raise --timeout", allowed.count())};
}

void Worker::start(const Message& request, Seconds allowed) {
  if (child_ == nullptr) {
    child_ = std::make_unique<Child>([&](const Message& message, const Send& send) {
      if (is_bare_) ir::is_bare = true;
      answer(device_id_, message, send);
    });
  }
  so_far_.reset();
  child_->send(request);
  child_->allow(allowed_ = allowed);
}

std::optional<Verdict> Worker::advance(const Listener& listen) {
  Child::Death death{};
  const std::optional<Message> message = child_->receive(death);
  if (!message) return finish(so_far_.value_or(verdict_on(death, allowed_)), true);
  if (message->front() == reply::verdict) return finish(verdict_in(*message), false);
  if (message->front() == reply::so_far) so_far_ = verdict_in(*message);
  if (listen) listen(*message, allowed_);
  child_->allow(allowed_);
  return std::nullopt;
}

Verdict Worker::finish(Verdict verdict, bool dead) {
  output_ = child_->take_output();
  // An error can leave a GPU's context unusable, and on a CPU a stray write may have hit the process itself. A leak
  // stays, and work that was not waited for may still run.
  const std::array lasting{symptom::error, symptom::stray_write, symptom::leaks, symptom::too_early};
  if (dead || std::ranges::count(lasting, verdict.symptom) > 0) stop();
  return verdict;
}

Verdict Worker::ask(const Message& request, Seconds allowed, const Listener& listen) {
  start(request, allowed);
  for (;;) {
    if (std::optional<Verdict> verdict = advance(listen)) return *verdict;
  }
}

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
      devices.push_back({request[1], "unknown", "unknown", 0, {{load_case, verdict}}});
      continue;
    }
    if (!found->front().empty() && !ids.empty()) throw Error(found->front());
    if (!found->front().empty()) unavailable.push_back(found->front());
    for (DeviceResults& device : from_json(found->back()).devices) {
      if (std::ranges::find(devices, device.id, &DeviceResults::id) == devices.end())
        devices.push_back(std::move(device));
    }
  }
  return devices;
}

}  // namespace isokern::conformance

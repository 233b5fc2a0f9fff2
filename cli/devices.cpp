// `isokern devices`: lists the devices and the unavailable backends, as a table or as JSON.
#include <fmt/format.h>

#include <isokern/error.hpp>
#include <nlohmann/json.hpp>

#include "cli/commands.hpp"
#include "conformance/reports/text.hpp"

namespace isokern::cli {
namespace {

using Json = nlohmann::ordered_json;

constexpr int json_format = 1;
constexpr const char* json_kind = "isokern-devices";

const char* kind_name(DeviceKind kind) {
  return kind == DeviceKind::cpu ? "cpu" : kind == DeviceKind::gpu ? "gpu" : "other";
}

/// The default device's id, or an empty string if there is none, as when ISOKERN_DEVICE names an absent device.
std::string default_id() {
  try {
    return device().id();
  } catch (const DeviceError& error) {
    fmt::print(stderr, "isokern: there is no default device: {}\n", without_line(error));
    return "";
  }
}

void print_json(const std::string& chosen) {
  Json report{{"format", json_format},      {"kind", json_kind},
              {"version", ISOKERN_VERSION}, {"default", chosen.empty() ? Json() : Json(chosen)},
              {"devices", Json::array()},   {"backends", Json::array()}};
  for (const BackendStatus& backend : backends()) {
    report["backends"].push_back({{"name", backend.name},
                                  {"available", !backend.devices.empty()},
                                  {"problem", backend.problem.empty() ? Json() : Json(backend.problem)}});
    for (const Device& found : backend.devices) {
      const DeviceInfo& info = found.info();
      report["devices"].push_back({{"id", found.id()},
                                   {"backend", info.backend},
                                   {"name", info.name},
                                   {"driver", info.driver},
                                   {"kind", kind_name(info.kind)},
                                   {"compute_units", info.compute_units},
                                   {"vector_bytes", info.vector_bytes},
                                   {"memory_bytes", info.memory_bytes},
                                   {"max_allocation_bytes", info.max_allocation_bytes},
                                   {"max_group_size", info.max_group_size},
                                   {"max_shared_bytes", info.max_shared_bytes},
                                   {"fp64", info.fp64},
                                   {"atomics64", info.atomics64},
                                   {"exact", info.exact},
                                   {"pci_address", info.pci_address.empty() ? Json() : Json(info.pci_address)}});
    }
  }
  // A driver's strings need not be UTF-8.
  fmt::print("{}\n", report.dump(2, ' ', false, Json::error_handler_t::replace));
}

void print_table(const std::string& chosen) {
  for (const BackendStatus& backend : backends()) {
    for (const Device& found : backend.devices) {
      const DeviceInfo& info = found.info();
      fmt::print("{} {:<10} {} ({})\n", found.id() == chosen ? '*' : ' ', found.id(), info.name, info.driver);
      fmt::print("  {:<10} {}, {:.1f} GiB, groups of {} with {} KiB, {}{}, {}\n", "",
                 conformance::counted(static_cast<size_t>(info.compute_units), "compute unit"),
                 static_cast<double>(info.memory_bytes) / 0x1p30, info.max_group_size, info.max_shared_bytes / 1024,
                 info.atomics64 ? "" : "no 64-bit atomics, ", info.fp64 ? "fp64" : "no fp64",
                 info.exact ? "exact" : "not exact");
    }
    if (backend.problem.empty()) continue;
    fmt::print("  {:<10} {}: {}\n", backend.name, backend.devices.empty() ? "unavailable" : "note", backend.problem);
  }
  if (!chosen.empty()) fmt::print("* is the default; ISOKERN_DEVICE chooses another.\n");
}

}  // namespace

int list_devices(bool as_json) {
  (as_json ? print_json : print_table)(default_id());
  return exit_ok;
}

}  // namespace isokern::cli

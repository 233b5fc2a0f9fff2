#include "bench/runner.hpp"
#include "cli/commands.hpp"

namespace isokern::cli {

int run_bench(const Selection& selection, bool quick, const std::string& json_path) {
  if (selection.only_lists(bench::workload_names())) return exit_ok;
  compile_afresh();
  std::vector<Device> devices = selection.devices();
  if (selection.device_ids.empty()) std::erase(devices, device("reference"));
  const auto selected = [&](const std::string& name) { return selection.matches(name); };
  return bench::run({devices, selected, quick, json_path}) ? exit_ok : exit_fault;
}

}  // namespace isokern::cli

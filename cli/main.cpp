#include <fmt/core.h>

#include <CLI/CLI.hpp>

#include "cli/commands.hpp"

namespace isokern::cli {
namespace {

void add_selection(CLI::App& command, Selection& selection) {
  command.add_option("--device", selection.device_ids, "Run on this device; may be repeated [default: all]")
      ->type_name("D")
      ->allow_extra_args(false);
  command.add_option("--filter", selection.filters, "Run only the names that match; may be repeated")
      ->type_name("GLOB")
      ->allow_extra_args(false);
  command.add_flag("--list", selection.list, "Print the names, and run nothing");
}

int run(int argc, char** argv) {
  CLI::App app("Kernels that run the same on CUDA, HIP, OpenCL and the CPU.", "isokern");
  app.set_version_flag("--version", "isokern " ISOKERN_VERSION);
  app.require_subcommand(0, 1);

  bool as_json = false;
  CLI::App* devices = app.add_subcommand("devices", "List the devices, and say why a backend is unavailable");
  devices->add_flag("--json", as_json, "Print JSON");

  Selection selection;
  CLI::App* conform = app.add_subcommand("conform", "Check devices against the reference interpreter");
  add_selection(*conform, selection);

  bool quick = false;
  std::string json_path;
  CLI::App* bench = app.add_subcommand("bench", "Measure devices beside their native baselines");
  add_selection(*bench, selection);
  bench->add_flag("--quick", quick, "Use smaller arrays and fewer samples");
  bench->add_option("--json", json_path, "Also write Google Benchmark's JSON to this file")->type_name("FILE");

  try {
    app.parse(argc, argv);
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? exit_ok : exit_could_not_run;
  }
  if (devices->parsed()) return list_devices(as_json);
  if (conform->parsed()) return run_conform(selection);
  if (bench->parsed()) return run_bench(selection, quick, json_path);
  fmt::print(stderr, "{}", app.help());
  return exit_could_not_run;
}

}  // namespace
}  // namespace isokern::cli

int main(int argc, char** argv) {
  try {
    return isokern::cli::run(argc, argv);
  } catch (const std::exception& error) {
    std::fprintf(stderr, "isokern: %s\n", isokern::cli::without_line(error).c_str());
    return isokern::cli::exit_could_not_run;
  }
}

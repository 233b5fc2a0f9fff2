// The command line of `isokern`: its options, and the dispatch to subcommands.
#include <fmt/format.h>

#include <CLI/CLI.hpp>
#include <charconv>

#include "cli/commands.hpp"
#include "cli/settings.hpp"
#include "core/platform/float_mode.hpp"

namespace isokern::cli {
namespace {

void add_devices(CLI::App& command, Selection& selection, const std::string& by_default) {
  command
      .add_option("--device", selection.device_ids, "Run on this device; may be repeated [default: " + by_default + "]")
      ->type_name("D")
      ->allow_extra_args(false);
}

void add_selection(CLI::App& command, Selection& selection, const std::string& default_devices) {
  add_devices(command, selection, default_devices);
  command.add_option("--filter", selection.filters, "Run only the names that match; may be repeated")
      ->type_name("GLOB")
      ->allow_extra_args(false);
  command.add_option("--exclude", selection.exclusions, "Leave out the names that match; may be repeated")
      ->type_name("GLOB")
      ->allow_extra_args(false);
  command.add_flag("--list", selection.list, "Print the names, and run nothing");
}

/// Validates a number of seconds, and returns the complaint or an empty string. CLI::Range would let NaN through.
std::string check_seconds(const std::string& text) {
  const double seconds = std::strtod(text.c_str(), nullptr);
  return seconds > 0 && seconds <= 1e7 ? "" : "expected seconds, above 0 and at most 1e7, got " + text;
}

/// Normalises a decimal number. CLI11 alone would read 010 as 8, and a number that is too large as the largest.
std::string to_decimal(const std::string& text) {
  uint64_t number = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  if (error != std::errc() || *end != '\0')
    throw CLI::ValidationError("expected a number from 0 to 2^64 - 1, got " + text);
  return std::to_string(number);
}

conformance::Shard parse_shard(const std::string& text) {
  const size_t slash = std::min(text.find('/'), text.size());
  const auto part = [](std::string_view digits) {
    return detail::parse_count(std::string(detail::stripped(digits)), conformance::Shard::max_count).value_or(0);
  };
  const conformance::Shard shard{part(text.substr(0, slash)), part(text.substr(std::min(slash + 1, text.size())))};
  if (shard.number >= 1 && shard.number <= shard.count) return shard;
  throw CLI::ValidationError("--shard", fmt::format("expected K/N, with K from 1 to N and N at most {}, got {}",
                                                    conformance::Shard::max_count, text));
}

void add_verdict(CLI::App& command, VerdictOptions& options) {
  command.add_option("--json", options.json, "Write the results as JSON")->type_name("FILE");
  command.add_option("--junit", options.junit, "Write them as JUnit XML")->type_name("FILE");
  command.add_option("--html", options.html, "Write them as one HTML page")->type_name("FILE");
  CLI::Option* const baseline =
      command.add_option("--baseline", options.baseline, "List what has changed since the run that wrote this JSON")
          ->type_name("FILE");
  command.add_flag("--gate", options.gate, "Fail only on what is new since the baseline")->needs(baseline);
  command
      .add_option("--expected-failures", options.expected_failures, "Accept failures of the cases that this file names")
      ->type_name("FILE");
}

void add_trial(CLI::App& command, TrialOptions& options) {
  command.add_option("--timeout", options.timeout, "Call it a hang after this many seconds [default: 120]")
      ->type_name("SECONDS")
      ->check(check_seconds);
  command.add_option("--il", options.il, "Give OpenCL devices this form of kernel")
      ->type_name("")
      ->check(CLI::IsMember({"spirv", "source"}));
  command.add_option("--report", options.report, "Shrink what fails, and write reproducers in this folder")
      ->type_name("DIR");
  command.add_flag("--bare", options.bare, "Turn off isokern's workarounds for the faults of drivers");
}

void add_conform(CLI::App& command, ConformOptions& options) {
  command.add_flag("--full", options.full, "Add exhaustive float sweeps and sizes past 2^32");
  CLI::Option* const fuzz =
      command.add_option("--fuzz", options.fuzz, "Then run random kernels for this long on each device")
          ->type_name("SECONDS")
          ->check(check_seconds);
  command.add_option("--seed", options.seed, "That of the first random kernel [default: 0]")
      ->type_name("N")
      ->needs(fuzz)
      ->transform(to_decimal);
  command.add_option("--jobs", options.jobs, "Run this many cases at a time [default: the cores, up to 8]")
      ->type_name("N")
      ->check(CLI::Range(1, 256).description(""));
  command
      .add_option("--reruns", options.reruns,
                  "Run a failed case again up to this often, to see if it is flaky [default: 9]")
      ->type_name("N")
      ->check(CLI::Range(0, 1000).description(""));
  command
      .add_option_function<std::string>(
          "--shard", [&](const std::string& text) { options.shard = parse_shard(text); },
          "Run only this part of the cases, for `isokern merge`")
      ->type_name("K/N");
  add_trial(command, options);
  add_verdict(command, options.verdict);
  command.add_flag("--resume", options.resume, "Go on from what a killed run has left beside the --json file")
      ->needs("--json");
}

/// Takes "10" or "10%". CLI::Range would let NaN through.
std::string to_percentage(std::string text) {
  if (text.ends_with('%')) text.pop_back();
  double percent = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), percent);
  if (error == std::errc() && *end == '\0' && percent >= 1 && percent <= 1e6) return text;
  throw CLI::ValidationError("expected a percentage of 1 or more, such as 10, got " + text);
}

void add_bench(CLI::App& command, BenchOptions& options) {
  command.add_flag("--quick", options.quick, "Use smaller arrays and fewer samples");
  command.add_option("--sweep", options.sweep, "Measure calls of the array library that this seed draws")
      ->type_name("SEED")
      ->transform(to_decimal);
  command.add_option("--json", options.json, "Write Google Benchmark's JSON")->type_name("FILE");
  command.add_option("--html", options.html, "Write one HTML page, with charts")->type_name("FILE");
  command.add_option("--baseline", options.baseline, "List what has changed since the run that wrote this JSON")
      ->type_name("FILE");
  command.add_option("--gate", options.gate, "Fail if a time is this much longer than the baseline's")
      ->type_name("PERCENT")
      ->needs("--baseline")
      ->transform(to_percentage);
  command
      .add_option("FILE", options.launches, "Time these .ikr files, from ISOKERN_CAPTURE, in place of the workloads")
      ->type_name("")
      ->excludes("--sweep");
}

void add_precompile(CLI::App& command, PrecompileOptions& options, std::string& listed) {
  CLI::Option* const target = command
                                  .add_option("--target", options.targets,
                                              "Such as cuda:sm_90, hip:gfx942 or spirv; may be repeated [default: cpu]")
                                  ->type_name("T")
                                  ->allow_extra_args(false);
  CLI::Option* const output =
      command.add_option("-o,--output", options.output, "The bundle to write")->type_name("FILE");
  CLI::Option* const workload =
      command.add_option("COMMAND", options.command, "After --, the program to run and its arguments")->type_name("");
  command.add_option("--list", listed, "Show a bundle's targets and kernels instead")
      ->type_name("FILE")
      ->excludes(target, output, workload);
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
  add_selection(*conform, selection, "all");
  ConformOptions options;
  add_conform(*conform, options);

  std::vector<std::string> stored;
  CLI::App* merge = app.add_subcommand("merge", "Join the results of a conformance run's shards, and give the verdict");
  merge->add_option("FILE", stored, "The JSON of each shard")->type_name("")->required();
  add_verdict(*merge, options.verdict);

  std::string page;
  CLI::App* compare = app.add_subcommand("compare", "Compare the result bits, or the speed, of machines and drivers");
  compare->add_option("FILE", stored, "JSON files of conform, or of bench")->type_name("")->required();
  compare->add_option("--html", page, "Write the benchmarks as one HTML page")->type_name("FILE");

  std::string ikr_path;
  CLI::App* replay = app.add_subcommand("replay", "Run a saved launch, and compare it with the reference interpreter");
  replay->add_option("FILE", ikr_path, "An .ikr file, from --report or ISOKERN_CAPTURE")->type_name("")->required();
  add_devices(*replay, selection, "all");
  add_trial(*replay, options);

  BenchOptions measuring;
  CLI::App* bench = app.add_subcommand("bench", "Measure devices beside their native baselines");
  add_selection(*bench, selection, "all but reference");
  add_bench(*bench, measuring);

  PrecompileOptions ahead;
  std::string listed;
  CLI::App* precompile = app.add_subcommand("precompile", "Run a program, and bundle its kernels for other machines");
  add_precompile(*precompile, ahead, listed);

  CLI::App* cache =
      app.add_subcommand("cache", "Show or empty the disk cache of compiled kernels")->require_subcommand(1);
  cache->add_subcommand("info", "Show its folder, entries and size");
  CLI::App* clear = cache->add_subcommand("clear", "Remove its entries");

  // A workload's own arguments are not for the parser, which would take lists such as [1,2] apart.
  char** const end = argv + argc;
  char** const dashes =
      argc > 1 && argv[1] == std::string_view("precompile") ? std::find(argv, end, std::string_view("--")) : end;
  try {
    app.parse(static_cast<int>(dashes - argv), argv);
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? exit_ok : exit_could_not_run;
  }
  if (devices->parsed()) return list_devices(as_json);
  if (conform->parsed() || replay->parsed() || bench->parsed()) check_settings();
  if (conform->parsed()) return run_conform(selection, options);
  if (merge->parsed()) return run_merge(stored, options.verdict);
  if (compare->parsed()) return run_compare(stored, page);
  if (replay->parsed()) return run_replay(ikr_path, selection.device_ids, options);
  if (bench->parsed()) return run_bench(selection, measuring);
  if (cache->parsed()) return clear->parsed() ? clear_cache() : show_cache();
  if (precompile->parsed()) {
    if (dashes != end) ahead.command.insert(ahead.command.end(), dashes + 1, end);
    return precompile->count("--list") > 0 ? list_bundle(listed) : run_precompile(ahead);
  }
  fmt::print(stderr, "{}", app.help());
  return exit_could_not_run;
}

}  // namespace
}  // namespace isokern::cli

int main(int argc, char** argv) {
  // The host computes expected values, and linking with a parent project's -ffast-math makes it flush subnormals.
  const isokern::detail::IeeeFloatMode ieee;
  try {
    return isokern::cli::run(argc, argv);
  } catch (const std::exception& error) {
    std::fprintf(stderr, "isokern: %s\n", isokern::cli::without_line(error).c_str());
    return isokern::cli::exit_could_not_run;
  }
}

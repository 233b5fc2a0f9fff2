// The subcommands and their options. Each subcommand returns the exit status, and throws Error if it cannot run.
#pragma once

#include <cstdint>
#include <cstdlib>
#include <exception>
#include <isokern/device.hpp>
#include <optional>
#include <string>
#include <vector>

#include "conformance/verdict.hpp"

namespace isokern::cli {

/// The options that choose devices, and cases or workloads: --device, --filter, --exclude and --list.
struct Selection {
  std::vector<std::string> device_ids;
  std::vector<std::string> filters;
  std::vector<std::string> exclusions;
  bool list = false;

  /// The devices that --device names, each once, or all that are present if it names none.
  [[nodiscard]] std::vector<Device> devices() const;
  [[nodiscard]] bool matches(const std::string& name) const;

  /// Throws Error if a filter or an exclusion matches none of `names`, or if the exclusions leave none.
  void check_filters(const std::vector<std::string>& names) const;
};

inline constexpr int exit_ok = 0;
inline constexpr int exit_fault = 1;
inline constexpr int exit_could_not_run = 2;

/// The message without its "file:line: ", which here is a line of this program and not of the user's.
inline std::string without_line(const std::exception& error) {
  std::string message = error.what();
  const size_t end = message.find(": ");
  if (end == std::string::npos) return message;
  // Other messages start with words, which may end in the user's own file or line.
  const std::string start = message.substr(0, end);
  const bool is_path = start.starts_with('/') || start.starts_with('.') || start.find(' ') == std::string::npos;
  const bool has_line = start.substr(0, start.find_last_not_of("0123456789") + 1).ends_with(".cpp:");
  return is_path && has_line ? message.substr(end + 2) : message;
}

/// Turns off the disk cache and bundles, and allows compiling. This is for commands that judge the compiler and the
/// driver at hand, which stored code would hide.
inline void compile_afresh() {
  setenv("ISOKERN_CACHE_SIZE", "0", 1);
  for (const char* name : {"ISOKERN_BUNDLE", "ISOKERN_JIT"}) unsetenv(name);
}

/// The options that `conform` and `replay` share. An empty string is an option that was not given.
struct TrialOptions {
  double timeout = 120;
  std::string il;
  std::string report;
  bool bare = false;
};

/// The options that `conform` and `merge` share.
struct VerdictOptions {
  std::string json;
  std::string junit;
  std::string html;
  std::string baseline;
  bool gate = false;
  std::string expected_failures;
};

struct ConformOptions : TrialOptions {
  bool full = false;
  double fuzz = 0;
  uint64_t seed = 0;
  int jobs = 0;  // 0 for the default: the number of cores, up to 8
  int reruns = 9;
  conformance::Shard shard;
  bool resume = false;
  VerdictOptions verdict;
};

struct BenchOptions {
  bool quick = false;
  std::optional<uint64_t> sweep;
  std::string json;
  std::string html;
  std::string baseline;
  std::optional<double> gate;         // a percentage
  std::vector<std::string> launches;  // .ikr files
};

struct PrecompileOptions {
  std::vector<std::string> targets;
  std::string output;
  std::vector<std::string> command;
};

int list_devices(bool as_json);
int run_conform(const Selection& selection, const ConformOptions& options);
int run_merge(const std::vector<std::string>& paths, const VerdictOptions& options);
int run_compare(const std::vector<std::string>& paths, const std::string& html);
int run_replay(const std::string& path, const std::vector<std::string>& device_ids, const TrialOptions& options);
int run_precompile(const PrecompileOptions& options);
int list_bundle(const std::string& path);
int show_cache();
int clear_cache();
int run_bench(const Selection& selection, const BenchOptions& options);

/// The part of `isokern compare` that is for the JSON of `isokern bench`.
int compare_benchmarks(const std::vector<std::string>& paths, const std::string& html);

}  // namespace isokern::cli

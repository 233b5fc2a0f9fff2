// `isokern precompile`: runs a program on a proxy device for each target, compiles the kernels that it launches, and
// writes them as a bundle.
#include <atomic>
#include <cstring>
#include <filesystem>
#include <future>
#include <set>

#include "backends/common/command.hpp"
#include "cli/commands.hpp"
#include "cli/settings.hpp"
#include "core/runtime/store/bundle.hpp"
#include "core/runtime/store/settings.hpp"
#include "core/runtime/variants/collector.hpp"
#include "core/support/cores.hpp"
#include "core/support/fail.hpp"
#include "core/support/scratch.hpp"

namespace isokern::cli {
namespace {

using detail::fail;
using detail::Section;

struct Target {
  std::string name;
  detail::Precompiler precompiler;
};

/// Resolves the names of --target, and tries each one's compiler, so that a missing compiler is reported before a long
/// workload has run.
std::vector<Target> prepare(const std::vector<std::string>& names) {
  std::vector<Target> targets;
  std::set<std::string> sections;
  for (const std::string& name : names) {
    try {
      detail::Precompiler precompiler = detail::driver_for(name).precompiler(name);
      std::erase_if(precompiler.sections, [&](const std::string& section) { return !sections.insert(section).second; });
      for (const std::string& section : precompiler.sections) precompiler.compile(precompiler.trial_source, section);
      if (!precompiler.sections.empty()) targets.push_back({name, std::move(precompiler)});
    } catch (const DeviceError& error) {
      fail<Error>("--target {}: {}", name, error.what());
    }
  }
  return targets;
}

void run_workload(const std::string& target, const std::string& folder, const std::vector<std::string>& command) {
  for (const char* name : {"ISOKERN_BUNDLE", "ISOKERN_JIT"}) unsetenv(name);
  setenv("ISOKERN_DEVICE", detail::driver_for(target).name, 1);
  setenv(detail::target_variable, target.c_str(), 1);
  setenv(detail::folder_variable, folder.c_str(), 1);
  std::fflush(stdout);
  const detail::Ending ending = detail::run_command(command, "", std::chrono::seconds::max());
  if (ending.start_error != 0) fail<Error>("cannot run {}: {}", command[0], std::strerror(ending.start_error));
  if (ending.status == 0) return;
  fail<Error>("on the proxy device for {}, {} {}, so no bundle was written", target, command[0],
              detail::describe_exit(ending.status));
}

/// Runs the command on the target's proxy device, and returns the kernels that it launched, still as source code.
Section collect(const Target& target, const std::vector<std::string>& command) {
  const detail::ScratchFolder folder;
  run_workload(target.name, std::filesystem::absolute(folder.path()), command);
  Section sources{target.name, detail::limits_of(target.precompiler.info), {}};
  for (const std::filesystem::directory_entry& file : std::filesystem::directory_iterator(folder.path())) {
    if (file.path().extension() != ".ikb") continue;
    detail::Bundle one = detail::read_ikb(file.path());
    if (one.release != detail::release()) {
      fail<Error>("{} uses isokern {}, but this command is of {}; run the command that came with its library",
                  command[0], one.release, detail::release());
    }
    sources.kernels.merge(one.sections.at(0).kernels);
  }
  if (sources.kernels.empty()) {
    fail<Error>("{} launched no kernel on the proxy device for {}; it must use ik::device(), or ask for \"{}\"",
                command[0], target.name, detail::driver_for(target.name).name);
  }
  return sources;
}

Section compile(Section section, const std::string& name, const detail::Precompiler& precompiler) {
  section.target = name;
  std::vector<detail::BundledKernel*> kernels;
  kernels.reserve(section.kernels.size());
  for (auto& [key, kernel] : section.kernels) kernels.push_back(&kernel);
  std::atomic<size_t> next = 0;
  const auto work = [&] {
    for (size_t k = next++; k < kernels.size(); k = next++) {
      try {
        kernels[k]->code = precompiler.compile(kernels[k]->code, name);
      } catch (const DeviceError& error) {
        next = kernels.size();
        fail<Error>("for {}, the kernel launched at {}: {}", name, kernels[k]->site, error.what());
      }
    }
  };
  std::vector<std::future<void>> workers(static_cast<size_t>(detail::usable_cores()));
  for (std::future<void>& worker : workers) worker = std::async(std::launch::async, work);
  for (std::future<void>& worker : workers) worker.get();
  return section;
}

void say_section(const Section& section) {
  size_t bytes = 0;
  for (const auto& [key, kernel] : section.kernels) bytes += kernel.code.size();
  fmt::print("{}: {} variants, {} bytes of code\n", detail::one_line(section.target), section.kernels.size(), bytes);
}

}  // namespace

int run_precompile(const PrecompileOptions& options) {
  if (options.output.empty() || options.command.empty())
    throw Error("expected `isokern precompile [--target T]... -o FILE -- COMMAND [ARGUMENTS]`, or --list FILE");
  const std::vector<Target> targets =
      prepare(options.targets.empty() ? std::vector<std::string>{"cpu"} : options.targets);
  write_output(options.output, std::nullopt);

  detail::Bundle bundle{std::string(detail::release()), {}};
  for (const Target& target : targets) {
    const Section sources = collect(target, options.command);
    for (const std::string& name : target.precompiler.sections)
      say_section(bundle.sections.emplace_back(compile(sources, name, target.precompiler)));
  }
  write_output(options.output, detail::to_ikb(bundle));
  return exit_ok;
}

int list_bundle(const std::string& path) {
  detail::Bundle bundle;
  try {
    bundle = detail::read_ikb(path);
  } catch (const FileError& error) {
    fail<FileError>("{}: {}", path, error.what());
  }
  fmt::print("made by isokern {}{}\n", detail::one_line(bundle.release),
             bundle.release == detail::release() ? "" : fmt::format(", so {} passes it over", detail::release()));
  for (const Section& section : bundle.sections) {
    say_section(section);
    std::map<std::string, std::map<std::string, int>> launches;  // counts by launch site and kind of variant
    for (const auto& [key, kernel] : section.kernels)
      ++launches[kernel.name.empty() ? kernel.site : kernel.site + " \"" + kernel.name + '"'][kernel.variant];
    for (const auto& [launch, variants] : launches) {
      std::string counts;
      for (const auto& [variant, count] : variants)
        counts += fmt::format("{} {} {}", counts.empty() ? ":" : ",", count, variant);
      fmt::print("  {}\n", detail::one_line(launch + counts));
    }
  }
  return exit_ok;
}

}  // namespace isokern::cli

#include "conformance/faults/investigation.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <set>
#include <utility>

#include "conformance/faults/shrink.hpp"
#include "conformance/reports/text.hpp"
#include "conformance/verdict.hpp"
#include "core/support/fail.hpp"
#include "core/support/file.hpp"

namespace isokern::conformance {
namespace {

using Clock = std::chrono::steady_clock;
using Kind = Verdict::Kind;
using detail::Capture;

constexpr Seconds time_to_shrink{60};

/// Makes a folder that did not exist, with a number after `name` if need be, so that no earlier report is lost.
std::filesystem::path new_folder(const std::filesystem::path& parent, std::string name) {
  std::ranges::replace_if(
      name, [](char c) { return c == '/' || c == ':'; }, '-');
  for (int number = 1;; ++number) {
    std::filesystem::path folder = parent / (number == 1 ? name : fmt::format("{}.{}", name, number));
    std::error_code error;
    if (std::filesystem::create_directories(folder, error)) return folder;
    if (error && error != std::errc::file_exists)
      detail::fail<FileError>("cannot make the folder {}: {}", folder.string(), error.message());
  }
}

std::string describe(const Finding& finding, const DeviceResults& device) {
  const Capture& launch = finding.launch;
  const Verdict& verdict = finding.verdict;
  std::string text = fmt::format("The launch in launch.ikr has {}.\n\n", size_of(launch));
  text += verdict.kind == Kind::failed
              ? fmt::format("It breaks the vendor's specification: the device {}.\n", verdict.symptom)
          : verdict.kind == Kind::inexact
              ? fmt::format("It is legal there, but not exact: the device {}.\n", verdict.symptom)
              : "It passes.\n";
  for (const std::string& part : {verdict.detail, finding.output}) text += part.empty() ? "" : part + '\n';
  text += fmt::format(
      "\nTo run it again: isokern replay launch.ikr --device {}{}{}\n"
      "With the vendor's API alone: see the top of reproduce.c\n\nshape {}\n",
      device.id,
      !device.id.starts_with("opencl")    ? ""
      : device.driver.ends_with("SPIR-V") ? " --il spirv"
                                          : " --il source",
      ir::is_bare ? " --bare" : "", to_string(launch.shape));
  for (size_t k = 0; k < launch.arrays.size(); ++k) {
    const detail::CapturedArray& array = launch.arrays[k];
    text += fmt::format("a{}: {} {} at byte {} of buffer {}, with strides ({}) in bytes\n", k, ir::cpp_name(array.type),
                        to_string(array.shape), array.offset, array.buffer, fmt::join(array.strides, ", "));
  }
  for (const ir::Instr& instr : launch.kernel.code) {
    if (instr.op == ir::Op::scalar) text += fmt::format("scalar #{}: {:#x}\n", instr.imm, launch.scalars[instr.imm]);
  }
  return text + ir::print(launch.kernel);
}

}  // namespace

std::string size_of(const Capture& launch) {
  std::set<std::string_view> names;
  for (const ir::Instr& instr : launch.kernel.code) {
    if ((!instr.args.empty() || instr.op == ir::Op::barrier) && !ir::is_element_load(instr.op) &&
        !ir::is_element_store(instr.op))
      names.insert(ir::info(instr.op).name);
  }
  size_t bytes = 0;
  for (const detail::CapturedArray& array : launch.arrays) bytes += array.bytes.size();
  const int64_t items = launch.shape.size() * std::max(launch.kernel.group_size, 1);
  return fmt::format("{}, {} bytes of arrays and {} instructions{}", counted(static_cast<size_t>(items), "item"), bytes,
                     launch.kernel.size(),
                     names.empty() || names.size() > 8 ? "" : fmt::format(", with {}", fmt::join(names, ", ")));
}

Seconds Investigation::patience_with(const Verdict& verdict) const {
  return verdict.symptom == symptom::hangs ? std::min(timeout_, Seconds(15)) : timeout_;
}

Finding Investigation::examine(Capture launch, Seconds for_reference, Seconds for_device) {
  const Clock::time_point start = Clock::now();
  bool is_defined = false;
  Verdict verdict =
      worker_.ask({request::judge, to_ikr(launch)}, for_reference, [&](const Message& /*defined*/, Seconds& allowed) {
        is_defined = true;
        reference_time_ = Clock::now() - start;
        allowed = for_device;
      });
  if (!is_defined) verdict = {Kind::skipped, verdict.symptom, verdict.detail};
  return {std::move(launch), std::move(verdict), worker_.output()};
}

Finding Investigation::examine(Capture launch) { return examine(std::move(launch), generous(timeout_), timeout_); }

std::optional<Finding> Investigation::isolate(const CaseResult& failure) {
  std::vector<Capture> launches;
  const Seconds patience = patience_with(failure.verdict);
  worker_.ask({request::launches, failure.name}, patience, [&](const Message& note, Seconds& /*allowed*/) {
    if (note[0] == reply::launch) launches.push_back(detail::from_ikr(note[1]));
  });
  // An algorithm's launch may have run on the general variant.
  for (const bool general : {false, true}) {
    for (Capture launch : launches) {
      if (general && std::exchange(launch.specialize, Specialize::never) != Specialize::automatic) continue;
      if (launch.specialize == Specialize::automatic) launch.specialize = Specialize::always;
      if (Finding finding = examine(std::move(launch)); finding.verdict.is_fault()) return finding;
    }
  }
  return std::nullopt;
}

Finding Investigation::shrink(const Finding& finding) {
  Finding best = finding;
  // A smaller kernel may loop for ever. The margin is for a new process to load its driver.
  const Seconds for_reference = 3 * reference_time_ + Seconds(5);
  const Seconds patience = patience_with(finding.verdict);
  const auto still_fails = [&](const Capture& launch) {
    Finding next = examine(launch, for_reference, patience);
    if (next.verdict.kind != best.verdict.kind || next.verdict.symptom != best.verdict.symptom) return false;
    best = std::move(next);
    return true;
  };
  const Clock::time_point start = Clock::now();
  conformance::shrink(finding.launch, still_fails, [&] { return Clock::now() - start < time_to_shrink; });
  if (patience == timeout_) return best;
  // The shrunk launch may only have been slower than the shortened limit, so it runs again with the full one.
  best = examine(best.launch);
  return best.verdict.symptom == finding.verdict.symptom ? best : finding;
}

std::string Investigation::write_report(const std::filesystem::path& parent, const std::string& name,
                                        const std::string& about, const Finding* finding) {
  const std::filesystem::path folder = new_folder(parent, device_.id + '-' + name);
  const auto write = [&](const std::string& file, std::string_view contents) {
    if (const std::error_code error = io::write_file(folder / file, contents))
      detail::fail<FileError>("cannot write {}: {}", (folder / file).string(), error.message());
  };
  std::string text = fmt::format("Device:  {}, {}\nDriver:  {}\nisokern: " ISOKERN_VERSION "\n\n{}\n\n", device_.id,
                                 device_.name, device_.driver, about);
  if (finding == nullptr) {
    text +=
        "None of its launches is wrong by itself. The fault may be in a copy, in the order of work, in atomics whose\n"
        "order is free, or in a launch too large for reference; or it may not show every time.\n";
  } else {
    const std::string ikr = to_ikr(finding->launch);
    write("launch.ikr", ikr);
    text += describe(*finding, device_);
    const std::string seconds = std::to_string(static_cast<int>(std::ceil(timeout_.count())));
    const Verdict files = worker_.ask({request::files, ikr, seconds}, generous(timeout_),
                                      [&](const Message& file, Seconds& /*allowed*/) { write(file[1], file[2]); });
    if (files.is_fault())
      text += fmt::format("\nSome files are missing, since making them {}: {}\n", files.symptom, files.detail);
  }
  write("report.txt", printable(text));
  return folder;
}

}  // namespace isokern::conformance

// A user's own launch, from an .ikr file, as a workload.
#include <algorithm>

#include "bench/workloads.hpp"
#include "core/device/memory_pool.hpp"
#include "core/runtime/capture/image.hpp"

namespace isokern::bench {
namespace {

Match captured_match(const std::shared_ptr<const detail::Capture>& launch, const Device& device) {
  Match match{{"isokern", {}, empty<float>(1, device), [] {}}, {}, 0};
  if (!device.info().fp64 &&
      (ir::uses(launch->kernel, detail::Type::f64) || ir::uses(launch->kernel, detail::Type::c128)))
    return match;
  match.runs_alone = true;
  const auto replay = std::make_shared<detail::Replay>(*launch, device.state(), lay_out(*launch));
  match.ours.submit = repeated([launch, replay] { replay->submit(); });

  const std::vector<bool> is_read = detail::read_buffers(*launch);
  std::vector<std::pair<detail::ViewPtr, detail::ViewPtr>> originals;  // each buffer that is updated, and its copy
  for (size_t k = 0; k < launch->arrays.size(); ++k) {
    const detail::CapturedArray& array = launch->arrays[k];
    const bool is_updated = launch->kernel.arrays[k].written && is_read[array.buffer];
    match.bytes += static_cast<double>(array.bytes.size()) * (is_updated ? 2 : 1);
    const detail::ViewPtr& buffer = replay->buffers()[array.buffer];
    if (!is_updated || std::ranges::count(originals, buffer, &decltype(originals)::value_type::first) > 0) continue;
    originals.emplace_back(buffer, detail::allocate_bytes(static_cast<size_t>(buffer->shape.size()), device.state()));
    detail::copy_from_array(originals.back().second, buffer, Location::here());
  }
  // A launch that reads what it writes would do other work the second time, or fail.
  if (!originals.empty()) {
    match.ours.restore = [originals] {
      for (const auto& [buffer, original] : originals) detail::copy_from_array(buffer, original, Location::here());
    };
  }
  match.ours.check = [device] { device.synchronize(); };
  return match;
}

}  // namespace

Workload captured_workload(const std::string& path) {
  const auto launch = std::make_shared<const detail::Capture>(detail::read_ikr(path));
  if (ir::uses(launch->kernel, ir::Op::print))
    throw FileError("its kernel prints, and would do so thousands of times; capture it without ik::print");
  return {path, [launch](const Device& device, Baseline& /*baseline*/, bool /*quick*/) {
            return captured_match(launch, device);
          }};
}

}  // namespace isokern::bench

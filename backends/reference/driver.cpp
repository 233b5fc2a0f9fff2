// The `reference` backend, which interprets expanded kernels on the host, and checks every access.
#include <algorithm>
#include <memory>

#include "backends/common/host_backend.hpp"
#include "backends/reference/item.hpp"
#include "backends/reference/memory.hpp"
#include "backends/registry.hpp"
#include "core/platform/float_mode.hpp"

namespace isokern::reference {
namespace {

using ir::Value;

/// Runs the items of one group: each runs to the next barrier, one after another, and all must stop at the same one.
void run_together(Run& run, std::vector<Item>& items) {
  std::vector<Value> stops(items.size());
  do {
    std::ranges::transform(items, stops.begin(), &Item::advance);
    if (run.sanitizer.holds_report()) return;
    const Value at = stops[0];
    const bool compares = at < run.kernel.size() && run.kernel[at].op == ir::Op::uniform;
    for (size_t k = 1; k < items.size(); ++k) {
      if (stops[k] == at && (!compares || items[k].bits(at) == items[0].bits(at))) continue;
      run.sanitizer.diverged(items[0].number(), at, items[k].number(), stops[k]);
    }
  } while (stops[0] < run.kernel.size());
}

/// A program that runs an expanded kernel and checks every access. A read out of range, or of memory that was never
/// written, gives poison, which propagates through arithmetic and is a KernelError once it reaches a store or a branch.
class Interpreter final : public detail::Program {
 public:
  Interpreter(const ir::Kernel& kernel, WrittenBytes& written)
      : kernel_(kernel),
        steps_(find_steps(kernel)),
        written_(written),
        together_(ir::uses(kernel, ir::Op::barrier) || ir::uses(kernel, ir::Op::uniform)) {}

  void run(detail::Stream& /*stream*/, const detail::Launch& launch) override {
    const detail::IeeeFloatMode mode;
    // Launches from two threads run one at a time, which also keeps atomics atomic on memory that they share.
    static std::mutex one_at_a_time;
    const std::scoped_lock lock(one_at_a_time);

    const auto size = static_cast<size_t>(std::max(kernel_.group_size, 1));
    const size_t alive = together_ ? size : 1;
    Run run{kernel_, steps_, launch, {kernel_, launch.recording, written_, alive}};
    std::vector<Item> items;
    items.reserve(alive);
    for (size_t slot = 0; slot < alive; ++slot) items.emplace_back(run, slot);

    for (int64_t group = 0; group < launch.count; ++group) {
      if (kernel_.group_size > 0) run.memory.forget_shared();
      for (size_t k = 0; k < size; ++k) {
        items[k % alive].start(group, static_cast<int64_t>(k));
        if (!together_) items[0].advance();
      }
      if (together_) run_together(run, items);
      run.sanitizer.release(false);
    }
    run.sanitizer.release(true);
  }

 private:
  ir::Kernel kernel_;
  std::vector<Step> steps_;
  WrittenBytes& written_;
  bool together_;
};

class ReferenceStream final : public detail::HostStream {
 public:
  explicit ReferenceStream(WrittenBytes& written) : written_(written) {}

  void upload(detail::DevicePointer target, const void* source, size_t bytes) override {
    HostStream::upload(target, source, bytes);
    pass_on(target, nullptr, bytes);
  }

  void copy(detail::DevicePointer target, detail::DevicePointer source, size_t bytes) override {
    HostStream::copy(target, source, bytes);
    pass_on(target, written_.flags(source).get(), bytes);
  }

 private:
  void pass_on(detail::DevicePointer target, const uint8_t* source, size_t bytes) {
    const std::shared_ptr<uint8_t> flags = written_.flags(target);
    if (flags != nullptr) mark_written(flags.get(), source, bytes);
  }

  WrittenBytes& written_;
};

class ReferenceBackend final : public detail::HostBackend {
 public:
  void release(void* memory) noexcept override {
    written_.drop(memory);
    HostBackend::release(memory);
  }
  void forget(void* memory, size_t bytes) override { written_.forget(memory, bytes); }
  void expose(void* memory) override { written_.drop(memory); }

  std::unique_ptr<detail::Stream> create_stream() override { return std::make_unique<ReferenceStream>(written_); }
  std::unique_ptr<detail::Program> compile(const ir::Kernel& kernel, const std::stop_token& /*stop*/) override {
    return std::make_unique<Interpreter>(kernel, written_);
  }

 private:
  WrittenBytes written_;
};

}  // namespace

detail::Discovery discover() {
  DeviceInfo info = detail::HostBackend::describe("checking interpreter", "isokern " ISOKERN_VERSION);
  info.kind = DeviceKind::other;
  return {{{info, {.model = ir::Target::Model::interpreter}, [] { return std::make_unique<ReferenceBackend>(); }}}};
}

}  // namespace isokern::reference

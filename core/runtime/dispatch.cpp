#include "core/runtime/dispatch.hpp"

#include <algorithm>

#include "core/compiler/emit/division.hpp"
#include "core/runtime/queues/submission.hpp"

namespace isokern::detail {
namespace {

using Kind = ir::Parameter::Kind;

/// The word of an array's parameter, which is of the kind `pointer` or `offset`.
uint64_t array_word(const DeviceState& device, Kind kind, const View& view, int64_t shift) {
  const auto offset = static_cast<uint64_t>(view.offset + shift);
  if (kind == Kind::offset) return offset;
  return reinterpret_cast<uintptr_t>(view.memory.get()) + (device.target().has_addresses ? offset : 0);
}

class Dispatch {
 public:
  Dispatch(DeviceState& device, const ir::KernelHeader& kernel, const Recording& recording, const Plan& plan)
      : device_(device), kernel_(kernel), recording_(recording), plan_(plan) {
    if (kernel.staged || !kernel.spilled.empty()) make_table();
  }

  [[nodiscard]] bool has_table() const { return table_ != nullptr; }
  [[nodiscard]] std::span<const ArrayUse> arrays() const { return has_table() ? with_table_ : recording_.arrays; }

  /// Fills `words`, and the table, from the shape arguments as they stand.
  void prepare(Submission& submission, std::vector<uint64_t>& words) const {
    if (!kernel_.spilled.empty()) {
      pack(kernel_.spilled, words);
      submission.upload({table_, 0}, words.data(), words.size() * sizeof(uint64_t));
    }
    pack(kernel_.parameters, words);
  }

  /// Copies staged arrays into the table, or the written ones back out of it.
  void stage(Submission& submission, bool inward) const {
    for (size_t k = 0; k < shifts_.size(); ++k) {
      const Overlaps::Group& group = plan_.overlaps.groups()[k];
      if (group.low == group.high || !(inward || group.written)) continue;
      const DevicePointer original{recording_.arrays[group.array].view->memory.get(), group.low};
      const DevicePointer staged{table_, group.low + shifts_[k]};
      submission.copy(inward ? staged : original, inward ? original : staged,
                      static_cast<size_t>(group.high - group.low));
    }
  }

 private:
  void make_table() {
    auto size = static_cast<int64_t>(kernel_.spilled.size() * sizeof(uint64_t));
    if (kernel_.staged) {
      // Overlapping arrays move together, and by a distance that keeps their alignment.
      for (const Overlaps::Group& group : plan_.overlaps.groups()) {
        shifts_.push_back((size - group.low + ir::wide_bytes - 1) & -ir::wide_bytes);
        size = group.high + shifts_.back();
      }
    }
    with_table_ = recording_.arrays;
    with_table_.push_back({allocate_bytes(static_cast<size_t>(std::max<int64_t>(size, 1)), device_), Type::none, true});
    table_ = with_table_.back().view->memory.get();
  }

  void pack(const std::vector<ir::Parameter>& parameters, std::vector<uint64_t>& words) const {
    words.clear();
    for (const ir::Parameter& parameter : parameters) words.push_back(word(parameter));
  }

  [[nodiscard]] uint64_t word(const ir::Parameter& parameter) const {
    if (parameter.kind == Kind::table) return reinterpret_cast<uintptr_t>(table_);
    if (parameter.kind == Kind::argument) {
      const ir::Argument& argument = kernel_.arguments[parameter.index];
      if (argument.source == ir::Argument::Source::scalar)
        return ir::argument_word(argument, recording_.scalars[argument.index]);
      return ir::argument_word(argument, static_cast<uint64_t>(plan_.shape_args[argument.index]));
    }
    // A checked read is clamped to offset 0, so the log is passed instead of an array that has no elements.
    const bool is_empty = kernel_.reports && recording_.arrays[parameter.index].view->shape.size() == 0;
    const size_t array = is_empty ? kernel_.reports->log : parameter.index;
    return array_word(device_, parameter.kind, *recording_.arrays[array].view,
                      kernel_.staged ? shifts_[plan_.overlaps.group_of(array)] : 0);
  }

  DeviceState& device_;
  const ir::KernelHeader& kernel_;
  const Recording& recording_;
  const Plan& plan_;
  void* table_ = nullptr;
  std::vector<ArrayUse> with_table_;
  std::vector<int64_t> shifts_;  // for each group of staged arrays: its offset in the table minus its own offset
};

/// Counts the threads of a launch: its groups if it has any, and its tiles on a CPU. It also sets the shape arguments
/// that count threads and tiles.
int64_t count_threads(const Shape& shape, const ir::GridMapping& grid, Plan& plan) {
  const size_t axes = plan.layout.axes.size();
  const auto extent_of = [&](size_t axis) { return plan.shape_args[ir::shape_arg::collapsed(shape.rank(), axis)]; };
  int64_t count = 1;
  for (size_t axis = 0; axis < axes; ++axis) {
    int64_t extent = extent_of(axis) + (axis + 1 == axes ? grid.peel : 0);
    for (std::optional<size_t> outer = grid.fused_with(axis); outer; outer = grid.fused_with(*outer))
      extent *= extent_of(*outer);
    if (grid.is_fused_away(axis)) extent = 1;
    count *= plan.shape_args[ir::shape_arg::tiles_along(shape.rank(), axes, axis)] =
        (extent - 1) / grid.extent(axis) + 1;
  }
  plan.shape_args[ir::shape_arg::tiles] = count;
  return plan.shape_args[ir::shape_arg::threads] = ((count - 1) / grid.tiles + 1) * grid.threads;
}

}  // namespace

void repack(const DeviceState& device, const ir::KernelHeader& kernel, const Recording& recording,
            std::span<const int64_t> shifts, std::span<uint64_t> words) {
  for (size_t k = 0; k < words.size(); ++k) {
    const auto [kind, index] = kernel.parameters[k];
    if (kind == Kind::argument) {
      const ir::Argument& argument = kernel.arguments[index];
      if (argument.source == ir::Argument::Source::scalar)
        words[k] = ir::argument_word(argument, recording.scalars[argument.index]);
    } else if (const View& view = *recording.arrays[index].view; view.shape.size() > 0) {
      words[k] = array_word(device, kind, view, shifts.empty() ? 0 : shifts[index]);
    }
  }
}

std::optional<int64_t> dispatch(DeviceState& device, const Variant& variant, const Shape& shape,
                                const Recording& recording, Plan& plan, std::vector<uint64_t>& words, int64_t bytes) {
  const std::string& name = variant.identity->name;
  const ir::Target& target = device.target();
  if (target.model == ir::Target::Model::interpreter) {
    words.clear();
    Submission(device, recording.arrays).run(variant.program, {shape.size(), {}, shape, recording, name, bytes});
    return shape.size();
  }

  const int64_t total = count_threads(shape, variant.header.schedule.grid, plan);
  const int group_size = target.model == ir::Target::Model::threads ? variant.header.group_size : 0;
  const int64_t most =
      group_size > 0 ? std::min<int64_t>(target.max_threads / group_size, INT32_MAX) : target.max_threads;
  const Dispatch call(device, variant.header, recording, plan);
  Submission submission(device, call.arrays(), variant.header.staged);
  call.stage(submission, true);
  for (int64_t first = 0; first < total;) {
    const int64_t count = std::min(total - first, most);
    plan.shape_args[ir::shape_arg::first_thread] = first;
    call.prepare(submission, words);
    submission.run(variant.program, {count, words, shape, recording, name, first == 0 ? bytes : 0});
    first += count;
  }
  call.stage(submission, false);
  if (call.has_table() || total > most) return std::nullopt;
  return total;
}

}  // namespace isokern::detail

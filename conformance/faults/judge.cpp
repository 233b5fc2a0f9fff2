#include "conformance/faults/judge.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <algorithm>
#include <cstring>
#include <utility>

#include "conformance/probe.hpp"
#include "conformance/verdict.hpp"
#include "core/device/device_state.hpp"
#include "core/ir/builder.hpp"

namespace isokern::conformance {
namespace {

using detail::Capture;
using detail::Image;
using detail::Type;
using ir::Atomic;
using ir::Op;
using Kind = Verdict::Kind;

/// A taint analysis: propagates "may differ between devices" through values, variables and memory, to a fixed point.
class LeewayAnalysis {
 public:
  explicit LeewayAnalysis(const detail::Capture& launch)
      : launch_(launch), kernel_(launch.kernel), values_(kernel_.size()), arrays_(kernel_.arrays.size()) {}

  std::vector<bool> run() {
    mark_atomic_targets();
    do {
      changed_ = false;
      for (ir::Value v = 0; v < kernel_.size(); ++v) step(v);
    } while (changed_);
    arrays_.resize(launch_.arrays.size());
    return arrays_;
  }

 private:
  void mark(std::vector<bool>& marks, size_t k) {
    changed_ = changed_ || !marks[k];
    marks[k] = true;
  }

  void mark_array(size_t array) {
    mark(arrays_, array);
    for (size_t k = 0; k < launch_.arrays.size() && array < launch_.arrays.size(); ++k) {
      if (launch_.arrays[k].buffer == launch_.arrays[array].buffer) mark(arrays_, k);
    }
  }

  /// Marks the arrays whose final values depend on the order of atomics. An array's values are fixed only if all its
  /// atomics are of one kind, and that kind commutes exactly.
  void mark_atomic_targets() {
    std::vector<Atomic> kinds(arrays_.size());
    for (const ir::Instr& instr : kernel_.code) {
      if (ir::operand_count(instr.atomic) == 0) continue;
      const Atomic before = std::exchange(kinds[instr.imm], instr.atomic);
      if (instr.atomic == Atomic::exchange || instr.atomic == Atomic::cas || instr.atomic == Atomic::add_digit ||
          (instr.atomic == Atomic::add && ir::is_float(instr.type)) ||
          (before != Atomic::none && before != instr.atomic)) {
        mark_array(instr.imm);
      }
    }
  }

  void step(ir::Value v) {
    const ir::Instr& instr = kernel_[v];
    const bool may_round_otherwise =
        launch_.math == Math::fast && ir::is_float(ir::part_of(instr.type)) &&
        (instr.op == Op::add || instr.op == Op::sub || instr.op == Op::div || instr.op == Op::sqrt ||
         instr.op == Op::mma || ir::info(instr.op).category == ir::Category::function);
    const bool has_varying_operand = std::ranges::any_of(instr.args, [&](ir::Value arg) { return values_[arg]; });
    const bool is_collective_of_varying = (instr.op == Op::reduce || instr.op == Op::scan) && values_[last_yield_];
    if (instr.op == Op::yield) last_yield_ = v;
    if (has_varying_operand || may_round_otherwise || is_collective_of_varying || ir::is_atomic(instr.op) ||
        (ir::is_element_load(instr.op) && arrays_[instr.imm])) {
      mark(values_, v);
    }
    if (!has_varying_operand) return;
    if (instr.op == Op::write) mark(values_, instr.args[0]);
    if (ir::is_element_store(instr.op) || ir::is_atomic(instr.op)) mark_array(instr.imm);
    if (ir::opens_region(instr.op) || ir::is_exit(instr.op)) arrays_.assign(arrays_.size(), true);
  }

  const detail::Capture& launch_;
  const ir::Kernel& kernel_;
  std::vector<bool> values_;
  std::vector<bool> arrays_;
  ir::Value last_yield_ = 0;
  bool changed_ = false;
};

constexpr size_t most_listed = 16;

Image on_reference(const Capture& launch) { return replay(launch, device("reference").state()); }

/// Rewrites the launch to run as it would on a device that flushes subnormal float operands and results to zero.
Capture flushing(Capture launch) {
  ir::Builder b(launch.kernel, ir::Stage::traced);
  const auto flush = [&](ir::Value x) {
    if (b.type(x) != Type::f32) return x;
    const ir::Value is_tiny = b.op(Op::lt, b.op(Op::abs, x), b.real(Type::f32, 0x1p-126));
    return b.select(is_tiny, b.append({Op::mul, Type::f32, 0, {x, b.real(Type::f32, 0)}}), x);
  };
  ir::rewrite(launch.kernel, [&](ir::Instr instr, ir::Value /*old*/) {
    const bool only_moves =
        instr.op == Op::select || instr.op == Op::bit_cast || instr.op == Op::neg || instr.op == Op::abs;
    if (!ir::info(instr.op).pure || instr.args.empty() || only_moves) return b.append(std::move(instr));
    for (ir::Value& arg : instr.args) arg = flush(arg);
    return flush(b.append(std::move(instr)));
  });
  launch.kernel = b.finish();
  return launch;
}

Capture contracting(Capture launch) {
  launch.math = Math::fast;
  return launch;
}

class Comparison {
 public:
  Comparison(const Capture& launch, Image expected, Image actual)
      : launch_(launch),
        before_(lay_out(launch)),
        expected_(std::move(expected)),
        actual_(std::move(actual)),
        slots_(written_slots(launch)),
        leeway_(find_leeway(launch)) {
    // Even an array with leeway is wrong if it should have changed and is wholly untouched.
    std::vector<bool> is_touched(leeway_.size());
    for (const Slot& slot : slots_) is_touched[slot.array] = is_touched[slot.array] || !is_untouched(slot);
    std::ranges::copy_if(slots_, std::back_inserter(wrong_), [&](const Slot& slot) {
      return !agree(slot, expected_) && !(leeway_[slot.array] && is_touched[slot.array]);
    });
    find_strays();
  }

  [[nodiscard]] Verdict verdict(const DeviceInfo& info) const {
    if (wrong_.empty() && strays_.empty()) return {Kind::passed, {}, describe_leeway()};
    const char* const name = name_symptom(info.exact);
    const bool is_legal = name == std::string_view(symptom::flushes) && !info.exact;
    return {is_legal ? Kind::inexact : Kind::failed, name, list()};
  }

 private:
  [[nodiscard]] bool agree(const Slot& slot, const Image& other) const {
    return same(slot.type, slot.in(actual_), slot.in(other));
  }

  [[nodiscard]] bool is_untouched(const Slot& slot) const { return slot.in(actual_) == slot.in(before_); }

  [[nodiscard]] std::string describe_leeway() const {
    std::vector<size_t> arrays;
    for (size_t k = 0; k < leeway_.size(); ++k) {
      if (leeway_[k] && launch_.kernel.arrays[k].written) arrays.push_back(k);
    }
    if (arrays.empty()) return {};
    return fmt::format("the values in a{} are not compared, since {}the order of atomics may change them",
                       fmt::join(arrays, ", a"), launch_.math == Math::fast ? "Math::fast or " : "");
  }

  /// Finds the bytes that have changed although they belong to no element of a written array.
  void find_strays() {
    Image masked = actual_;
    for (const Slot& slot : slots_) {
      std::memcpy(masked.at(slot.buffer, slot.offset), before_.at(slot.buffer, slot.offset),
                  static_cast<size_t>(ir::bytes(slot.type)));
    }
    for (size_t k = 0; k < masked.pieces.size(); ++k) {
      const Image::Piece& piece = masked.pieces[k];
      for (size_t at = 0; at < piece.bytes.size(); ++at) {
        if (piece.bytes[at] != before_.pieces[k].bytes[at])
          strays_.push_back({0, 0, Type::u8, piece.buffer, piece.offset + static_cast<int64_t>(at)});
      }
    }
  }

  /// Whether each wrong number is what `reference` gives for `other`.
  [[nodiscard]] bool is_explained_by(const Capture& other) const {
    try {
      const Image result = on_reference(other);
      return std::ranges::all_of(wrong_, [&](const Slot& slot) { return agree(slot, result); });
    } catch (const KernelError&) {
      return false;
    }
  }

  [[nodiscard]] const char* name_symptom(bool is_exact) const {
    const auto untouched = [&](const Slot& slot) { return is_untouched(slot); };
    const auto flushes = [&] { return ir::uses(launch_.kernel, Type::f32) && is_explained_by(flushing(launch_)); };
    const auto should_be_untouched = [&](const Slot& slot) { return slot.in(expected_) == slot.in(before_); };
    if (!strays_.empty()) return symptom::stray_write;
    if (!is_exact && flushes()) return symptom::flushes;  // also if flushing leaves a zero as it was
    if (std::ranges::all_of(slots_, untouched)) return symptom::nothing_written;
    if (std::ranges::all_of(wrong_, untouched)) return symptom::some_unwritten;
    if (is_exact && flushes()) return symptom::flushes;
    if (ir::uses(launch_.kernel, Op::mul) && is_explained_by(contracting(launch_))) return symptom::contracts;
    return std::ranges::all_of(wrong_, should_be_untouched) ? symptom::stray_write : symptom::wrong_values;
  }

  [[nodiscard]] std::string list() const {
    std::string text;
    const auto add = [&](const std::vector<Slot>& slots, const std::string& title, const auto& describe) {
      if (!slots.empty()) text += fmt::format("{}{}:", text.empty() ? "" : "\n", title);
      for (size_t k = 0; k < std::min(slots.size(), most_listed); ++k) {
        const Slot& slot = slots[k];
        text += fmt::format("\n  {}: expected {}, actual {}{}", describe(slot), show(slot.type, slot.in(expected_)),
                            show(slot.type, slot.in(actual_)), is_untouched(slot) ? ", as before the launch" : "");
      }
      if (slots.size() > most_listed) text += fmt::format("\n  and so on, up to {}", describe(slots.back()));
    };
    add(wrong_, fmt::format("{} of {} numbers differ from those of reference", wrong_.size(), slots_.size()),
        [](const Slot& slot) { return fmt::format("a{}[{}], {}", slot.array, slot.element, ir::cpp_name(slot.type)); });
    add(strays_, fmt::format("{} bytes outside the written arrays have changed", strays_.size()),
        [](const Slot& slot) { return fmt::format("byte {} of buffer {}", slot.offset, slot.buffer); });
    return text;
  }

  const Capture& launch_;
  Image before_;
  Image expected_;
  Image actual_;
  std::vector<Slot> slots_;
  std::vector<bool> leeway_;
  std::vector<Slot> wrong_;
  std::vector<Slot> strays_;
};

}  // namespace

std::vector<bool> find_leeway(const detail::Capture& launch) { return LeewayAnalysis(launch).run(); }

uint64_t Slot::in(const Image& image) const {
  uint64_t bits = 0;
  std::memcpy(&bits, image.at(buffer, offset), static_cast<size_t>(ir::bytes(type)));
  return bits;
}

std::vector<Slot> written_slots(const Capture& launch) {
  std::vector<Slot> slots;
  for (size_t k = 0; k < launch.arrays.size(); ++k) {
    if (!launch.kernel.arrays[k].written) continue;
    const detail::CapturedArray& array = launch.arrays[k];
    const Type part = ir::part_of(array.type);
    for_each_run(array, [&](size_t index, int64_t offset, size_t length) {
      for (int64_t at = 0; at < static_cast<int64_t>(length); at += ir::bytes(part))
        slots.push_back(
            {k, (static_cast<int64_t>(index) + at) / ir::bytes(array.type), part, array.buffer, offset + at});
    });
  }
  return slots;
}

Verdict judge(const Capture& launch, const Device& device, const std::function<void()>& defined) {
  Image expected;
  try {
    expected = on_reference(launch);
  } catch (const KernelError& error) {
    return {Kind::skipped, {}, error.what()};
  } catch (const Error& error) {
    return {Kind::skipped, symptom::error, error.what()};
  }
  defined();
  try {
    return Comparison(launch, std::move(expected), replay(launch, device.state())).verdict(device.info());
  } catch (const Error& error) {
    return {Kind::failed, symptom::error, error.what()};
  }
}

}  // namespace isokern::conformance

#include "conformance/faults/judge.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cstring>

#include "conformance/probe.hpp"
#include "conformance/symptoms.hpp"
#include "core/ir/builder.hpp"
#include "core/runtime/device_state.hpp"

namespace isokern::conformance {
namespace {

using detail::Capture;
using detail::Image;
using detail::Op;
using detail::Type;
using Kind = Verdict::Kind;

constexpr size_t most_listed = 16;

Image on_reference(const Capture& launch) { return replay(launch, device("reference").state()); }

/// As a device would run it whose float arithmetic takes and gives no subnormals.
Capture flushing(Capture launch) {
  ir::Builder b(launch.kernel, ir::Stage::traced);
  const auto flush = [&](ir::Value x) {
    if (b.type(x) != Type::f32) return x;
    const ir::Value is_tiny = b.op(Op::lt, b.op(Op::abs, x), b.real(Type::f32, 0x1p-126));
    return b.select(is_tiny, b.append({Op::mul, Type::f32, 0, {x, b.real(Type::f32, 0)}}), x);
  };
  ir::rewrite(launch.kernel, [&](ir::Instr instr, ir::Value /*old*/) {
    const bool only_moves = instr.op == Op::select || instr.op == Op::bit_cast || instr.op == Op::neg || instr.op == Op::abs;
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
      : launch_(launch), before_(lay_out(launch)), expected_(std::move(expected)), actual_(std::move(actual)), cells_(written_cells(launch)) {
    if (leeway_of(launch).empty()) {
      std::ranges::copy_if(cells_, std::back_inserter(wrong_), [&](const Cell& cell) { return !agree(cell, expected_); });
    }
    find_strays();
  }

  [[nodiscard]] Verdict verdict(const DeviceInfo& info) const {
    if (wrong_.empty() && strays_.empty()) return {Kind::passed, {}, leeway_of(launch_)};
    const char* const name = name_symptom();
    const bool is_legal = name == std::string_view(symptom::flushes) && !info.exact;
    return {is_legal ? Kind::inexact : Kind::failed, name, list()};
  }

 private:
  [[nodiscard]] bool agree(const Cell& cell, const Image& other) const { return same(cell.type, cell.in(actual_), cell.in(other)); }

  /// The bytes that have changed, and are no element of a written array.
  void find_strays() {
    Image masked = actual_;
    for (const Cell& cell : cells_) {
      std::memcpy(masked.at(cell.buffer, cell.offset), before_.at(cell.buffer, cell.offset), static_cast<size_t>(ir::bytes(cell.type)));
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
      return std::ranges::all_of(wrong_, [&](const Cell& cell) { return agree(cell, result); });
    } catch (const KernelError&) {
      return false;
    }
  }

  [[nodiscard]] const char* name_symptom() const {
    const auto is_untouched = [&](const Cell& cell) { return cell.in(actual_) == cell.in(before_); };
    const auto should_be_untouched = [&](const Cell& cell) { return cell.in(expected_) == cell.in(before_); };
    if (!strays_.empty()) return symptom::stray_write;
    if (std::ranges::all_of(cells_, is_untouched)) return symptom::nothing_written;
    if (std::ranges::all_of(wrong_, is_untouched)) return symptom::some_unwritten;
    if (ir::uses(launch_.kernel, Type::f32) && is_explained_by(flushing(launch_))) return symptom::flushes;
    if (ir::uses(launch_.kernel, Op::mul) && is_explained_by(contracting(launch_))) return symptom::contracts;
    return std::ranges::all_of(wrong_, should_be_untouched) ? symptom::stray_write : symptom::wrong_values;
  }

  [[nodiscard]] std::string list() const {
    std::string text;
    const auto add = [&](const std::vector<Cell>& cells, const std::string& title, const auto& place) {
      if (!cells.empty()) text += fmt::format("{}{}:", text.empty() ? "" : "\n", title);
      for (size_t k = 0; k < std::min(cells.size(), most_listed); ++k) {
        const Cell& cell = cells[k];
        text += fmt::format("\n  {}: expected {}, actual {}{}", place(cell), show(cell.type, cell.in(expected_)),
                            show(cell.type, cell.in(actual_)), cell.in(actual_) == cell.in(before_) ? ", as before the launch" : "");
      }
      if (cells.size() > most_listed) text += fmt::format("\n  and so on, up to {}", place(cells.back()));
    };
    add(wrong_, fmt::format("{} of {} numbers differ from those of reference", wrong_.size(), cells_.size()),
        [](const Cell& cell) { return fmt::format("a{}[{}], {}", cell.array, cell.element, ir::cpp_name(cell.type)); });
    add(strays_, fmt::format("{} bytes outside the written arrays have changed", strays_.size()),
        [](const Cell& cell) { return fmt::format("byte {} of buffer {}", cell.offset, cell.buffer); });
    return text;
  }

  const Capture& launch_;
  Image before_;
  Image expected_;
  Image actual_;
  std::vector<Cell> cells_;
  std::vector<Cell> wrong_;
  std::vector<Cell> strays_;
};

}  // namespace

uint64_t Cell::in(const Image& image) const {
  uint64_t bits = 0;
  std::memcpy(&bits, image.at(buffer, offset), static_cast<size_t>(ir::bytes(type)));
  return bits;
}

std::vector<Cell> written_cells(const Capture& launch) {
  std::vector<Cell> cells;
  for (size_t k = 0; k < launch.arrays.size(); ++k) {
    if (!launch.kernel.arrays[k].written) continue;
    const detail::CapturedArray& array = launch.arrays[k];
    const Type part = ir::part_of(array.type);
    for_each_run(array, [&](size_t index, int64_t offset, size_t length) {
      for (int64_t at = 0; at < static_cast<int64_t>(length); at += ir::bytes(part))
        cells.push_back({k, (static_cast<int64_t>(index) + at) / ir::bytes(array.type), part, array.buffer, offset + at});
    });
  }
  return cells;
}

std::string leeway_of(const Capture& launch) {
  if (launch.math == Math::fast) return "its values are not compared, since it has Math::fast";
  const ir::Kernel& kernel = launch.kernel;
  const auto shows_order = [&](const ir::Instr& instr) {
    if (std::ranges::any_of(instr.args, [&](ir::Value arg) { return ir::is_atomic(kernel[arg].op); })) return true;
    using enum ir::Atomic;
    return instr.atomic == exchange || instr.atomic == cas || (instr.atomic == add && ir::is_float(instr.type));
  };
  return std::ranges::any_of(kernel.code, shows_order) ? "its values are not compared, since they depend on the order of its atomics" : "";
}

Verdict judge(const Capture& launch, const Device& device, const std::function<void()>& defined) {
  Image expected;
  try {
    expected = on_reference(launch);
  } catch (const Error& error) {
    return {Kind::skipped, {}, error.what()};
  }
  defined();
  try {
    return Comparison(launch, std::move(expected), replay(launch, device.state())).verdict(device.info());
  } catch (const Error& error) {
    return {Kind::failed, symptom::error, error.what()};
  }
}

}  // namespace isokern::conformance

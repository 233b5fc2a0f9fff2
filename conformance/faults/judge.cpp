#include "conformance/faults/judge.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cstring>

#include "conformance/faults/leeway.hpp"
#include "conformance/probe.hpp"
#include "conformance/symptoms.hpp"
#include "core/device/device_state.hpp"
#include "core/ir/builder.hpp"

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
        cells_(written_cells(launch)),
        leeway_(find_leeway(launch)) {
    // Whatever its leeway, an array that should change must.
    std::vector<bool> is_touched(leeway_.size());
    for (const Cell& cell : cells_) is_touched[cell.array] = is_touched[cell.array] || !is_untouched(cell);
    std::ranges::copy_if(cells_, std::back_inserter(wrong_), [&](const Cell& cell) {
      return !agree(cell, expected_) && !(leeway_[cell.array] && is_touched[cell.array]);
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
  [[nodiscard]] bool agree(const Cell& cell, const Image& other) const {
    return same(cell.type, cell.in(actual_), cell.in(other));
  }

  [[nodiscard]] bool is_untouched(const Cell& cell) const { return cell.in(actual_) == cell.in(before_); }

  [[nodiscard]] std::string describe_leeway() const {
    std::vector<size_t> arrays;
    for (size_t k = 0; k < leeway_.size(); ++k) {
      if (leeway_[k] && launch_.kernel.arrays[k].written) arrays.push_back(k);
    }
    if (arrays.empty()) return {};
    return fmt::format("the values in a{} are not compared, since {}the order of atomics may change them",
                       fmt::join(arrays, ", a"), launch_.math == Math::fast ? "Math::fast or " : "");
  }

  /// The bytes that have changed, and are no element of a written array.
  void find_strays() {
    Image masked = actual_;
    for (const Cell& cell : cells_) {
      std::memcpy(masked.at(cell.buffer, cell.offset), before_.at(cell.buffer, cell.offset),
                  static_cast<size_t>(ir::bytes(cell.type)));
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

  [[nodiscard]] const char* name_symptom(bool is_exact) const {
    const auto untouched = [&](const Cell& cell) { return is_untouched(cell); };
    const auto flushes = [&] { return ir::uses(launch_.kernel, Type::f32) && is_explained_by(flushing(launch_)); };
    const auto should_be_untouched = [&](const Cell& cell) { return cell.in(expected_) == cell.in(before_); };
    if (!strays_.empty()) return symptom::stray_write;
    if (!is_exact && flushes()) return symptom::flushes;  // also if that leaves a zero as it was
    if (std::ranges::all_of(cells_, untouched)) return symptom::nothing_written;
    if (std::ranges::all_of(wrong_, untouched)) return symptom::some_unwritten;
    if (is_exact && flushes()) return symptom::flushes;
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
                            show(cell.type, cell.in(actual_)), is_untouched(cell) ? ", as before the launch" : "");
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
  std::vector<bool> leeway_;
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
        cells.push_back(
            {k, (static_cast<int64_t>(index) + at) / ir::bytes(array.type), part, array.buffer, offset + at});
    });
  }
  return cells;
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

// A witness is one item of a launch, in one iteration of each loop, evaluated exactly with the launch's numbers. A
// fault is certain only if a witness shows it, so no error rests on the approximations of the symbolic analysis.
#pragma once

#include "core/device/overlaps.hpp"
#include "core/proof/symbolic.hpp"
#include "core/trace/recording.hpp"

namespace isokern::proof {

/// A launch whose kernel has been interpreted symbolically.
struct Launch {
  const Outline& outline;
  const Shape& shape;
  const detail::Recording& recording;
  Symbolic& symbolic;

  /// The extent that a subscript of an access must stay below.
  [[nodiscard]] int64_t extent(const ir::Instr& access, size_t subscript) const;
  /// Describes the accessed element for an error message, as in "element (0, 7) of a shared array of float with shape
  /// (2, 7), made at a.cpp:7".
  [[nodiscard]] std::string describe(const ir::Instr& access, std::span<const int64_t> subscripts) const;
};

class Witness {
 public:
  /// Starts as the first item, in the first iteration of each loop.
  explicit Witness(const Launch& launch) : launch_(launch), values_(launch.symbolic.free.size()) {}

  /// The value of one of the free symbols.
  int64_t& operator[](const FreeSymbol& symbol) {
    return values_[static_cast<size_t>(&symbol - launch_.symbolic.free.data())];
  }

  /// The row-major position of the item or, in a launch of groups, of its group.
  [[nodiscard]] int64_t item() const;
  [[nodiscard]] int64_t local_item() const;
  [[nodiscard]] std::string describe() const;

  /// Whether this item is certain to reach a condition of the outline.
  [[nodiscard]] bool reaches(uint32_t condition) const;
  /// The canonical bits of an integer or a bool, if the launch's numbers decide them.
  [[nodiscard]] std::optional<uint64_t> value(Value v) const;
  /// The subscripts of an access, if the launch's numbers decide all of them.
  [[nodiscard]] std::optional<std::vector<int64_t>> subscripts(const ir::Instr& access) const;

 private:
  [[nodiscard]] int64_t chosen(FreeSymbol::Kind kind, uint64_t of) const;
  [[nodiscard]] bool iterates(Value range) const;
  std::optional<uint64_t> evaluate(Value v, int& fuel) const;
  [[nodiscard]] std::optional<uint64_t> apply(Value v, std::span<const uint64_t> x) const;

  const Launch& launch_;
  std::vector<int64_t> values_;
};

/// Throws KernelError if two items are certain to touch the same byte, at least one of them writes it, and nothing
/// orders them. The definition of a race is that of the `reference` device.
void refuse_races(const Launch& launch, const detail::Overlaps& overlaps);

}  // namespace isokern::proof

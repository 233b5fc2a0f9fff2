// Which host numbers are compiled in. An integer starts as a constant, becomes a small argument when it is seen to
// change, and a full one when it leaves [0, 2^31). It never goes back. For floats, see float_constants.hpp.
#pragma once

#include <span>
#include <vector>

#include "core/ir/layout_key.hpp"
#include "core/trace/recording.hpp"

namespace isokern::detail {

inline ir::ScalarClass::Kind argument_kind(uint64_t bits) {
  return bits <= INT32_MAX ? ir::ScalarClass::Kind::small : ir::ScalarClass::Kind::any;
}

inline std::vector<ir::ScalarClass> first_scalar_classes(const Recording& recording) {
  std::vector<ir::ScalarClass> classes(recording.scalars.size());
  for (const Node& node : recording.nodes) {
    if (node.kind != Node::Kind::instr || node.op != Op::scalar || ir::is_float(node.type)) continue;
    const uint64_t value = recording.scalars[node.a];
    const bool forced = static_cast<Binding>(node.b) == Binding::argument;
    classes[node.a] = {forced ? argument_kind(value) : ir::ScalarClass::Kind::constant, value};
  }
  return classes;
}

/// The classes with every constant made an argument.
inline std::vector<ir::ScalarClass> loosened(std::vector<ir::ScalarClass> classes) {
  for (ir::ScalarClass& known : classes) {
    if (known.kind == ir::ScalarClass::Kind::constant) known.kind = argument_kind(known.value);
  }
  return classes;
}

inline bool admits(const ir::ScalarClass& known, uint64_t value) {
  using enum ir::ScalarClass::Kind;
  return known.kind == any || known.value == value || (known.kind == small && argument_kind(value) == small);
}

inline bool admits(std::span<const ir::ScalarClass> classes, std::span<const uint64_t> values) {
  for (size_t k = 0; k < classes.size(); ++k) {
    if (!admits(classes[k], values[k])) return false;
  }
  return true;
}

/// Makes the classes admit `values` too, and returns whether any changed.
inline bool widen_scalar_classes(std::span<ir::ScalarClass> classes, std::span<const uint64_t> values) {
  bool changed = false;
  for (size_t k = 0; k < classes.size(); ++k) {
    if (admits(classes[k], values[k])) continue;
    classes[k].kind = argument_kind(classes[k].value | values[k]);
    changed = true;
  }
  return changed;
}

}  // namespace isokern::detail

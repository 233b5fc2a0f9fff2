// A greedy search for a smaller launch that still fails. The boldest edits come first, since each attempt that still
// hangs takes a whole time limit.
#include "conformance/faults/shrink.hpp"

#include <algorithm>
#include <isokern/error.hpp>

namespace isokern::conformance {
namespace {

using detail::Capture;
using ir::Op;
using ir::Value;

class Shrinker {
 public:
  Shrinker(Capture launch, const std::function<bool(const Capture&)>& still_fails,
           const std::function<bool()>& may_go_on)
      : best_(std::move(launch)), still_fails_(still_fails), may_go_on_(may_go_on) {}

  Capture run() {
    for (int before = -1; before != steps_ && may_go_on_();) {
      before = steps_;
      drop_statements();
      cut_items();
      cut_arrays();
      cut_iterations();
      bypass_values();
    }
    for (size_t k = 0; k < best_.arrays.size(); ++k) {
      const detail::CapturedArray& array = best_.arrays[k];
      if (array.high() - array.low() != std::ssize(array.bytes)) attempt([&] { return with_packed_array(best_, k); });
      if (!best_.kernel.arrays[k].written) clear_inputs(k);
    }
    return std::move(best_);
  }

 private:
  template <class Edit>
  bool attempt(const Edit& edit) {
    if (!may_go_on_()) return false;
    Capture candidate = edit();
    try {
      validate(candidate);
    } catch (const FileError&) {
      return false;
    }
    if (!still_fails_(candidate)) return false;
    best_ = std::move(candidate);
    ++steps_;
    return true;
  }

  /// Tries to drop all statements, then each half, each quarter and so on.
  void drop_statements() {
    std::vector<Value> all = statements_of(best_.kernel);
    for (size_t chunk = all.size(); chunk > 0; chunk = chunk == 1 ? 0 : (chunk + 1) / 2) {
      for (size_t first = 0; first < all.size();) {
        const auto some = std::span(all).subspan(first, std::min(chunk, all.size() - first));
        if (attempt([&] { return without_statements(best_, some); })) {
          all = statements_of(best_.kernel);
        } else {
          first += chunk;
        }
      }
    }
  }

  /// Tries to shorten an axis to 1, then by half, a quarter and so on: from its end, and if `either_end` also from its
  /// start.
  template <class Extent, class Edit>
  void cut(int axis, bool either_end, const Extent& extent, const Edit& edit) {
    for (int64_t less = extent() - 1; less > 0;) {
      const int64_t left = extent() - less;
      const auto keep_from = [&](int64_t first) { return attempt([&] { return edit(Cut{axis, first, left}); }); };
      const bool done = keep_from(0) || (either_end && keep_from(less));
      less = std::min(done ? less : less == 1 ? 0 : (less + 1) / 2, extent() - 1);
    }
  }

  void cut_items() {
    const auto is_alike = [&](const detail::CapturedArray& array) { return ends_with(array.shape, best_.shape); };
    for (int axis = 0; axis < best_.shape.rank(); ++axis) {
      const auto extent = [&] { return best_.shape[axis]; };
      if (std::ranges::any_of(best_.arrays, is_alike))
        cut(axis, true, extent, [&](Cut part) { return with_fewer_items(best_, part, true); });
      cut(axis, false, extent, [&](Cut part) { return with_fewer_items(best_, part, false); });
    }
    for (int axis = best_.shape.rank(); axis-- > 0 && best_.kernel.group_size == 0;) {
      if (best_.shape[axis] == 1) attempt([&] { return without_axis(best_, axis); });
    }
    for (int axis = 0; axis < std::ssize(best_.kernel.group); ++axis) {
      cut(
          axis, false, [&] { return best_.kernel.group[static_cast<size_t>(axis)]; },
          [&](Cut part) { return with_smaller_group(best_, part); });
    }
  }

  void cut_arrays() {
    for (size_t k = 0; k < best_.arrays.size(); ++k) {
      for (int axis = 0; axis < best_.arrays[k].shape.rank() && best_.arrays[k].shape != best_.shape; ++axis) {
        cut(
            axis, false, [&] { return best_.arrays[k].shape[axis]; },
            [&](Cut part) { return with_smaller_array(best_, k, part); });
      }
    }
  }

  /// Tries to set each loop's stop to 1, if the stop is a host number.
  void cut_iterations() {
    for (Value v = 0; v < best_.kernel.size(); ++v) {
      if (best_.kernel[v].op != Op::range) continue;
      const ir::Instr stop = best_.kernel[best_.kernel[v].args[1]];
      if (stop.op != Op::scalar || best_.scalars[stop.imm] <= 1) continue;
      attempt([&] {
        Capture shorter = best_;
        shorter.scalars[stop.imm] = 1;
        return shorter;
      });
    }
  }

  /// Tries to replace each value with one of its operands, and to remove each branch. It goes from the last instruction
  /// back, so that one step can take a whole expression with it.
  void bypass_values() {
    for (Value from_end = 0; from_end < best_.kernel.size(); ++from_end) {
      const Value v = best_.kernel.size() - 1 - from_end;
      const ir::Instr instr = best_.kernel[v];
      if (instr.op == Op::if_) attempt([&] { return without_branch(best_, v); });
      if (ir::has_effect(instr) || instr.op == Op::variable || instr.op == Op::read || instr.op == Op::pack) continue;
      for (const Value operand : instr.args) {
        if (best_.kernel[operand].type != instr.type || !attempt([&] { return bypassing(best_, v, operand); }))
          continue;
        --from_end;
        break;
      }
    }
  }

  /// Tries to zero an input array: the whole, then each half and so on, down to sixteenths.
  void clear_inputs(size_t array) {
    const size_t size = best_.arrays[array].bytes.size();
    const auto item = static_cast<size_t>(ir::bytes(best_.arrays[array].type));
    for (size_t parts = 1; parts <= 16 && parts / 2 < size / item; parts *= 2) {
      const size_t chunk = (size / item + parts - 1) / parts * item;
      for (size_t first = 0; first < size; first += chunk) {
        if (best_.arrays[array].bytes.find_first_not_of('\0', first) >= first + chunk) continue;
        attempt([&] {
          Capture cleared = best_;
          std::fill_n(&cleared.arrays[array].bytes[first], std::min(chunk, size - first), '\0');
          return cleared;
        });
      }
    }
  }

  Capture best_;
  const std::function<bool(const Capture&)>& still_fails_;
  const std::function<bool()>& may_go_on_;
  int steps_ = 0;
};

}  // namespace

Capture shrink(Capture launch, const std::function<bool(const Capture&)>& still_fails,
               const std::function<bool()>& may_go_on) {
  return Shrinker(std::move(launch), still_fails, may_go_on).run();
}

}  // namespace isokern::conformance

// Branches, loops and early exits that run on the device.
#pragma once

#include <array>
#include <isokern/detail/indexable.hpp>
#include <isokern/operators.hpp>
#include <type_traits>

namespace isokern {
namespace detail {

template <class Body, class... Arguments>
void run_body(Body& body, Arguments&... arguments) {
  static_assert(std::is_void_v<std::invoke_result_t<Body&, Arguments&...>>,
                "isokern: this lambda's result would be lost; assign it to a Val or an element, or use ik::cond");
  body(arguments...);
}

/// A bool operand, and the line that tests it.
struct Condition {
  template <Operand X>
  Condition(const X& x, Location at = Location::here()) : where(at) {
    static_assert(Boolean<ValueOf<X>>, "isokern: a condition must be a bool; compare with != 0");
    visit("a condition", at);
    handle = handle_as<bool>(x);
  }

  template <Vectorial X>
  Condition(const X&) ISOKERN_REFUSE("a comparison of Vecs gives a bool for each component; use ik::all or ik::any");

  Handle handle;
  Location where;
};

/// Emits no code. g++ has no attribute against duplicating a call, but it takes each line of an asm statement for an
/// instruction, and unrolls no loop that seems this long.
__attribute__((always_inline)) inline void prevent_unrolling() {
#if !defined(__clang__)
#define ISOKERN_TIMES_4(text) text text text text
  asm volatile(ISOKERN_TIMES_4(ISOKERN_TIMES_4(ISOKERN_TIMES_4(ISOKERN_TIMES_4("\n")))));
#undef ISOKERN_TIMES_4
#endif
}

}  // namespace detail

/// @addtogroup api_kernels
/// @{

/// A branch on the device: runs `then()` in the items where `condition`, a bool, holds. The body is traced on the host
/// whatever the condition, so an outer variable that it changes must be a Val. Throws KernelError if the kernel depends
/// on any other that it changes, or if it records nothing.
template <class Then>
void if_(const detail::Condition& condition, Then&& then) {
  detail::Region branch(detail::Op::if_, {&condition.handle, 1}, condition.where);
  if (branch.traces_body()) detail::run_body(then);
  branch.close_branch();
}

/// A branch on the device: runs `then()` in the items where `condition`, a bool, holds, and `otherwise()` in the rest.
/// Both bodies are traced on the host, so an outer variable that they change must be a Val. Throws KernelError if the
/// kernel depends on any other that they change.
template <class Then, class Else>
void if_(const detail::Condition& condition, Then&& then, Else&& otherwise) {
  detail::Region branch(detail::Op::if_, {&condition.handle, 1}, condition.where);
  if (branch.traces_body()) detail::run_body(then);
  branch.otherwise();
  if (branch.traces_body()) detail::run_body(otherwise);
  branch.close_branch();
}

/// The value of `then()` where `condition` holds, else that of `otherwise()`. An item runs only one of them, so they
/// may have effects, unlike the operands of select().
template <class Then, class Else>
auto cond(const detail::Condition& condition, Then&& then, Else&& otherwise) {
  using T = detail::Selected<std::remove_cvref_t<decltype(then())>, std::remove_cvref_t<decltype(otherwise())>>;
  static_assert(Storable<T>, "isokern: the two sides of ik::cond need an ik::cast<T> to one type");
  Val<T> result;
  const auto take = [&](const auto& x) {
    if constexpr (Element<T>) {
      result = x;
    } else {
      result = detail::as_selected<T>(x);
    }
  };
  if_(
      condition, [&] { take(then()); }, [&] { take(otherwise()); });
  return result;
}

/// Leaves the innermost device loop where `condition` holds. Throws KernelError outside a device loop, and in a C++
/// loop inside one.
__attribute__((always_inline)) inline void break_if(const detail::Condition& condition) {
  detail::leave_loop_if(detail::Op::break_if, condition.handle, condition.where);
  detail::prevent_unrolling();
}

/// Goes on with the next iteration of the innermost device loop where `condition` holds. Throws KernelError outside a
/// device loop, and in a C++ loop inside one.
__attribute__((always_inline)) inline void continue_if(const detail::Condition& condition) {
  detail::leave_loop_if(detail::Op::continue_if, condition.handle, condition.where);
  detail::prevent_unrolling();
}

/// Ends the item where `condition` holds, also from a helper function.
inline void return_if(const detail::Condition& condition) {
  detail::leave_kernel_if(condition.handle, condition.where);
}

/// A loop on the device: runs `body()` for as long as `condition()` gives true. An outer variable that they change must
/// be a Val. Throws KernelError if the loop can never end because each of its exits tests a host value.
template <class Test, class Body>
void while_(Test&& condition, Body&& body, Location where = Location::here()) {
  for (detail::Region loop(detail::Op::loop, {}, where); loop.traces_body(); loop.end_iteration()) {
    const Val<bool> holds = condition();
    loop.leave_unless(holds.handle());
    detail::run_body(body);
  }
}

namespace detail {

/// What ik::range returns: a device loop, to be written with a range-based `for`.
class Range {
 public:
  struct End {};

  class Iterator {
   public:
    Iterator(const std::array<Handle, 3>& bounds, Location where) : loop_(Op::range, bounds, where) {}

    Int operator*() const { return Int(loop_.counter()); }
    void operator++() { loop_.end_iteration(); }
    bool operator!=(End /*end*/) const { return loop_.traces_body(); }

   private:
    Region loop_;
  };

  Range(const std::array<Handle, 3>& bounds, Location where) : bounds_(bounds), where_(where) {}

  [[nodiscard]] Iterator begin() const { return {bounds_, where_}; }
  [[nodiscard]] static End end() { return {}; }

 private:
  std::array<Handle, 3> bounds_;
  Location where_;
};

}  // namespace detail

/// A loop on the device, as in `for (auto k : range(start, stop, step))`. The counter, an #Int, goes from `start` by
/// `step` up to, or down to, but not including `stop`. The bounds are integers, host or symbolic, and are read once. A
/// step of 0 gives no iterations.
///
/// A C++ `break` or `return` out of the loop throws KernelError: use break_if() or return_if().
template <detail::IntegerOperand Start, detail::IntegerOperand Stop, detail::IntegerOperand Step>
detail::Range range(const Start& start, const Stop& stop, const Step& step, Location where = Location::here()) {
  detail::visit("range", where);
  const auto now = [](const auto& x) { return detail::copy(detail::index_handle(x)); };
  return {{now(start), now(stop), now(step)}, where};
}

/// A loop on the device from `start` up to but not including `stop`, as in `for (auto k : range(start, stop))`.
template <detail::IntegerOperand Start, detail::IntegerOperand Stop>
detail::Range range(const Start& start, const Stop& stop, Location where = Location::here()) {
  return range(start, stop, constant(1), where);
}

/// A loop on the device from 0 up to but not including `stop`, as in `for (auto k : range(stop))`.
template <detail::IntegerOperand Stop>
detail::Range range(const Stop& stop, Location where = Location::here()) {
  return range(constant(0), stop, constant(1), where);
}

/// @}

}  // namespace isokern

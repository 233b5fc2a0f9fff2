// Val, the variable of the kernel language, with its conversions and select.
#pragma once

#include <isokern/detail/operand.hpp>
#include <isokern/detail/parameters.hpp>

namespace isokern {
namespace detail {

/// The untyped base of Val: a handle to a node of the tape.
class Variable {
 public:
  Variable(const Variable&) = delete;
  Variable& operator=(const Variable&) = delete;

  [[nodiscard]] const Handle& handle() const { return handle_; }

 protected:
  explicit Variable(const Handle& handle) : handle_(handle) {}
  ~Variable() = default;

 private:
  Handle handle_;
};

/// The base of Val<T>. A parameter of this type takes a Val by value, with T deduced, and notes how far the tape had
/// got when that argument had been evaluated.
template <class T>
class Evaluated : public Variable {
 public:
  Evaluated(const Evaluated& argument) : Variable(with_position(argument.handle())) {}
  Evaluated& operator=(const Evaluated&) = delete;
  ~Evaluated() = default;

 protected:
  explicit Evaluated(const Handle& handle) : Variable(handle) {}
};

}  // namespace detail

/// @addtogroup api_kernels
/// @{

/// A variable of a kernel, with C++ value semantics. Each operation on it is recorded, and runs later on the device, so
/// it has no value on the host. A move acts as a copy. Using it outside the launch, branch or loop that made it throws
/// KernelError.
template <Storable T>
class Val : public detail::Evaluated<T> {
  using Base = detail::Evaluated<T>;

 public:
  /// The type of the value on the device.
  using value_type = T;

  /// Makes a variable that holds zero.
  Val(Location where = Location::here()) : Base(detail::zero(detail::type_of<T>, where)) {}
  /// Makes a new variable with the current value of `other`. If that is an array's element, this loads it.
  Val(const Val& other) : Base(detail::copy(other.handle())) {}

  /// Makes a variable from a host number, or from a Val that widens to `T` without loss. Throws KernelError for a host
  /// number that is too large for `T`.
  template <detail::Implicit<T> X>
  Val(const X& x, Location where = Location::here()) : Base(fresh(x, where)) {}

  /// @private Wraps a node of the tape.
  explicit Val(const detail::Handle& handle) : Base(handle) {}
  /// Ends the variable. Doing so in a deeper branch or loop than its own makes the launch throw KernelError.
  ~Val() { detail::release(this->handle()); }

  /// Assigns the value of `other`. If this is an array's element, that is a store.
  // NOLINTNEXTLINE(bugprone-unhandled-self-assignment): recording x = x is harmless
  Val& operator=(const Val& other) & {
    detail::assign(this->handle(), other.handle());
    return *this;
  }

  /// Assigns a host number, or a Val that widens to `T` without loss. Any other value needs a cast().
  template <detail::Implicit<T> X>
  Val& operator=(const X& x) & {
    detail::assign(this->handle(), detail::handle_as<T>(x));
    return *this;
  }

  // clang-format off
  template <detail::Operand X> requires(!detail::Implicit<X, T>)
  Val& operator=(const X&) & ISOKERN_REFUSE("this conversion can lose information; use ik::cast<T>");
  // clang-format on

  /// @private Refuses `if (v)`, with the remedy in the compiler's error.
  __attribute__((unavailable(
      "a Val has no value on the host: use ik::if_, ik::select or ik::while_, and ik::range for a for loop"))) explicit
  operator bool() const;

  // An implicit conversion would also explain `float f = v`, but would make `flag ? v : 0.0f` ambiguous.
  template <detail::Host U>
  explicit operator U() const ISOKERN_REFUSE("a Val has no value on the host; use auto, ik::Val<T> or ik::cast<T>");

 private:
  template <class X>
  static detail::Handle fresh(const X& x, Location where) {
    if constexpr (detail::Symbolic<X> && detail::type_of<detail::ValueOf<X>> == detail::type_of<T>) {
      return detail::copy(x.handle());
    } else {
      return detail::handle_as<T>(x, where);
    }
  }
};

/// The type of indices, coordinates and loop counters.
using Int = Val<int64_t>;

/// Marks a host number to be compiled into the kernel, where it can be folded. Each new value costs a compilation.
template <detail::Host T>
detail::Bound<detail::ValueOf<T>> constant(T value) {
  return {static_cast<detail::ValueOf<T>>(value), detail::Binding::constant};
}

/// Marks a host number to be passed as an argument from the first launch on. Without it, an integer is compiled in
/// until it is seen to change.
template <detail::Host T>
detail::Bound<detail::ValueOf<T>> param(T value) {
  return {static_cast<detail::ValueOf<T>>(value), detail::Binding::argument};
}

/// Converts a Val or a host number to a `Val<U>`. Integers wrap. A float to an integer truncates and saturates, and NaN
/// gives 0. A complex number gives its real part, or to `bool` whether it is not 0. Other conversions round once.
template <Element U, detail::Operand X>
Val<U> cast(const X& x) {
  using T = detail::ValueOf<X>;
  if constexpr (detail::Floating<U> && !detail::Symbolic<X> && detail::Implicit<X, U>) {
    // It is converted on the host, so that a host double needs no fp64 on the device.
    const auto part = [&](size_t k) {
      return detail::rounded_literal(detail::type_of<detail::PartOf<U>>, detail::part_numbers(x)[k], Location::here());
    };
    if constexpr (detail::Complex<U>) {
      const std::array parts{part(0), part(1)};
      return Val<U>(detail::apply(detail::Op::complex, detail::type_of<U>, parts[0], parts[1]));
    } else {
      return Val<U>(part(0));
    }
  } else {
    return detail::record<T, U>(detail::Op::cast, x);
  }
}

/// The bits of an integer or real `x`, as an integer or real `U` of the same size.
template <Element U, detail::Operand X>
requires(detail::Numeric<U>&& detail::Numeric<detail::ValueOf<X>> &&
         sizeof(U) == sizeof(detail::ValueOf<X>)) Val<U> bit_cast(const X& x) {
  return detail::record<detail::ValueOf<X>, U>(detail::Op::bit_cast, x);
}

namespace detail {

template <class X>
concept ConvertsToCondition = !Operand<X> && requires(const X& x) {
  x.operator Val<bool>();
};

/// The condition of an ik::select, or the left operand of && or ||.
struct Selector : Decider {
  template <Implicit<bool> X>
  Selector(const X& x, Location at = Location::here()) : Decider{handle_as<bool>(x, at), tape_position(), at} {}

  template <ConvertsToCondition X>
  Selector(const X& x, Location at = Location::here()) : Selector(x.operator Val<bool>(), at) {}
};

/// As a default argument, the tape's position when that argument is evaluated.
struct LastArgument {
  uint32_t position = tape_position();
};

/// The tape's position when an Evaluated parameter was initialised.
inline uint32_t position_of(const Variable& parameter) { return parameter.handle().line; }

template <class T, class U>
Handle converted_handle(const Evaluated<U>& x) {
  return type_of<U> == type_of<T> ? x.handle() : apply(Op::cast, type_of<T>, x.handle());
}

}  // namespace detail

/// `x` where `condition` holds, else `y`. Both are evaluated. A stray read on the side not taken is harmless, but an
/// effect in either, such as an atomic or a store, throws KernelError: use cond(). `last` is not for the caller to
/// pass.
template <Element X, detail::Operand Y, Element T = detail::Common<Val<X>, Y>>
Val<T> select(const detail::Selector& condition, detail::Evaluated<X> x, const Y& y, detail::LastArgument last = {}) {
  return Val<T>(detail::record_select(condition, detail::type_of<T>, detail::converted_handle<T>(x),
                                      detail::handle_as<T>(y), last.position, detail::position_of(x)));
}

/// The host number `x` where `condition` holds, else the Val `y`. `y` is always evaluated, and an effect in it throws
/// KernelError: use cond().
template <detail::HostOperand X, Element Y, Element T = detail::Common<X, Val<Y>>>
Val<T> select(const detail::Selector& condition, const X& x, detail::Evaluated<Y> y, detail::LastArgument last = {}) {
  return Val<T>(detail::record_select(condition, detail::type_of<T>, detail::handle_as<T>(x),
                                      detail::converted_handle<T>(y), last.position, detail::position_of(y)));
}

/// The host number `x` where `condition` holds, else the host number `y`, as a Val of their common C++ type.
template <detail::HostOperand X, detail::HostOperand Y, Element T = detail::Common<X, Y>>
Val<T> select(const detail::Selector& condition, const X& x, const Y& y, detail::LastArgument last = {}) {
  return Val<T>(detail::record_select(condition, detail::type_of<T>, detail::handle_as<T>(x), detail::handle_as<T>(y),
                                      last.position, 0));
}

/// @}

}  // namespace isokern

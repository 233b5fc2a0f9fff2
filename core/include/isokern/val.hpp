#pragma once

#include <isokern/detail/operand.hpp>
#include <isokern/detail/refusal.hpp>

namespace isokern {
namespace detail {

/// What a Val is, apart from its type.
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

/// A variable of a kernel, with C++ value semantics. A move acts as a copy. It is valid only in the launch, branch or
/// loop that made it.
template <Element T>
class Val : public detail::Evaluated<T> {
  using Base = detail::Evaluated<T>;

 public:
  using value_type = T;

  /// Zero.
  Val(Location where = Location::here()) : Base(detail::zero(detail::type_of<T>, where)) {}
  Val(const Val& other) : Base(detail::copy(other.handle())) {}

  /// From a host number, or from a Val that widens to T without loss.
  template <detail::Implicit<T> X>
  Val(const X& x, Location where = Location::here()) : Base(fresh(x, where)) {}

  explicit Val(const detail::Handle& handle) : Base(handle) {}
  ~Val() { detail::release(this->handle()); }

  // NOLINTNEXTLINE(bugprone-unhandled-self-assignment): recording x = x is harmless
  Val& operator=(const Val& other) & {
    detail::assign(this->handle(), other.handle());
    return *this;
  }

  template <detail::Implicit<T> X>
  Val& operator=(const X& x) & {
    detail::assign(this->handle(), detail::handle_as<T>(x));
    return *this;
  }

  // clang-format off
  template <detail::Operand X> requires(!detail::Implicit<X, T>)
  Val& operator=(const X&) & ISOKERN_REFUSE("this conversion can lose information; use ik::cast<T>");
  // clang-format on

  __attribute__((unavailable(
      "a Val has no value on the host: use ik::if_, ik::select or ik::while_, and ik::range for a for loop"))) explicit
  operator bool() const;

  // An implicit one would also explain `float f = v`, but would make `flag ? v : 0.0f` ambiguous.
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

/// A host number that is compiled into the kernel: each value costs a compilation.
template <detail::Host T>
detail::Bound<detail::ValueOf<T>> constant(T value) {
  return {static_cast<detail::ValueOf<T>>(value), detail::Binding::constant};
}

/// A host number that is passed as an argument from the first launch on.
template <detail::Host T>
detail::Bound<detail::ValueOf<T>> param(T value) {
  return {static_cast<detail::ValueOf<T>>(value), detail::Binding::argument};
}

/// Converts to U. Integers wrap; float to integer truncates and saturates, and NaN gives 0; a complex number gives its
/// real part, or to bool whether it is not 0; all else rounds once.
template <Element U, detail::Operand X>
Val<U> cast(const X& x) {
  using T = detail::ValueOf<X>;
  if constexpr (detail::Floating<U> && !detail::Symbolic<X> && detail::Implicit<X, U>) {
    return Val<U>(x);  // converted on the host, so that a host double needs no fp64 on the device
  } else {
    return detail::record<T, U>(detail::Op::cast, x);
  }
}

/// The bits of `x` as a U of the same size.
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
/// effect in either, such as an atomic or a store, is a KernelError: use ik::cond.
template <class X, detail::Operand Y, Element T = detail::Common<Val<X>, Y>>
Val<T> select(const detail::Selector& condition, detail::Evaluated<X> x, const Y& y, detail::LastArgument last = {}) {
  return Val<T>(detail::record_select(condition, detail::type_of<T>, detail::converted_handle<T>(x),
                                      detail::handle_as<T>(y), last.position, detail::position_of(x)));
}

/// Likewise, where `x` is a host number.
template <detail::HostOperand X, class Y, Element T = detail::Common<X, Val<Y>>>
Val<T> select(const detail::Selector& condition, const X& x, detail::Evaluated<Y> y, detail::LastArgument last = {}) {
  return Val<T>(detail::record_select(condition, detail::type_of<T>, detail::handle_as<T>(x),
                                      detail::converted_handle<T>(y), last.position, detail::position_of(y)));
}

/// Likewise, where both are.
template <detail::HostOperand X, detail::HostOperand Y, Element T = detail::Common<X, Y>>
Val<T> select(const detail::Selector& condition, const X& x, const Y& y, detail::LastArgument last = {}) {
  return Val<T>(detail::record_select(condition, detail::type_of<T>, detail::handle_as<T>(x), detail::handle_as<T>(y),
                                      last.position, 0));
}

}  // namespace isokern

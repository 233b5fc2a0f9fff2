// A kernel that is traced once, and then called with other arrays and numbers.
#pragma once

#include <isokern/array.hpp>
#include <isokern/group.hpp>
#include <isokern/launch.hpp>
#include <string>
#include <tuple>

namespace isokern {
namespace detail {

/// One call of a TracedKernel.
struct KernelCall {
  const Shape& shape;
  const Shape* group;  // null unless the items are in groups
  std::span<const ViewPtr* const> arrays;
  std::span<const uint64_t> numbers;
  /// Traces the body, given the item. The numbers are the tape's first host numbers, in order.
  Callback<void(const Handle&)> body;
  bool reads_globals = true;  // false for the library's own bodies
};

/// Launches a kernel, and traces it unless the thread has traced it for arrays of the same layouts.
ISOKERN_API void call_kernel(const KernelCall& call, const LaunchOptions& options, Location where);

/// How a parameter of a kernel's lambda is passed: an array as it is, and a Val as a host number.
template <class Parameter>
struct Passed {
  static_assert(sizeof(Parameter) == 0,
                "isokern: after its index, each parameter of this lambda must be an ik::Array<T>, or an ik::Val<T> of "
                "a real number, an integer or a bool; a plain number would be frozen by the first trace");
};
template <class T>
struct Passed<Array<T>> {
  using Argument = const Array<T>&;
};
template <Element T>
requires(!Complex<T>) struct Passed<Val<T>> {
  using Argument = T;
};

/// Declares `Type`, which is void(the parameters of the lambda, without references).
template <class Call>
struct LambdaSignature;
template <class Result, class Lambda, class... Parameters, bool Nothrow>
struct LambdaSignature<Result (Lambda::*)(Parameters...) const noexcept(Nothrow)> {
  using Type = void(std::remove_cvref_t<Parameters>...);
};

}  // namespace detail

/// @addtogroup api_kernels
/// @{

/// A TracedKernel exists for each `Signature` that returns nothing and starts with an Index or a Group.
template <class Body, class Signature>
class TracedKernel;

/// What ik::kernel() gives. `Item` is Index or Group. Several threads may call one TracedKernel.
template <class Body, class Item, class... Parameters>
class TracedKernel<Body, void(Item, Parameters...)> {
  static_assert(std::is_same_v<Item, Index> || std::is_same_v<Item, Group>,
                "isokern: the first parameter of this lambda must be an ik::Index or an ik::Group");

 public:
  /// @private Use ik::kernel().
  TracedKernel(Body body, const LaunchOptions& options, Location where)
      : body_(body), name_(options.name), options_(options), where_(where) {}

  /// Runs the kernel once for each element of `shape`, as launch() does, with an argument for each further parameter.
  void operator()(const Shape& shape, typename detail::Passed<Parameters>::Argument... arguments)
      const requires std::is_same_v<Item, Index> {
    call(shape, nullptr, arguments...);
  }

  /// Runs the kernel for each item of each work-group, as launch_groups() does.
  void operator()(const Shape& grid, const Shape& group, typename detail::Passed<Parameters>::Argument... arguments)
      const requires std::is_same_v<Item, Group> {
    call(grid, &group, arguments...);
  }

 private:
  template <class... Arguments>
  void call(const Shape& shape, const Shape* group, const Arguments&... arguments) const {
    std::array<const detail::ViewPtr*, sizeof...(Arguments)> arrays{};
    std::array<uint64_t, sizeof...(Arguments)> numbers{};
    size_t array_count = 0;
    size_t number_count = 0;
    [[maybe_unused]] const auto list = [&]<class X>(const X& x) {
      if constexpr (detail::Host<X>) {
        numbers[number_count++] = detail::number(x).bits;
      } else {
        arrays[array_count++] = &detail::Access::view(x, where_);
      }
    };
    (list(arguments), ...);

    const auto body = [&](const detail::Handle& handle) {
      const auto run = [&](Item item) {
        std::tuple<Parameters...> values{Parameters(arguments)...};
        std::apply([&](Parameters&... each) { detail::run_body(body_, item, each...); }, values);
      };
      if constexpr (std::is_same_v<Item, Group>) {
        run(Group(handle, shape, *group));
      } else {
        run(Index(handle, shape.rank()));
      }
    };
    LaunchOptions options = options_;
    options.name = name_;
    detail::call_kernel({shape, group, {arrays.data(), array_count}, {numbers.data(), number_count}, body}, options,
                        where_);
  }

  Body body_;
  std::string name_;
  LaunchOptions options_;
  Location where_;
};

/// A kernel that is not traced at each call, for a `body` so long that tracing it would take longer than its launch.
/// `body` is a lambda that captures nothing. It takes an Index or a Group, and then any number of `Array<T>` and
/// `Val<T>`. Calling the result with a shape, and an array or a number for each of those, launches it.
///
/// The body is traced again for arrays of other shapes or strides, and after any global or static variable of the
/// program or library that holds it has changed. It must depend on nothing else. Some calls trace it anyway, and throw
/// KernelError if it does.
template <class Body>
auto kernel(Body body, const LaunchOptions& options = {}, Location where = Location::here()) {
  static_assert(std::is_empty_v<Body>,
                "isokern: this lambda must capture nothing, since later changes of a captured variable would be "
                "missed; pass each array and number as a parameter");
  static_assert(
      requires { &Body::operator(); }, "isokern: name the type of each parameter of this lambda, instead of auto");
  return TracedKernel<Body, typename detail::LambdaSignature<decltype(&Body::operator())>::Type>(body, options, where);
}

/// @}

}  // namespace isokern

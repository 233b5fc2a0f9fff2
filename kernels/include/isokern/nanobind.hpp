// Binds C++ functions of arrays for Python, with nanobind. isokern.hpp does not include this header, which needs
// nanobind's and Python's.
#pragma once

#include <nanobind/stl/optional.h>

#include <algorithm>
#include <functional>
#include <isokern/detail/python_arrays.hpp>
#include <isokern/isokern.hpp>
#include <optional>
#include <tuple>

namespace isokern {
#pragma GCC visibility push(hidden)  // as nanobind's types are
namespace detail::python {

/// How a parameter of the type T passes from Python to the function. `hold` needs the GIL, and `pass` does not.
template <class T>
struct Parameter {
  template <class Declared>
  using Python = Declared;
  template <class Given>
  static Given&& hold(Call& /*call*/, Given&& given, size_t /*position*/) {
    return std::forward<Given>(given);
  }
  static void list_types(const auto& /*held*/, std::vector<Type>& /*types*/) {}
  template <class Held>
  static Held&& pass(Call& /*call*/, Held&& held) {
    return std::forward<Held>(held);
  }
};

template <Element T>
struct Parameter<Array<T>> {
  template <class>
  using Python = nb::handle;
  static size_t hold(Call& call, nb::handle array, size_t position) { return call.take(array, position); }
  static void list_types(size_t /*argument*/, std::vector<Type>& types) { types.push_back(type_of<T>); }
  static Array<T> pass(Call& call, size_t argument) {
    const ViewPtr view = call.view(argument, type_of<T>);
    call.arguments[argument].view = view.get();
    return Array<T>(view);
  }
};

template <Element T>
struct Parameter<std::optional<Array<T>>> {
  template <class>
  using Python = std::optional<nb::handle>;
  static std::optional<size_t> hold(Call& call, std::optional<nb::handle> array, size_t position) {
    return array ? std::optional(call.take(*array, position)) : std::nullopt;
  }
  static void list_types(std::optional<size_t> argument, std::vector<Type>& types) {
    if (argument) types.push_back(type_of<T>);
  }
  static std::optional<Array<T>> pass(Call& call, std::optional<size_t> argument) {
    return argument ? std::optional(Parameter<Array<T>>::pass(call, *argument)) : std::nullopt;
  }
};

template <Element T>
struct Parameter<std::vector<Array<T>>> {
  template <class>
  using Python = nb::handle;
  static std::vector<size_t> hold(Call& call, nb::handle arrays, size_t position) {
    if (!nb::isinstance<nb::list>(arrays) && !nb::isinstance<nb::tuple>(arrays))
      call.refuse(position, std::string("expected a list or a tuple of arrays, got ") + nb::inst_name(arrays).c_str());
    std::vector<size_t> arguments;
    for (const nb::handle array : arrays) arguments.push_back(call.take(array, position));
    return arguments;
  }
  static void list_types(const std::vector<size_t>& arguments, std::vector<Type>& types) {
    types.insert(types.end(), arguments.size(), type_of<T>);
  }
  static std::vector<Array<T>> pass(Call& call, const std::vector<size_t>& arguments) {
    std::vector<Array<T>> arrays;
    arrays.reserve(arguments.size());
    for (const size_t argument : arguments) arrays.push_back(Parameter<Array<T>>::pass(call, argument));
    return arrays;
  }
};

template <class Declared>
using ParameterOf = Parameter<std::remove_cvref_t<Declared>>;

/// An argument that is converted once its overload is chosen.
struct Unconverted {
  nb::handle object;
  size_t position;
};

template <class Declared, class Held>
decltype(auto) converted(const Call& call, Held&& held) {
  if constexpr (std::is_same_v<std::remove_cvref_t<Held>, Unconverted>) {
    return call.convert<std::remove_cvref_t<Declared>>(held.object, held.position);
  } else {
    return std::forward<Held>(held);
  }
}

/// The parameter at one position, whose type is `First` in the first overload and `Others` in the rest.
template <class First, class... Others>
struct Slot {
  template <class Declared>
  using PythonOf = typename ParameterOf<Declared>::template Python<Declared>;
  template <class Declared>
  static constexpr bool has_arrays = !std::is_same_v<PythonOf<Declared>, Declared>;
  static_assert(((has_arrays<First> == has_arrays<Others>)&&...),
                "isokern: where one overload takes an array, each must; bind the others with a def of their own");

  // nanobind would convert a tensor to a float, and lose its gradient.
  static constexpr bool is_unconverted = !has_arrays<First> && (std::is_floating_point_v<std::remove_cvref_t<First>> ||
                                                                (!std::is_same_v<First, Others> || ...));
  using Python = std::conditional_t<is_unconverted, nb::handle, PythonOf<First>>;

  static decltype(auto) hold(Call& call, Python&& given, size_t position) {
    if constexpr (is_unconverted) {
      return Unconverted{given, position};
    } else {
      return ParameterOf<First>::hold(call, std::forward<Python>(given), position);
    }
  }
};

template <class T, template <class...> class Template>
inline constexpr bool is_a = false;
template <template <class...> class Template, class... Arguments>
inline constexpr bool is_a<Template<Arguments...>, Template> = true;

/// The function's result, with a Call::Result in place of each array. It needs no GIL.
template <class T>
auto note_results(Call& call, T result) {
  if constexpr (ArrayLike<T>) {
    const Array<ElementOf<T>> array = result;
    return call.note_result(Access::view(array, Location::here()), type_of<ElementOf<T>>);
  } else if constexpr (is_a<T, std::tuple> || is_a<T, std::pair>) {
    return std::apply([&](auto&... each) { return std::make_tuple(note_results(call, std::move(each))...); }, result);
  } else if constexpr (is_a<T, std::optional>) {
    return result ? std::make_optional(note_results(call, *std::move(result))) : std::nullopt;
  } else if constexpr (is_a<T, std::vector>) {
    std::vector<decltype(note_results(call, std::declval<typename T::value_type>()))> all;
    all.reserve(result.size());
    for (auto&& each : result) all.push_back(note_results<typename T::value_type>(call, std::move(each)));
    return all;
  } else {
    return result;
  }
}

template <class T>
nb::object to_python(T result) {
  if constexpr (std::is_same_v<T, Call::Result>) {
    return Call::give(std::move(result));
  } else if constexpr (is_a<T, std::tuple>) {
    return std::apply([](auto&... each) { return nb::make_tuple(to_python(std::move(each))...); }, result);
  } else if constexpr (is_a<T, std::optional>) {
    return result ? to_python(*std::move(result)) : nb::none();
  } else if constexpr (is_a<T, std::vector>) {
    nb::list all;
    for (auto&& each : result) all.append(to_python<typename T::value_type>(std::move(each)));
    return all;
  } else {
    return nb::cast(std::move(result));
  }
}

/// One C++ function of a Python one. `Held` is what Slot::hold has made of the arguments.
template <class Returned, class... Declared>
struct Overload {
  static_assert(
      (!std::is_base_of_v<nb::object, Declared> && ...),
      "isokern: the function runs without the GIL, so it must not own a Python object; take a const reference");
  using Parameters = std::tuple<Declared...>;

  template <class... Held>
  [[nodiscard]] std::vector<Type> array_types(const Held&... held) const {
    std::vector<Type> types;
    (ParameterOf<Declared>::list_types(held, types), ...);
    return types;
  }

  template <class... Held>
  nb::object operator()(Call& call, Held&&... held) const {
    return run(call, converted<Declared>(call, std::forward<Held>(held))...);
  }

  template <class... Held>
  nb::object run(Call& call, Held&&... held) const {
    const auto invoke = [&] {
      std::tuple<decltype(ParameterOf<Declared>::pass(call, std::forward<Held>(held)))...> passed{
          ParameterOf<Declared>::pass(call, std::forward<Held>(held))...};
      const auto with = [&](auto&... each) { return function(static_cast<Declared&&>(each)...); };
      if constexpr (std::is_void_v<Returned>) {
        std::apply(with, passed);
        return std::optional<int>();
      } else {
        return note_results(call, std::apply(with, passed));
      }
    };
    std::optional<decltype(invoke())> result;
    {
      const WithoutGil release;
      call.run([&] { result.emplace(invoke()); });
    }
    return to_python(*std::move(result));  // NOLINT(bugprone-unchecked-optional-access): `run` has set it, or thrown
  }

  std::function<Returned(Declared...)> function;
};

template <class Returned, class... Declared>
Overload<Returned, Declared...> overload_of(std::function<Returned(Declared...)> function) {
  return {std::move(function)};
}

/// Calls the first overload whose arrays have the types of the arguments.
template <class... Overloads, class... Held>
nb::object dispatch(Call& call, const std::tuple<Overloads...>& overloads, Held&&... held) {
  nb::object result;
  size_t misfit = 0;         // the latest argument at which an overload has first differed
  std::vector<Type> wanted;  // what those overloads take there
  const auto attempt = [&](const auto& overload) {
    const std::vector<Type> types = overload.array_types(held...);
    size_t k = 0;
    while (k < types.size() && call.has_type(k, types[k])) ++k;
    if (k == types.size()) return (result = overload(call, std::forward<Held>(held)...)).is_valid();
    if (k > misfit) wanted.clear();
    misfit = std::max(misfit, k);
    if (k == misfit && std::ranges::find(wanted, types[k]) == wanted.end()) wanted.push_back(types[k]);
    return false;
  };
  if (std::apply([&](const auto&... each) { return (attempt(each) || ...); }, overloads)) return result;
  std::string names;
  for (const Type type : wanted) names += (names.empty() ? "" : " or ") + Call::type_name(type);
  call.refuse(call.arguments[misfit].position,
              "expected elements of " + names + ", got " + call.type_name(misfit) + "; convert the array first");
}

/// Calls `work`, and turns isokern's errors into the nearest of Python's.
template <class Work>
nb::object translating_errors(const Work& work) {
  const auto as = [](PyObject* kind, const Error& error) {
    const nb::object message = nb::steal(PyUnicode_FromFormat("%s", error.what()));  // it replaces what is no UTF-8
    PyErr_SetObject(kind, message.ptr());
    return nb::python_error();
  };
  try {
    return work();
  } catch (const ShapeError& error) {
    throw as(PyExc_ValueError, error);
  } catch (const OutOfMemory& error) {
    throw as(PyExc_MemoryError, error);
  } catch (const FileError& error) {
    throw as(PyExc_OSError, error);
  } catch (const Error& error) {
    throw as(PyExc_RuntimeError, error);
  }
}

template <size_t position, class... Overloads>
using SlotAt = Slot<std::tuple_element_t<position, typename Overloads::Parameters>...>;

/// The function that nanobind is given.
template <class... Overloads, size_t... positions>
auto binding(std::string name, Location where, std::tuple<Overloads...> overloads,
             std::index_sequence<positions...> /*positions*/) {
  return [=](typename SlotAt<positions, Overloads...>::Python... given) {
    return translating_errors([&] {
      Call call(name, where);
      std::tuple<decltype(SlotAt<positions, Overloads...>::hold(call, std::forward<decltype(given)>(given),
                                                                positions))...>
          held{SlotAt<positions, Overloads...>::hold(call, std::forward<decltype(given)>(given), positions)...};
      return std::apply(
          [&](auto&&... each) { return dispatch(call, overloads, std::forward<decltype(each)>(each)...); },
          std::move(held));
    });
  };
}

template <class First, class... Others>
constexpr auto positions_of(const std::tuple<First, Others...>& /*overloads*/) {
  constexpr size_t count = std::tuple_size_v<typename First::Parameters>;
  static_assert(((std::tuple_size_v<typename Others::Parameters> == count) && ...),
                "isokern: overloads must have equally many parameters; bind the others with a def of their own");
  return std::make_index_sequence<count>();
}

/// The name of a Python function, and the line that binds it.
struct Name {
  Name(const char* given, Location line = Location::here()) : text(given), where(line) {}

  const char* text;
  Location where;
};

}  // namespace detail::python

namespace python {

/// @addtogroup api_exchange
/// @{

/// Several functions for def() to choose among, by the element types of the arguments. They must take equally many
/// parameters, with arrays in the same places.
template <class... Functions>
[[nodiscard]] auto overloads(Functions... functions) {
  static_assert((requires { std::function(functions); } && ...),
                "isokern: Python needs the types of a function's parameters; name them in place of auto");
  return std::make_tuple(detail::python::overload_of(std::function(std::move(functions)))...);
}

/// Adds `function`, or some overloads(), to a Python module. `extras` are those of nanobind's own `def`, such as the
/// names of the arguments and a docstring.
///
/// An Array parameter, or a `std::optional` or `std::vector` of them, takes arrays of NumPy, PyTorch, CuPy and JAX with
/// no copy. An Array or Expr that is returned, also in a tuple, pair, optional or vector, becomes an array of the
/// caller's library. The function runs without the GIL, on the arguments' device and in the caller's current stream.
template <class Function, class... Extras>
void def(nanobind::module_& module, detail::python::Name name, Function function, const Extras&... extras) {
  if constexpr (detail::python::is_a<Function, std::tuple>) {
    detail::python::define_result_type(module);
    const auto positions = detail::python::positions_of(function);
    module.def(name.text, detail::python::binding(name.text, name.where, std::move(function), positions), extras...);
  } else {
    def(module, name, overloads(std::move(function)), extras...);
  }
}

/// @}

}  // namespace python
#pragma GCC visibility pop
}  // namespace isokern

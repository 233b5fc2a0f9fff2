// Takes the arrays of Python's libraries as the arguments of a ForeignCall, and gives its results back as theirs.
#pragma once

#include <nanobind/nanobind.h>

#include <bit>
#include <chrono>
#include <isokern/detail/foreign_call.hpp>
#include <string>
#include <thread>
#include <unordered_map>
#include <vector>

#pragma GCC visibility push(hidden)  // as nanobind's types are
namespace isokern::detail::python {

namespace nb = ::nanobind;

/// What is known of a Python type of arrays.
struct Library {
  enum class Kind : uint8_t { other, numpy, torch, cupy, jax };

  /// The GIL guards what this remembers, and none of it is ever freed.
  static const Library& of(nb::handle array) {
    static auto& known = *new std::unordered_map<PyObject*, Library>;
    const nb::handle type = array.type();
    if (const auto found = known.find(type.ptr()); found != known.end()) return found->second;
    const Library library = describe(array);
    return known.emplace(type.inc_ref().ptr(), library).first->second;
  }

  [[nodiscard]] Layouts layouts() const {
    return kind == Kind::numpy ? Layouts::any : kind == Kind::jax ? Layouts::row_major : Layouts::forward;
  }

  Kind kind = Kind::other;
  nb::handle module = {};
  const DLPackExchangeAPI* exchange = nullptr;  // DLPack's table of C functions, which is much quicker than __dlpack__
  bool is_masked = false;
  mutable bool has_versions = true;  // false once its __dlpack__ has refused `max_version`

 private:
  static Library describe(nb::handle array) {
    struct Known {
      Kind kind;
      const char* module;
      const char* type;
    };
    Library library;
    const nb::dict modules = nb::borrow<nb::dict>(PyImport_GetModuleDict());
    for (const Known& each : {Known{Kind::numpy, "numpy", "ndarray"}, Known{Kind::torch, "torch", "Tensor"},
                              Known{Kind::cupy, "cupy", "ndarray"}, Known{Kind::jax, "jax", "Array"}}) {
      if (!modules.contains(each.module) || !nb::hasattr(modules[each.module], each.type)) continue;
      const nb::object module = modules[each.module];
      if (nb::isinstance(array, module.attr(each.type))) library = {each.kind, module.inc_ref()};
    }
    library.is_masked = modules.contains("numpy.ma") && nb::isinstance(array, modules["numpy.ma"].attr("MaskedArray"));
    const nb::object table = nb::getattr(array.type(), "__dlpack_c_exchange_api__", nb::none());
    if (library.kind == Kind::torch && PyCapsule_IsValid(table.ptr(), "dlpack_exchange_api") != 0) {
      const auto* const exchange =
          static_cast<DLPackExchangeAPI*>(PyCapsule_GetPointer(table.ptr(), "dlpack_exchange_api"));
      if (ForeignCall::understands(*exchange)) library.exchange = exchange;
    }
    return library;
  }
};

/// Makes a name once, since looking one up by a C string costs as much as the call that it is for.
inline nb::handle interned(const char* name) { return PyUnicode_InternFromString(name); }

/// Releases the GIL for a scope. Python ends a daemon thread that asks for it during exit, by an unwinding that
/// nanobind turns into an abort. Such a thread sleeps here instead.
class WithoutGil {
 public:
  WithoutGil() = default;
  WithoutGil(const WithoutGil&) = delete;
  WithoutGil& operator=(const WithoutGil&) = delete;
  ~WithoutGil() noexcept(false) {
    struct Sleeper {
      ~Sleeper() {
        while (!has_gil) std::this_thread::sleep_for(std::chrono::hours(1));
      }
      bool has_gil = false;
    } sleeper;
    PyEval_RestoreThread(thread_);
    sleeper.has_gil = true;
  }

 private:
  PyThreadState* thread_ = PyEval_SaveThread();
};

template <class Managed>
inline constexpr const char* capsule_name =
    std::is_same_v<Managed, DLManagedTensor> ? "dltensor" : "dltensor_versioned";

template <class Managed>
nb::object capsule_of(Managed* tensor) {
  const auto drop_if_unused = [](PyObject* capsule) {
    if (PyCapsule_IsValid(capsule, capsule_name<Managed>) != 0)
      ForeignResult::drop(static_cast<Managed*>(PyCapsule_GetPointer(capsule, capsule_name<Managed>)));
  };
  PyObject* const capsule = PyCapsule_New(tensor, capsule_name<Managed>, drop_if_unused);
  if (capsule == nullptr) throw nb::python_error();
  return nb::steal(capsule);
}

/// Registers the Python type of a result that a library's from_dlpack takes, unless another module has.
inline void define_result_type(nb::handle scope) {
  if (nb::type<ForeignResult>().is_valid()) return;
  const auto export_tensor = [](const ForeignResult& result, const nb::kwargs& options) {
    const auto option = [&](const char* name) {
      return options.contains(name) ? nb::object(options[name]) : nb::none();
    };
    const TensorPlace place = result.place();
    if (option("copy").is(nb::bool_(true)) ||
        !(option("dl_device").is_none() || option("dl_device").equal(nb::make_tuple(place.kind, place.number))))
      throw nb::buffer_error("isokern exports an array only where it is, with no copy");
    const nb::object version = option("max_version");
    const bool is_versioned = !version.is_none() && nb::cast<int>(version[0]) >= 1;
    return is_versioned ? capsule_of(result.to_versioned()) : capsule_of(result.to_unversioned());
  };
  nb::class_<ForeignResult>(scope, "_IsokernArray", "An array that any library's from_dlpack takes.")
      .def("__dlpack__", export_tensor)
      .def("__dlpack_device__",
           [](const ForeignResult& result) { return nb::make_tuple(result.place().kind, result.place().number); });
}

/// A ForeignCall whose arguments are Python objects.
class Call : public ForeignCall {
 public:
  struct Argument {
    nb::object object;
    const Library* library;
    size_t position;             // among the function's parameters, from 0
    const View* view = nullptr;  // what the function has been given, while it runs
  };

  /// A result: an argument that the function has returned, or else an array for `library`, which may be null.
  struct Result {
    nb::handle argument = {};
    const Library* library = nullptr;
    ForeignResult array = {};
  };

  Call(const std::string& name, Location where) : ForeignCall(where), name_(name) {}

  /// Adds an array, and returns its number.
  size_t take(nb::handle array, size_t position) {
    static const nb::handle dlpack_device = interned("__dlpack_device__");
    const Library& library = Library::of(array);
    if (library.is_masked) refuse(position, "the array has a mask, which would be lost; pass its filled()");
    const bool may_lack_values = library.kind == Library::Kind::other || library.kind == Library::Kind::jax;
    if (may_lack_values && !nb::hasattr(array, dlpack_device)) {
      if (library.kind == Library::Kind::jax)
        refuse(position, "a tracer has no values; call this outside jit, grad and vmap, or through jax.pure_callback");
      refuse(
          position,
          std::string(
              "expected an array of NumPy, PyTorch, CuPy or JAX, or another with __dlpack__, got an object of type ") +
              nb::inst_name(array).c_str());
    }
    try {
      if (library.kind != Library::Kind::torch) {
        add_by_capsule(nb::borrow(array), library);
      } else if (const nb::object tensor = plain_tensor(array, library, position); library.exchange == nullptr) {
        add_by_capsule(tensor.attr("detach")(), library);
      } else if (!add(*library.exchange, tensor.ptr())) {
        throw nb::python_error();
      }
    } catch (const nb::python_error& error) {
      if (!error.matches(PyExc_BufferError) && !error.matches(PyExc_RuntimeError)) throw;
      const std::string text = nb::str(error.value()).c_str();
      refuse(position, "its library cannot share this array: " + text.substr(0, text.find('\n')));
    }
    arguments.push_back({nb::borrow(array), &library, position});
    return arguments.size() - 1;
  }

  /// Converts an argument that is no array for the function.
  template <class T>
  [[nodiscard]] T convert(nb::handle object, size_t position) const {
    if (const Library& library = Library::of(object); library.kind == Library::Kind::torch)
      static_cast<void>(plain_tensor(object, library, position));
    T value{};
    if (!nb::try_cast(object, value)) {
      refuse(position, std::string("expected ") +
                           (std::is_floating_point_v<T> ? "a real number" : "a value that fits the arrays' type") +
                           ", got " + nb::repr(object).c_str());
    }
    return value;
  }

  [[noreturn]] void refuse(size_t position, const std::string& reason) const {
    throw nb::type_error((name_ + "(): argument " + std::to_string(position + 1) + ": " + reason).c_str());
  }

  /// Notes a result, for the library of the first argument on its device. It needs no GIL.
  Result note_result(const ViewPtr& view, Type type) {
    const Library* library = nullptr;
    for (size_t k = arguments.size(); k-- > 0;) {
      if (arguments[k].view == view.get()) return {arguments[k].object};
      if (device_of_argument(k) == device_of(*view) && arguments[k].library->kind != Library::Kind::other)
        library = arguments[k].library;
    }
    return {{}, library, add_result(view, type, library != nullptr ? library->layouts() : Layouts::forward)};
  }

  static nb::object give(Result result) {
    static const nb::handle from_dlpack = interned("from_dlpack");
    if (result.argument.is_valid()) return nb::borrow(result.argument);
    const Library* const library = result.library;
    if (library != nullptr && library->exchange != nullptr) {
      void* const object = result.array.to_object(*library->exchange);
      if (object == nullptr) throw nb::python_error();
      return nb::steal(static_cast<PyObject*>(object));
    }
    const bool is_on_gpu = result.array.place().is_gpu();
    nb::object array = nb::cast(std::move(result.array));
    if (library == nullptr) return is_on_gpu ? array : nb::module_::import_("numpy").attr(from_dlpack)(array);
    return (library->kind == Library::Kind::jax ? library->module.attr("numpy") : library->module)
        .attr(from_dlpack)(array);
  }

  std::vector<Argument> arguments;

 private:
  /// The tensor, with memory of its own. One that has more to it than DLPack carries is refused.
  [[nodiscard]] nb::object plain_tensor(nb::handle tensor, const Library& torch, size_t position) const {
    const auto kept = [](nb::object object) { return object.release(); };
    static const nb::handle requires_grad = interned("requires_grad");
    static const nb::handle is_conj = interned("is_conj");
    static const nb::handle is_neg = interned("is_neg");
    static const nb::handle is_zero = interned("_is_zerotensor");
    static const nb::handle dual_level = interned("_current_level");
    static const nb::handle is_grad_enabled = kept(torch.module.attr("is_grad_enabled"));
    static const nb::handle forward_ad = kept(torch.module.attr("autograd").attr("forward_ad"));
    static const nb::handle is_tracing = kept(torch.module.attr("_C").attr("_is_tracing"));
    static const nb::handle count_modes = kept(torch.module.attr("_C").attr("_len_torch_dispatch_stack"));

    if (nb::cast<bool>(tensor.attr(requires_grad)) && nb::cast<bool>(is_grad_enabled())) {
      refuse(position,
             "the tensor requires a gradient, which would be lost; call this in a torch.autograd.Function, or pass its "
             "detach()");
    }
    if (nb::cast<int>(forward_ad.attr(dual_level)) >= 0 &&
        !forward_ad.attr("unpack_dual")(tensor).attr("tangent").is_none())
      refuse(position,
             "the tensor has a tangent, which would be lost; call this in a torch.autograd.Function with a jvp");
    if (nb::cast<bool>(is_tracing()) ||
        (nb::cast<int>(count_modes()) > 0 &&
         !nb::module_::import_("torch.fx.experimental.proxy_tensor").attr("get_proxy_mode")().is_none()))
      refuse(position, "a trace would keep the result as a constant; call this in a torch.library.custom_op");
    if (nb::cast<bool>(tensor.attr(is_conj)()) || nb::cast<bool>(tensor.attr(is_neg)()))
      refuse(position, "the tensor is a conjugated or negated view; pass its resolve_conj().resolve_neg()");
    // Some of autograd's gradients are zeros with no memory.
    return nb::cast<bool>(tensor.attr(is_zero)()) ? tensor.attr("clone")() : nb::borrow(tensor);
  }

  /// Follows the library's current stream on a GPU, and returns it as __dlpack__ takes it.
  uintptr_t follow_stream(const Library& library, TensorPlace place) {
    const bool is_torch = library.kind == Library::Kind::torch;
    if (!is_torch && library.kind != Library::Kind::cupy) return reinterpret_cast<uintptr_t>(offer_stream(place));
    const nb::object stream =
        library.module.attr("cuda").attr(is_torch ? "current_stream" : "get_current_stream")(place.number);
    const auto handle = nb::cast<uintptr_t>(stream.attr(is_torch ? "cuda_stream" : "ptr"));
    const auto release = [](PyObject* object) {
      if (!nb::is_alive()) return;
      const nb::gil_scoped_acquire gil;
      Py_DECREF(object);
    };
    follow(place, std::bit_cast<void*>(handle),
           [&] { return std::shared_ptr<const void>(stream.inc_ref().ptr(), release); });
    constexpr uintptr_t cuda_default_stream = 1;
    return handle == 0 && !place.is_rocm() ? cuda_default_stream : handle;
  }

  void add_by_capsule(const nb::object& array, const Library& library) {
    static const nb::handle dlpack = interned("__dlpack__");
    static const nb::handle dlpack_device = interned("__dlpack_device__");
    nb::dict options;
    if (library.kind != Library::Kind::numpy) {
      const nb::object location = array.attr(dlpack_device)();
      const TensorPlace place{nb::cast<int32_t>(nb::int_(location[0])), nb::cast<int32_t>(nb::int_(location[1]))};
      if (place.is_gpu()) options["stream"] = follow_stream(library, place);
    }
    nb::object capsule;
    if (library.has_versions) {
      try {
        capsule = array.attr(dlpack)(nb::arg("max_version") = nb::make_tuple(1, 0), **options);
      } catch (const nb::python_error& error) {
        if (!error.matches(PyExc_TypeError)) throw;
      }
    }
    if (!capsule.is_valid()) {
      capsule = array.attr(dlpack)(**options);
      library.has_versions = false;
    }
    const bool may_write = library.kind != Library::Kind::jax;  // JAX's arrays never change, though it marks none
    if (!add_if_named<DLManagedTensorVersioned>(capsule, "used_dltensor_versioned", may_write) &&
        !add_if_named<DLManagedTensor>(capsule, "used_dltensor", may_write))
      throw nb::type_error((name_ + "(): an argument's __dlpack__ gave no DLPack capsule").c_str());
  }

  template <class Managed>
  bool add_if_named(nb::handle capsule, const char* name_once_used, bool may_write) {
    if (PyCapsule_IsValid(capsule.ptr(), capsule_name<Managed>) == 0) return false;
    auto* const tensor = static_cast<Managed*>(PyCapsule_GetPointer(capsule.ptr(), capsule_name<Managed>));
    PyCapsule_SetName(capsule.ptr(), name_once_used);
    add(tensor, may_write);
    return true;
  }

  const std::string& name_;
};

}  // namespace isokern::detail::python
#pragma GCC visibility pop

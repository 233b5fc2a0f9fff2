// A stack machine for programs.py: each step is one call of the array library.
#include <isokern/isokern.hpp>
#include <variant>

namespace ik = isokern;

namespace {

template <class... T>
struct Types {
  using Value = std::variant<ik::Expr<T>...>;

  /// `make(T{})` for the type at this place in the list.
  template <class Make>
  static Value of(int64_t place, Make make) {
    const std::array<Value (*)(Make&), sizeof...(T)> all{[](Make& m) -> Value { return ik::Expr<T>(m(T{})); }...};
    return all.at(static_cast<size_t>(place))(make);
  }
};

// In the order of TYPES in programs.py.
using All = Types<bool, int8_t, int16_t, int32_t, int64_t, uint8_t, uint16_t, uint32_t, uint64_t, ik::half, float,
                  double, std::complex<float>, std::complex<double>>;
using Value = All::Value;
using Numbers = std::vector<int64_t>;

std::vector<Value> stack;
std::string failure;

Value pop() {
  Value top = stack.back();
  stack.pop_back();
  return top;
}

template <class X>
Value value(const X& x) {
  return ik::Expr<typename X::value_type>(x);
}

template <class T>
Value binary(const std::string& name, const Numbers& n, const ik::Expr<T>& a, const ik::Expr<T>& b) {
  if (name == "equal") return a == b;
  if (name == "concatenate") return value(ik::concatenate({a, b}, n[0]));
  if constexpr (!ik::detail::Boolean<T>) {
    if (name == "add") return a + b;
    if (name == "multiply") return a * b;
    if (name == "matmul") return value(ik::matmul(a, b));
  }
  if constexpr (ik::detail::Numeric<T>) {
    if (name == "maximum") return ik::select(a < b, b, a);
  }
  throw std::invalid_argument(name);
}

template <class T>
Value unary(const std::string& name, const Numbers& n, const ik::Expr<T>& a) {
  if (name == "eval") return value(a.eval());
  if (name == "reshape") return a.reshape(n);
  if (name == "permute") return a.permute(n);
  if (name == "broadcast") return a.broadcast_to(n);
  if (name == "flip") return a.flip(n[0]);
  if (name == "slice") return a.slice(n[0], n[1], n[2], n[3]);
  if (name == "at") return a.at(n[0], n[1]);
  if (name == "take") return value(ik::take(a, ik::array(Numbers(n.begin() + 1, n.end())), n[0]));
  if (name == "sum") return value(ik::sum(a, n));
  if (name == "mean") return value(ik::mean(a, n, ik::keepdims));
  if (name == "any") return value(ik::any(a, n));
  if (name == "cumsum") return value(ik::cumsum(a, n[0]));
  if constexpr (!ik::detail::Complex<T>) {
    if (name == "amin") return value(ik::amin(a, n));
    if (name == "argmax") return value(ik::argmax(a, n));
    if (name == "sort") return value(ik::sort(a, n[0]));
    if (name == "argsort") return value(ik::argsort(a, n[0]));
  }
  if constexpr (ik::detail::Floating<T>) {
    if (name == "sin") return ik::sin(a / 64);
  }
  return binary(name, n, std::get<ik::Expr<T>>(pop()), a);
}

template <class Work>
const char* attempt(Work work) {
  try {
    work();
    return nullptr;
  } catch (const std::exception& error) {
    stack.clear();
    return (failure = error.what()).c_str();
  }
}

}  // namespace

// Each of these gives null, or what went wrong.
extern "C" {

const char* programs_push(const char* device, int64_t type, const int64_t* extents, int64_t rank, const void* bytes) {
  return attempt([&] {
    stack.push_back(All::of(type, [&]<class T>(T) {
      auto array = ik::empty<T>(Numbers(extents, extents + rank), ik::device(device));
      array.copy_from(std::span(static_cast<const T*>(bytes), static_cast<size_t>(array.size())));
      return array;
    }));
  });
}

const char* programs_step(const char* name, const int64_t* numbers, int64_t count) {
  return attempt([&] {
    const auto apply = [&](const auto& top) {
      const ik::UseDevice use(top.device());
      return unary(name, Numbers(numbers, numbers + count), top);
    };
    stack.push_back(std::visit(apply, pop()));
  });
}

/// Pops the result, which must have this type and shape.
const char* programs_pop(int64_t type, const int64_t* extents, int64_t rank, void* bytes) {
  return attempt([&] {
    const Value top = pop();
    const auto fetch = [&]<class T>(const ik::Expr<T>& result) {
      if (top.index() != static_cast<size_t>(type) || result.shape() != ik::Shape(Numbers(extents, extents + rank))) {
        throw std::invalid_argument("the result has type " + std::to_string(top.index()) + " and shape " +
                                    to_string(result.shape()));
      }
      result.eval().copy_to(std::span(static_cast<T*>(bytes), static_cast<size_t>(result.size()))).wait();
    };
    std::visit(fetch, top);
  });
}

/// The ids of the exact devices with fp64, each after a space.
const char* programs_devices() {
  static std::string ids;
  for (const ik::Device& device : ids.empty() ? ik::devices() : std::vector<ik::Device>()) {
    if (device.info().exact && device.info().fp64) ids += ' ' + device.id();
  }
  return ids.c_str();
}
}

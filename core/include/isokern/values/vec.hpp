// Vec and Mat: small vectors and matrices, with their operators. Each operation gives the same bits on the host as in a
// kernel. Their math functions are in elementwise.hpp, and their linear algebra is in linalg.hpp.
#pragma once

#include <iosfwd>
#include <isokern/math.hpp>
#include <isokern/values/compound.hpp>
#include <tuple>

namespace isokern {
namespace detail {

template <class T, size_t>
using Repeated = T;

/// The base of a Vec. Its constructor has a parameter of the type T for each component, so braces refuse to narrow.
template <class T, class Numbers>
struct Components;
template <class T, size_t... K>
struct Components<T, std::index_sequence<K...>> {
  constexpr Components() = default;
  constexpr Components(Repeated<T, K>... each) : components{each...} {}
  // clang-format off
  template <class... X> requires(sizeof...(X) == sizeof...(K) && (Symbolic<X> || ...))
  Components(const X&...) ISOKERN_REFUSE("a Vec of device values is an ik::Val<ik::Vec<T, N>>");
  // clang-format on

  T components[sizeof...(K)] = {};
};

}  // namespace detail

/// @addtogroup api_values
/// @{

/// A vector of `N` numbers, with the layout of `T[N]`. It is a plain value on the host and in an Array, and a
/// `Val<Vec<T, N>>` in a kernel. Operators and math functions act on each component, and a number stands for all.
template <Element T, int N>
struct Vec : detail::Components<T, std::make_index_sequence<static_cast<size_t>(N)>> {
  static_assert(N > 0, "isokern: a Vec needs at least one component");

  /// The type of a component.
  using value_type = T;

  /// A Vec is made from all its components, or from none, and is then zeros.
  using detail::Components<T, std::make_index_sequence<static_cast<size_t>(N)>>::Components;

  /// The number of components.
  static constexpr int size() { return N; }

  /// Component `k`, for a host integer, which is not checked.
  template <detail::Host I>
  constexpr T& operator[](I k) {
    return this->components[k];
  }
  /// Component `k`, read-only.
  template <detail::Host I>
  constexpr const T& operator[](I k) const {
    return this->components[k];
  }
  /// In a kernel, the component that a device value chooses, as from a table().
  template <detail::Symbolic I>
  Val<T> operator[](const I& k) const {
    return Val<Vec>(*this)[k];
  }

  /// Points to the first component.
  constexpr T* begin() { return this->components; }
  /// Points past the last component.
  constexpr T* end() { return this->components + N; }
  /// Points to the first component, read-only.
  [[nodiscard]] constexpr const T* begin() const { return this->components; }
  /// Points past the last component, read-only.
  [[nodiscard]] constexpr const T* end() const { return this->components + N; }
};

/// A matrix, with the layout of `T[Rows][Columns]`. It is a value as a Vec is, and `*` too acts on each component: the
/// matrix product is matmul().
template <Element T, int Rows, int Columns>
class Mat {
  static_assert(Rows > 0, "isokern: a Mat needs at least one row");

 public:
  /// The type of a component.
  using value_type = T;

  /// Makes a matrix of zeros.
  constexpr Mat() = default;
  /// Makes a matrix from all its components, in row-major order.
  template <detail::Host... X>
  requires(sizeof...(X) == Rows * Columns && (detail::Implicit<X, T> && ...)) constexpr Mat(X... components) {
    int k = 0;
    ((rows_[k / Columns][k % Columns] = static_cast<T>(components), ++k), ...);
  }
  /// Makes a matrix from its rows, each in braces: `{{1, 2}, {3, 4}}`.
  template <size_t... Lengths>
  requires(sizeof...(Lengths) == Rows && ((Lengths == Columns) && ...)) constexpr Mat(const T (&... rows)[Lengths]) {
    int r = 0;
    (std::copy_n(rows, Columns, rows_[r++].begin()), ...);
  }
  /// Makes a matrix from a Vec for each row.
  template <std::same_as<Vec<T, Columns>>... Row>
  requires(sizeof...(Row) == Rows) constexpr Mat(const Row&... rows) : rows_{rows...} {}

  /// The matrix with ones on its diagonal, and zeros elsewhere.
  static constexpr Mat identity() {
    Mat result;
    for (int k = 0; k < std::min(Rows, Columns); ++k) result(k, k) = T(1);
    return result;
  }

  /// Row `r`, for a host integer, which is not checked.
  template <detail::Host I>
  constexpr Vec<T, Columns>& operator[](I r) {
    return rows_[r];
  }
  /// Row `r`, read-only.
  template <detail::Host I>
  constexpr const Vec<T, Columns>& operator[](I r) const {
    return rows_[r];
  }
  /// In a kernel, the row that a device value chooses, as from a table().
  template <detail::Symbolic I>
  Val<Vec<T, Columns>> operator[](const I& r) const {
    return Val<Mat>(*this)[r];
  }

  /// The component in row `r` and column `c`, which are host integers, and are not checked.
  template <detail::Host I, detail::Host J>
  constexpr T& operator()(I r, J c) {
    return rows_[r][c];
  }
  /// The component in row `r` and column `c`, read-only. In a kernel, either may be a device value.
  template <class I, class J>
  requires(!std::is_same_v<I, J> || detail::Operand<I>) constexpr auto operator()(const I& r, const J& c) const {
    return (*this)[r][c];
  }

 private:
  Vec<T, Columns> rows_[static_cast<size_t>(Rows)];
};

/// What `==` and `!=` give on the host: the Vec or Mat of bools `Mask`, which also converts to the bool that one
/// expects of the operator.
template <class Mask>
struct Equality : Mask {
  /// Whether all components are equal, for `==`; whether any differs, for `!=`.
  constexpr operator bool() const { return holds; }

  bool holds;  ///< the result for the whole
};

/// @}

namespace detail {

/// Operands that are Vecs, Mats or numbers, and not all numbers.
template <class... X>
concept VectorOperands = (Vectorial<X> || ...) && ((Vectorial<X> || Operand<X>)&&...);

template <class X, class... Rest>
constexpr auto first_vector_tag() {
  if constexpr (Vectorial<X>) {
    return std::type_identity<StoredOf<X>>{};
  } else {
    return first_vector_tag<Rest...>();
  }
}

template <class... X>
using FirstVector = typename decltype(first_vector_tag<X...>())::type;

template <class X, class Model>
concept SuitsExtents = Operand<X> || std::is_same_v<WithComponents<X, bool>, WithComponents<Model, bool>>;

/// What an operand is to the function that acts on components.
template <class X>
using AsComponent = std::conditional_t<Vectorial<X>, Val<ComponentOf<FirstVector<X, Vec<bool, 1>>>>, X>;

/// The host value of the Val that `function()` records.
template <class Function, class T = StoredOf<std::invoke_result_t<const Function&>>>
T on_host(const Function& function) {
  T result{};
  evaluate_on_host([&] { return function().handle(); }, leaves_of<T>(), Compound<T>, &result);
  return result;
}

/// A Vec or a Mat of the host as a Val, a Val of a number read once, and anything else as it is.
template <class X>
decltype(auto) traced(const X& x) {
  if constexpr (Symbolic<X> || (Vectorial<X> && !InKernel<X>)) {
    return Val<StoredOf<X>>(x);
  } else {
    return x;
  }
}

/// `function` of the operands, which it gets as `traced` gives them. If all are the host's, so is the result.
template <class Function, class... X>
auto on_host_or_device(const Function& function, const X&... x) {
  if constexpr ((InKernel<X> || ...)) {
    return function(traced(x)...);
  } else {
    return on_host([&] { return function(traced(x)...); });
  }
}

/// Component `k` of a Vec or a Mat, in row-major order. A number stands for all components.
template <class X>
constexpr auto& component_or_number(X& x, [[maybe_unused]] int k) {
  if constexpr (Operand<std::remove_const_t<X>>) {
    return x;
  } else if constexpr (InKernel<X>) {
    return component(x, k);
  } else if constexpr (constexpr int columns = VectorTraits<StoredOf<X>>::count / int{PartsOf<StoredOf<X>>::count};
                       Element<typename PartsOf<StoredOf<X>>::Part>) {
    return x[k];
  } else {
    return x[k / columns][k % columns];
  }
}

/// The Vec or Mat of `function` of each component of the operands.
template <class Function, class... X>
auto componentwise(const Function& function, const X&... operands) {
  using Model = FirstVector<X...>;
  static_assert((SuitsExtents<X, Model> && ...),
                "isokern: these Vecs or Mats have different extents; for a matrix product use ik::matmul");
  using Result = WithComponents<Model, ValueOf<std::invoke_result_t<const Function&, const AsComponent<X>&...>>>;
  const auto apply = [&](const auto&... x) {
    return vector_of<Result>([&](int k) { return function(component_or_number(x, k)...); });
  };
  return on_host_or_device(apply, operands...);
}

/// What elementwise.hpp calls for a function of Vecs or Mats.
template <class Function, class... X>
requires VectorOperands<X...>
auto lift(const char* /*operation*/, Location /*where*/, Function&& function, const X&... x) {
  return componentwise(function, x...);
}

/// `x`, hidden from the host's compiler, which then cannot fuse or reorder the operations around it.
template <class T>
constexpr T opaque(T x) {
  if (!std::is_constant_evaluated()) asm("" : "+m"(x));
  return x;
}

/// A host operand on which the host's own arithmetic in T can give a kernel's bits.
template <class X, class T>
concept Plain = !InKernel<X> && (std::is_floating_point_v<T> || std::is_integral_v<T>)&&(
                                    std::is_same_v<AsComponent<X>, Val<T>> || std::is_same_v<X, T> ||
                                    (std::is_same_v<T, double> && std::is_same_v<AsComponent<X>, Val<float>>) ||
                                    (std::is_floating_point_v<T> && (Integer<X> || std::is_same_v<X, double>)));

/// Whether a Plain operand is no `double` outside the range of the `float` that it meets. Those have rules of their
/// own.
template <class T, class X>
constexpr bool is_in_range(const X& x) {
  if constexpr (std::is_same_v<X, double> && std::is_same_v<T, float>) {
    return x == 0 || (x * x > 1e-74 && x * x < 1e76);
  } else {
    return true;
  }
}

/// An operator on each pair of components. `is_exact` if it has no rounding, no overflow and no undefined case.
template <bool is_exact, bool wraps, class Operator, class A, class B>
constexpr auto operate(const Operator& apply, const A& a, const B& b) {
  using Model = FirstVector<A, B>;
  using T = std::conditional_t<std::is_same_v<AsComponent<B>, Val<double>>, double, ComponentOf<Model>>;
  if constexpr (Plain<A, T> && Plain<B, T> && SuitsExtents<B, Model> && (is_exact || wraps || Real<T>)) {
    if (is_in_range<T>(a) && is_in_range<T>(b)) {
      using Wide = std::conditional_t<Integer<T> && !is_exact, uint64_t, T>;
      decltype(componentwise(apply, a, b)) result;
      const auto at = [](const auto& x, int k) { return opaque(static_cast<Wide>(component_or_number(x, k))); };
      for (int k = 0; k < VectorTraits<Model>::count; ++k)
        component_or_number(result, k) = opaque(static_cast<ComponentOf<decltype(result)>>(apply(at(a, k), at(b, k))));
      return result;
    }
  }
  return componentwise(apply, a, b);
}

/// The result of `==` or `!=`, as an Equality on the host.
template <class Mask>
constexpr auto equality(const Mask& mask, bool needs_all) {
  if constexpr (InKernel<Mask>) {
    return mask;
  } else {
    int count = 0;
    for (int k = 0; k < VectorTraits<Mask>::count; ++k) count += component_or_number(mask, k) ? 1 : 0;
    return Equality<Mask>{mask, needs_all ? count == VectorTraits<Mask>::count : count > 0};
  }
}

}  // namespace detail

/// @addtogroup api_values
/// @{

// clang-format off
#define ISOKERN_REFUSED_INFIX(symbol, Valid)                                                                        \
  template <class A, class B>                                                                                       \
  requires(detail::VectorOperands<A, B> && !detail::Valid<detail::AsComponent<A>, detail::AsComponent<B>>)          \
  void operator symbol(const A&, const B&) ISOKERN_REFUSE("these components need an ik::cast<T>");

#define ISOKERN_OPERATE(symbol, is_exact, wraps) \
  detail::operate<is_exact, wraps>([](const auto& u, const auto& v) { return u symbol v; }, a, b)

#define ISOKERN_INFIX(symbol, Valid, result)                                                                        \
  ISOKERN_REFUSED_INFIX(symbol, Valid)                                                                              \
  /** The Vec or Mat of `a symbol b` for each component. Either may be a number. */                                 \
  template <class A, class B>                                                                                       \
  requires detail::VectorOperands<A, B> && detail::Valid<detail::AsComponent<A>, detail::AsComponent<B>>            \
  constexpr auto operator symbol(const A& a, const B& b) { return result; }

#define ISOKERN_UPDATE(symbol, Valid, is_exact, wraps)                                                              \
  ISOKERN_INFIX(symbol, Valid, ISOKERN_OPERATE(symbol, is_exact, wraps))                                            \
  /** Assigns `target symbol x` to a Vec or a Mat. The components of `x` must convert without a cast. */            \
  template <detail::Vectorial A, class B> requires detail::VectorOperands<A, B>                                     \
  constexpr A& operator symbol##=(A& target, const B& x) {                                                          \
    static_assert(detail::Implicit<detail::AsComponent<B>, detail::ComponentOf<A>>,                                 \
                  "isokern: these components need an ik::cast<T>");                                                 \
    static_assert(detail::InKernel<A> || !detail::InKernel<B>,                                                      \
                  "isokern: a Vec that a kernel changes must be an ik::Val<ik::Vec<T, N>>");                        \
    return target = target symbol x;                                                                                \
  }

#define ISOKERN_PREFIX(symbol)                                                                                      \
  /** The Vec or Mat of `operator symbol` of each component. */                                                     \
  template <detail::Vectorial X>                                                                                    \
  auto operator symbol(const X& x) { return detail::componentwise([](const auto& v) { return symbol v; }, x); }

ISOKERN_UPDATE(+, Arithmetic, false, true) ISOKERN_UPDATE(-, Arithmetic, false, true)
ISOKERN_UPDATE(*, Arithmetic, false, true) ISOKERN_UPDATE(/, Arithmetic, false, false)
ISOKERN_UPDATE(%, Integral, false, false) ISOKERN_UPDATE(&, BitLogic, true, false)
ISOKERN_UPDATE(|, BitLogic, true, false) ISOKERN_UPDATE(^, BitLogic, true, false)
ISOKERN_UPDATE(<<, Shiftable, false, false) ISOKERN_UPDATE(>>, Shiftable, false, false)
ISOKERN_INFIX(<, Ordered, ISOKERN_OPERATE(<, true, false)) ISOKERN_INFIX(<=, Ordered, ISOKERN_OPERATE(<=, true, false))
ISOKERN_INFIX(>, Ordered, ISOKERN_OPERATE(>, true, false)) ISOKERN_INFIX(>=, Ordered, ISOKERN_OPERATE(>=, true, false))
ISOKERN_INFIX(==, Comparable, detail::equality(ISOKERN_OPERATE(==, true, false), true))
ISOKERN_INFIX(!=, Comparable, detail::equality(ISOKERN_OPERATE(!=, true, false), false))
ISOKERN_PREFIX(+) ISOKERN_PREFIX(-) ISOKERN_PREFIX(~)

#undef ISOKERN_REFUSED_INFIX
#undef ISOKERN_OPERATE
#undef ISOKERN_INFIX
#undef ISOKERN_UPDATE
#undef ISOKERN_PREFIX

static_assert(true, "clang-format takes the macros above for the start of a declaration, which this ends");
// clang-format on

/// The negation of each bool of a Vec or a Mat. That of an Equality is a plain bool.
template <detail::Vectorial X>
requires(!std::is_convertible_v<X, bool>) auto operator!(const X& x) {
  return detail::componentwise([](const auto& v) { return !v; }, x);
}

/// A Vec or a Mat with each component converted to `U`, as by the `cast` of a number.
template <Element U, detail::Vectorial X>
auto cast(const X& x) {
  return detail::componentwise([](const auto& v) { return cast<U>(v); }, x);
}

/// Each component of `x` where that of the Vec or Mat of bools `mask` holds, else that of `y`. Either may be a number.
template <detail::Vectorial Mask, class X, class Y>
requires detail::VectorOperands<Mask, X, Y>
auto select(const Mask& mask, const X& x, const Y& y) {
  return detail::componentwise([](const auto&... v) { return select(v...); }, mask, x, y);
}

/// Writes a Vec or a Mat of the host, as in `[1 2 3]`.
template <class Char, class Traits, detail::Vectorial X>
requires(!detail::InKernel<X>) std::basic_ostream<Char, Traits>
&operator<<(std::basic_ostream<Char, Traits>& out, const X& x) {
  for (size_t k = 0; k < detail::PartsOf<detail::StoredOf<X>>::count; ++k) {
    out << (k == 0 ? '[' : ' ');
    if constexpr (detail::Integer<std::remove_cvref_t<decltype(x[k])>>) {
      out << +x[k];
    } else {
      out << x[k];
    }
  }
  return out << ']';
}

/// @}

}  // namespace isokern

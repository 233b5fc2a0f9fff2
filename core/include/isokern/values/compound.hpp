// Structs, enums, Vecs and Mats as values of a kernel.
#pragma once

#include <isokern/detail/member.hpp>
#include <isokern/detail/places.hpp>
#include <isokern/val.hpp>

namespace isokern {
namespace detail {

template <class X>
concept IntegerOperand = Operand<X> && Integer<ValueOf<X>>;

template <IntegerOperand X>
Handle index_handle(const X& x) {
  return handle_as<int64_t>(x);
}

/// The index of a component, a row or a table's entry, and the line of the access.
struct PartSubscript : PartIndex {
  template <IntegerOperand X>
  PartSubscript(const X& x, Location at = Location::here()) : PartIndex{.is_symbolic = !Host<X>, .where = at} {
    if constexpr (Host<X>) {
      number = static_cast<int64_t>(x);
    } else {
      handle = index_handle(x);
    }
  }
};

// Overload resolution, rather than specialisation, so that the result of == counts as a Vec or a Mat.
template <class T, int N>
Vec<T, N> compound_type(const Vec<T, N>*);
template <class T, int Rows, int Columns>
Mat<T, Rows, Columns> compound_type(const Mat<T, Rows, Columns>*);
template <Compound T>
T compound_type(const Val<T>*);

template <class X>
constexpr auto stored_tag() {
  if constexpr (Operand<X>) {
    return std::type_identity<ValueOf<X>>{};
  } else if constexpr (requires(const X* x) { detail::compound_type(x); }) {
    return std::type_identity<decltype(detail::compound_type(static_cast<const X*>(nullptr)))>{};
  } else {
    return std::type_identity<X>{};
  }
}

/// The T of the `Val<T>` that holds a value of the host or of a kernel.
template <class X>
using StoredOf = typename decltype(stored_tag<std::remove_cv_t<X>>())::type;

/// A struct, an enum, a Vec or a Mat, of the host or of a kernel. A host's unscoped enum counts as an integer.
template <class X>
concept CompoundValue = !Operand<X> && Compound<StoredOf<X>>;
/// Anything that a Val can be made of.
template <class X>
concept Value = Operand<X> || CompoundValue<X>;
/// A Vec or a Mat, of the host or of a kernel.
template <class X>
concept Vectorial = !Operand<X> && VecOrMat<StoredOf<X>>;
/// A value that exists only in a kernel.
template <class X>
concept InKernel = std::is_base_of_v<Variable, X> || Forced<X>;

template <Vectorial X>
using ComponentOf = typename VectorTraits<StoredOf<X>>::Component;
/// The Vec or Mat of the same extents as X, with components of the type U.
template <Vectorial X, class U>
using WithComponents = typename VectorTraits<StoredOf<X>>::template With<U>;

/// Whether X is a Vec or a Mat that converts to T without loss.
template <class X, class T>
concept WidensToVector = Vectorial<X> && VecOrMat<T> && Widens<ComponentOf<X>, ComponentOf<T>> &&
    std::is_same_v<WithComponents<X, ComponentOf<T>>, T>;

/// Whether X converts to a `Val<T>` without a cast. The nested requirement makes it one atom: clang would otherwise run
/// out of memory when it orders two overloads by their constraints.
template <class X, class T>
concept ConvertsTo = requires {
  requires(Element<T> && Implicit<X, T>) ||
      (Compound<T> && (std::is_same_v<X, T> || std::is_same_v<StoredOf<X>, T> || WidensToVector<X, T>));
};

/// For a type that `[]` indexes: the type of each `Part`, and their `count`.
template <class T>
struct PartsOf {
  static constexpr size_t count = 0;
};
template <class T, size_t N>
struct PartsOf<std::array<T, N>> {
  using Part = AsValue<T>;
  static constexpr size_t count = N;
};
template <class T, int N>
struct PartsOf<Vec<T, N>> : PartsOf<std::array<T, static_cast<size_t>(N)>> {};
template <class T, int Rows, int Columns>
struct PartsOf<Mat<T, Rows, Columns>> : PartsOf<Vec<T, Rows>> {
  using Part = Vec<T, Columns>;
};

/// What part_at is told of a part of the type T.
template <class T>
inline constexpr Type part_type = Type::none;
template <Element T>
inline constexpr Type part_type<T> = type_of<T>;

/// A Val that stands for `handle` until the launch ends.
template <class T>
Val<T>& standing_for(const Handle& handle) {
  return *new (val_storage()) Val<T>(handle);
}

/// Component `k`, in row-major order, of a Vec or a Mat. It is the variable or the element itself, and no copy.
template <VecOrMat T, class Component = ComponentOf<T>>
Val<Component>& component(const Val<T>& x, int k) {
  return standing_for<Component>(part_at(x.handle(), static_cast<size_t>(k) * sizeof(Component), type_of<Component>));
}

/// The place of a new Vec or Mat whose component `k`, in row-major order, is `make(k)`.
template <VecOrMat T, class Make>
Handle vector_place(const Make& make) {
  int k = 0;
  return assemble(leaves_of<T>(), [&](Type /*type*/) {
    const Val<ComponentOf<T>> value = make(k++);
    return value.handle();
  });
}

/// A new Vec or Mat whose component `k`, in row-major order, is `make(k)`.
template <VecOrMat T, class Make>
Val<T> vector_of(const Make& make) {
  return Val<T>(vector_place<T>(make));
}

/// Whether the number X can stand for all components of T.
template <class X, class T>
concept FillsVector = VecOrMat<T> && Implicit<X, ComponentOf<T>>;

/// Whether a Vec or a Mat can be made of one X for each of its components.
template <class T, class... X>
concept AllComponents = VecOrMat<T> && sizeof...(X) > 1 && sizeof...(X) == VectorTraits<T>::count &&
                        (Implicit<X, ComponentOf<T>> && ...);
/// Whether a Mat can be made of one X for each of its rows.
template <class T, class... X>
concept AllRows = VecOrMat<T> && sizeof...(X) == PartsOf<T>::count &&
                  (WidensToVector<X, typename PartsOf<T>::Part> && ...);

/// Initialises the member of an aggregate that an X converts to, and lists the numbers of that Val.
template <class X>
struct MemberValue {
  const X& value;
  std::vector<Handle>& numbers;

  template <WholeMember M>
  requires ConvertsTo<X, M>
  operator M() && {
    list<M>();
    return M{};
  }
  template <std::same_as<StoredOf<X>> M>
  requires(!WholeMember<M>) operator M() && {
    list<M>();
    return M{};
  }

  template <class M>
  void list() const {
    const Val<M> own = value;
    for (const Leaf& leaf : leaves_of<M>())
      numbers.push_back(Element<M> ? own.handle() : part_at(own.handle(), leaf.offset, leaf.type));
  }
};

#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wmissing-braces"
#pragma GCC diagnostic ignored "-Wmissing-field-initializers"
#pragma GCC diagnostic ignored "-Wconversion"

/// Whether an aggregate can be made of one X for each of its members.
template <class T, class... X>
concept AllMembers = std::is_aggregate_v<T> && sizeof...(X) > 1 && (Value<X> && ...) && requires {
  T{std::declval<MemberValue<X>>()...};
}
&&!requires { T{std::declval<MemberValue<X>>()..., {}}; };

template <class T, class... X>
Handle members_place(const X&... members) {
  std::vector<Handle> numbers;
  static_cast<void>(T{MemberValue<X>{members, numbers}...});
  return assemble_members(leaves_of<T>(), numbers);
}

#pragma GCC diagnostic pop

template <class T>
Handle default_place(Location where) {
  if constexpr (std::is_default_constructible_v<T>) {
    static const T value{};
    return place_literal(leaves_of<T>(), &value, Binding::constant, where);
  } else {
    return place_literal(leaves_of<T>(), std::array<char, sizeof(T)>{}.data(), Binding::constant, where);
  }
}

}  // namespace detail

/// @addtogroup api_values
/// @{

/// A variable of a kernel that holds a struct, an enum, a Vec or a Mat. It is copied, assigned and scoped as a Val of a
/// number is. Its members and components are references, through which they can be assigned.
template <Storable T>
requires detail::Compound<T>
class Val<T> : public detail::Evaluated<T> {
  using Base = detail::Evaluated<T>;
  static constexpr auto part_count = static_cast<int64_t>(detail::PartsOf<T>::count);

 public:
  /// The type of the value on the device.
  using value_type = T;

  /// Makes a variable that holds `T{}`: zeros, or the defaults of a struct's members.
  Val(Location where = Location::here()) : Base(detail::default_place<T>(where)) {}
  /// Makes a new variable with the current value of `other`. If that is an array's element, this loads the members that
  /// come to be used.
  Val(const Val& other) : Base(detail::copy_place(detail::leaves_of<T>(), other.handle())) {}
  /// Makes a variable from a host value.
  Val(const T& value, Location where = Location::here())
      : Base(detail::place_literal(detail::leaves_of<T>(), &value, detail::Binding::automatic, where)) {}

  /// Makes a Vec or a Mat from one with narrower components.
  template <detail::WidensToVector<T> X>
  requires(!std::is_same_v<detail::StoredOf<X>, T>) Val(const X& x) : Base(widened<detail::StoredOf<X>>(x)) {}

  /// Makes a Vec or a Mat from all its components, in row-major order. Each is a Val or a host number.
  template <class... X>
  requires detail::AllComponents<T, X...> Val(const X&... components)
      : Base(joined(std::array{Val<detail::ComponentOf<T>>(components)...})) {}

  /// Makes a Mat from its rows.
  template <class... X>
  requires detail::AllRows<T, X...> Val(const X&... rows)
      : Base(joined(std::array<Val<typename detail::PartsOf<T>::Part>, sizeof...(X)>{rows...})) {}

  /// Makes a struct that has no constructors from all its members, in order. Each is a Val or a host value.
  template <class... X>
  requires detail::AllMembers<T, X...> Val(const X&... members) : Base(detail::members_place<T>(members...)) {}

  /// @private Wraps a place of the tape.
  template <std::same_as<detail::Handle> Handle>
  explicit Val(const Handle& handle) : Base(handle) {}
  /// Ends the variable. Doing so in a deeper branch or loop than its own makes the launch throw KernelError.
  ~Val() { detail::release(this->handle()); }

  /// Assigns all members of `other`. If this is an array's element, that is a store.
  // NOLINTNEXTLINE(bugprone-unhandled-self-assignment): recording x = x is harmless
  Val& operator=(const Val& other) & {
    detail::assign_place(detail::leaves_of<T>(), this->handle(), other.handle());
    return *this;
  }

  /// Assigns a number to each component of a Vec or a Mat.
  template <detail::Operand X>
  requires detail::FillsVector<X, T> Val& operator=(const X& number) & {
    const Val<detail::ComponentOf<T>> value = number;
    return *this = detail::vector_of<T>([&](int /*k*/) -> auto& { return value; });
  }

  // clang-format off
  template <detail::Vectorial X> requires(!detail::ConvertsTo<X, T>)
  Val& operator=(const X&) & ISOKERN_REFUSE("the extents differ, or the components need an ik::cast<T>");
  template <detail::Operand X> requires(!std::is_same_v<X, T> && !detail::FillsVector<X, T>)
  Val& operator=(const X&) & ISOKERN_REFUSE("this number needs an ik::cast<T>; for a struct, assign a field()");
  // clang-format on

  /// @private Refuses `if (v)`, with the remedy in the compiler's error.
  __attribute__((unavailable("a Val has no value on the host: use ik::if_, and for a Vec ik::all or ik::any"))) explicit
  operator bool() const;

  /// A member of a struct, as in `p.field(&Particle::mass)`. One that is a C array counts as a `std::array`.
  template <class M, class Owner>
  requires std::is_base_of_v<Owner, T> Val<detail::AsValue<M>>
  &field(M Owner::*member) { return member_val(member); }
  /// A member of a struct, read-only.
  template <class M, class Owner>
  requires std::is_base_of_v<Owner, T>
  [[nodiscard]] const Val<detail::AsValue<M>>& field(M Owner::*member) const { return member_val(member); }

  /// Component `k` of a Vec, row `k` of a Mat, or element `k` of a `std::array`. `k` is an integer, host or symbolic.
  /// One out of range is a KernelError, as it is for an Array.
  auto& operator[](const detail::PartSubscript& k) requires(part_count > 0) { return part(k); }
  /// A component, a row or an element, read-only.
  const auto& operator[](const detail::PartSubscript& k) const requires(part_count > 0) { return part(k); }

  /// The component of a Mat in `row` and `column`, which are as for `[]`.
  auto& operator()(const detail::PartSubscript& row, const detail::PartSubscript& column) requires(part_count > 0) {
    return part(row)[column];
  }
  /// A component of a Mat, read-only.
  const auto& operator()(const detail::PartSubscript& row, const detail::PartSubscript& column) const
      requires(part_count > 0) {
    return part(row)[column];
  }

 private:
  template <class Narrow>
  static detail::Handle widened(const Val<Narrow>& x) {
    return detail::vector_place<T>([&](int k) -> auto& { return detail::component(x, k); });
  }

  template <class Part, size_t N>
  static detail::Handle joined(const std::array<Val<Part>, N>& parts) {
    constexpr int each = detail::VectorTraits<T>::count / static_cast<int>(N);
    return detail::vector_place<T>([&](int k) -> auto& {
      const Val<Part>& part = parts[static_cast<size_t>(k / each)];
      if constexpr (Element<Part>) {
        return part;
      } else {
        return detail::component(part, k % each);
      }
    });
  }

  template <class M, class Owner>
  [[nodiscard]] auto& member_val(M Owner::*member) const {
    using Part = detail::AsValue<M>;
    static_assert(Storable<Part>, "isokern: a kernel can copy this member with its struct, but cannot use it");
    return detail::standing_for<Part>(
        detail::part_at(this->handle(), detail::offset_of<T>(member), detail::part_type<Part>));
  }

  [[nodiscard]] auto& part(const detail::PartSubscript& k) const {
    using Part = typename detail::PartsOf<T>::Part;
    return detail::standing_for<Part>(
        detail::choose_part(this->handle(), k, part_count, sizeof(Part), detail::part_type<Part>));
  }
};

/// @}

namespace detail {

/// The number that an enum stands for.
template <class X, class E = StoredOf<X>>
decltype(auto) underlying(const X& x) {
  if constexpr (!InKernel<X>) {
    return static_cast<std::underlying_type_t<X>>(x);
  } else {
    return standing_for<std::underlying_type_t<E>>(part_at(x.handle(), 0, type_of<std::underlying_type_t<E>>));
  }
}

template <class X>
concept EnumVal = InKernel<X> && std::is_enum_v<StoredOf<X>>;
/// A Val of an enum, and a value of the same enum, in either order.
template <class A, class B>
concept SameEnums = requires {
  requires(EnumVal<A> && ConvertsTo<B, StoredOf<A>>) || (EnumVal<B> && ConvertsTo<A, StoredOf<B>>);
};

template <class X, class Y>
constexpr auto selected_tag() {
  if constexpr (Operand<X> && Operand<Y>) {
    return common_tag<X, Y>();
  } else if constexpr (Operand<X>) {
    return selected_tag<Y, X>();
  } else if constexpr (ConvertsTo<Y, StoredOf<X>>) {
    return std::type_identity<StoredOf<X>>{};
  } else if constexpr (Vectorial<X> && Operand<Y>) {
    return std::conditional<Implicit<Y, ComponentOf<X>>, StoredOf<X>, void>{};
  } else {
    return std::conditional<ConvertsTo<X, StoredOf<Y>>, StoredOf<Y>, void>{};
  }
}

/// The type of a choice between an X and a Y; void if there is none. A number serves for each component of a Vec.
template <Value X, Value Y>
using Selected = typename decltype(selected_tag<X, Y>())::type;

/// `x` as one side of a choice that gives a T.
template <class T, class X>
Val<T> as_selected(const X& x) {
  if constexpr (VecOrMat<T> && Operand<X>) {
    const Val<ComponentOf<T>> value = x;
    return vector_of<T>([&](int /*k*/) -> auto& { return value; });
  } else {
    return x;
  }
}

template <class X, class Y, class T = Selected<X, Y>>
auto select_compound(const Selector& condition, const X& x, const Y& y, uint32_t last_argument, uint32_t operands_end) {
  static_assert(Compound<T>, "isokern: the two sides of ik::select need one type; use ik::cast<T>");
  return Val<T>(select_place(condition, leaves_of<T>(), as_selected<T>(x).handle(), as_selected<T>(y).handle(),
                             last_argument, operands_end));
}

/// The Val that an Evaluated parameter was made of.
template <class T>
const Val<T>& original(const Evaluated<T>& parameter) {
  return standing_for<T>(parameter.handle());
}

// clang-format off
#define ISOKERN_COMPARE_ENUMS(symbol)                                                              \
  template <class A, class B> requires SameEnums<A, B>                                             \
  Val<bool> operator symbol(const A& a, const B& b) { return underlying(a) symbol underlying(b); } \
  template <class A, class B> requires((EnumVal<A> || EnumVal<B>) && !SameEnums<A, B>)             \
  void operator symbol(const A&, const B&) ISOKERN_REFUSE("an enum compares only with its own type; use ik::cast<int>");

ISOKERN_COMPARE_ENUMS(==) ISOKERN_COMPARE_ENUMS(!=) ISOKERN_COMPARE_ENUMS(<) ISOKERN_COMPARE_ENUMS(<=)
ISOKERN_COMPARE_ENUMS(>) ISOKERN_COMPARE_ENUMS(>=)

#undef ISOKERN_COMPARE_ENUMS

}  // namespace detail
// clang-format on

/// @addtogroup api_values
/// @{

/// The number that an enum stands for, converted to `U`.
template <Element U, detail::EnumVal X>
Val<U> cast(const X& x) {
  return cast<U>(detail::underlying(x));
}

/// The value of the enum `E` that the integer `x` stands for.
template <class E, detail::IntegerOperand X>
requires std::is_enum_v<E> Val<E> cast(const X& x) {
  const auto number = cast<std::underlying_type_t<E>>(x);
  return Val<E>(detail::assemble(detail::leaves_of<E>(), [&](detail::Type /*type*/) { return number.handle(); }));
}

/// The struct, enum, Vec or Mat `x` where `condition` holds, else `y`, as select() chooses numbers. Beside a Vec or a
/// Mat, a number stands for each component.
template <class X, detail::Value Y>
requires(detail::Compound<X> || detail::CompoundValue<Y>) auto select(const detail::Selector& condition,
                                                                      detail::Evaluated<X> x, const Y& y,
                                                                      detail::LastArgument last = {}) {
  return detail::select_compound(condition, detail::original(x), y, last.position, detail::position_of(x));
}

/// The host value `x` where `condition` holds, else the Val `y`. One of them is a struct, an enum, a Vec or a Mat.
template <detail::Value X, class Y>
requires(!std::is_base_of_v<detail::Variable, X> && (detail::CompoundValue<X> || detail::Compound<Y>)) auto select(
    const detail::Selector& condition, const X& x, detail::Evaluated<Y> y, detail::LastArgument last = {}) {
  return detail::select_compound(condition, x, detail::original(y), last.position, detail::position_of(y));
}

/// The host value `x` where `condition` holds, else the host value `y`. One is a struct, an enum, a Vec or a Mat.
template <detail::Value X, detail::Value Y>
requires(!std::is_base_of_v<detail::Variable, X> && !std::is_base_of_v<detail::Variable, Y> &&
         (detail::CompoundValue<X> || detail::CompoundValue<Y>)) auto select(const detail::Selector& condition,
                                                                             const X& x, const Y& y,
                                                                             detail::LastArgument last = {}) {
  return detail::select_compound(condition, x, y, last.position, 0);
}

/// @}

}  // namespace isokern

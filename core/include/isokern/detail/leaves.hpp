// The numbers that a struct consists of, which are found with no help from its author.
#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cstddef>
#include <isokern/detail/export.hpp>
#include <isokern/detail/type.hpp>
#include <new>
#include <span>
#include <utility>
#include <vector>

namespace isokern {

template <Element T, int N>
struct Vec;
template <Element T, int Rows, int Columns>
class Mat;

namespace detail {

/// A struct, an enum, a Vec or a Mat.
template <class T>
concept Compound = Storable<T> && !Element<T>;

/// The largest struct that a kernel can hold as a value.
inline constexpr size_t max_value_bytes = 4096;

/// One number of a value, and the byte at which it starts.
struct Leaf {
  uint32_t offset;
  Type type;
};

/// The leaves of a type, by ascending offset. There is at least one, and none covers an aggregate's padding.
using LeafList = std::span<const Leaf>;

template <class T>
LeafList leaves_of();

/// For a Vec or a Mat: its `Component` type, their `count`, and the type `With` other components.
template <class T>
struct VectorTraits {};
template <class T, int N>
struct VectorTraits<Vec<T, N>> {
  using Component = T;
  static constexpr int count = N;
  template <class U>
  using With = Vec<U, N>;
};
template <class T, int Rows, int Columns>
struct VectorTraits<Mat<T, Rows, Columns>> {
  using Component = T;
  static constexpr int count = Rows * Columns;
  template <class U>
  using With = Mat<U, Rows, Columns>;
};

template <class T>
concept VecOrMat = requires {
  VectorTraits<T>::count;
};

/// Leaves of one type that fill `size` bytes.
ISOKERN_API std::vector<Leaf> uniform_leaves(Type type, size_t size);

/// Finds the members of an aggregate. It is initialised once for each member, with only that one marked.
class ISOKERN_API Survey {
 public:
  /// The leaves of the aggregate that `initialize` makes in the memory that it is given. Empty if a member is a
  /// bit-field, or is misaligned.
  static std::vector<Leaf> run(size_t size, size_t alignment, void (*initialize)(Survey&, void*));

  /// Notes the next member, and sets its `bytes`, which are zeros. A `scalar` is a number or an enum, and `is_integer`
  /// if all its bit patterns are valid.
  void visit(LeafList leaves, std::span<unsigned char> bytes, bool scalar, bool is_integer);

 private:
  size_t next_ = 0;
  size_t marked_ = SIZE_MAX;
  LeafList leaves_;                  // of the marked member
  std::vector<unsigned char> mark_;  // the bytes that must show in the aggregate
};

/// Whether a member is initialised as a whole. Brace elision leads into any other: a base, a nested struct or an array.
template <class M>
concept WholeMember = !std::is_aggregate_v<M> || std::is_union_v<M> || std::is_empty_v<M>;

/// Initialises any WholeMember. Its conversion is for rvalues, so that a member's constructor that takes anything, as
/// std::optional's does, is no better a match.
struct AnyMember {
  Survey& survey;

  template <WholeMember M>
  operator M() && {
    std::array<unsigned char, sizeof(M)> bytes{};
    if constexpr (!std::is_empty_v<M>) survey.visit(leaves_of<M>(), bytes, Element<M> || std::is_enum_v<M>, Integer<M>);
    return std::bit_cast<M>(bytes);
  }
};

#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wmissing-braces"
#pragma GCC diagnostic ignored "-Wmissing-field-initializers"
#pragma GCC diagnostic ignored "-Wconversion"

template <class T, class Numbers>
struct Initializers;
template <class T, size_t... K>
struct Initializers<T, std::index_sequence<K...>> {
  static constexpr bool fit = requires(Survey & survey) { T{(static_cast<void>(K), AnyMember{survey})...}; };
  static constexpr bool leave_members = requires(Survey & survey) {
    T{(static_cast<void>(K), AnyMember{survey})..., {}};
  };
  static void initialize(Survey& survey, void* memory) {
    ::new (memory) T{(static_cast<void>(K), AnyMember{survey})...};
  }
};

#pragma GCC diagnostic pop

/// The most initialisers, from `Low` to `High`, that the aggregate T takes.
template <class T, size_t Low, size_t High>
constexpr size_t count_members() {
  constexpr size_t middle = (Low + High + 1) / 2;
  if constexpr (Low == High) {
    return Low;
  } else if constexpr (Initializers<T, std::make_index_sequence<middle>>::fit) {
    return count_members<T, middle, High>();
  } else {
    return count_members<T, Low, middle - 1>();
  }
}

template <class T>
std::vector<Leaf> find_leaves() {
  static_assert(sizeof(T) <= max_value_bytes,
                "isokern: a kernel holds structs of up to 4096 bytes; index a.field(&Struct::member) instead");
  if constexpr (Element<T>) {
    return {{0, type_of<T>}};
  } else if constexpr (std::is_enum_v<T>) {
    return {{0, type_of<std::underlying_type_t<T>>}};
  } else if constexpr (VecOrMat<T>) {
    return uniform_leaves(type_of<typename VectorTraits<T>::Component>, sizeof(T));
  } else {
    if constexpr (std::is_aggregate_v<T> && !std::is_union_v<T> && sizeof(T) <= max_value_bytes) {
      using All = Initializers<T, std::make_index_sequence<count_members<T, 0, std::min<size_t>(sizeof(T), 1024)>()>>;
      if constexpr (All::fit && !All::leave_members) {
        if (std::vector<Leaf> leaves = Survey::run(sizeof(T), alignof(T), All::initialize); !leaves.empty())
          return leaves;
      }
    }
    // The members of any other type cannot be listed, so its leaves are plain words.
    return uniform_leaves(integer_type(false, std::min<int>(alignof(T), 4)), sizeof(T));
  }
}

template <class T>
LeafList leaves_of() {
  static const auto& leaves = *new std::vector<Leaf>(find_leaves<T>());  // static destructors may launch kernels
  return leaves;
}

}  // namespace detail
}  // namespace isokern

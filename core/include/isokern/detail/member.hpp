// What field() needs to know about a member of a struct.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <type_traits>
#include <vector>

namespace isokern::detail {

struct MemberLayout {
  int64_t offset;
  int item_size;
  int alignment;
  std::vector<int64_t> extents;  // of a member that is an array
};

template <class M>
struct Member {
  using Item = std::remove_cv_t<M>;
  static void add_extents(std::vector<int64_t>& /*extents*/) {}
};

template <class M, size_t N>
struct Member<std::array<M, N>> {
  using Item = typename Member<M>::Item;
  static void add_extents(std::vector<int64_t>& extents) {
    extents.push_back(N);
    Member<M>::add_extents(extents);
  }
};

template <class M, size_t N>
struct Member<M[N]> : Member<std::array<M, N>> {};

template <class M>
struct ValueForm {
  using type = M;
};
template <class M, size_t N>
struct ValueForm<M[N]> {
  using type = std::array<typename ValueForm<M>::type, N>;
};

/// The type of a member as a value: a C array becomes a std::array.
template <class M>
using AsValue = typename ValueForm<std::remove_cv_t<M>>::type;

template <class Struct, class M, class Owner>
size_t offset_of(M Owner::*member) {
  // An object that is never read, and needs no constructor.
  static union Blank {
    Blank() {}  // NOLINT(modernize-use-equals-default): could be deleted
    Struct value;
  } blank;
  // By pointers, since no reference may be bound to a packed member.
  const auto address = [](const void* object) { return reinterpret_cast<uintptr_t>(object); };
  return address(&(blank.value.*member)) - address(&blank.value);
}

template <class Struct, class M, class Owner>
MemberLayout layout_of(M Owner::*member) {
  using Item = typename Member<M>::Item;
  MemberLayout layout{static_cast<int64_t>(offset_of<Struct>(member)), sizeof(Item), alignof(Item), {}};
  Member<M>::add_extents(layout.extents);
  return layout;
}

}  // namespace isokern::detail

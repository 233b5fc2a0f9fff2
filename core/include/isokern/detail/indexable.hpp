// Element access, shared by every kind of array.
#pragma once

#include <array>
#include <isokern/index.hpp>
#include <isokern/values/compound.hpp>
#include <new>
#include <vector>

namespace isokern::detail {

/// One index, host or symbolic, and the line of the access.
struct Subscript {
  template <IntegerOperand X>
  Subscript(const X& x, Location at = Location::here()) : where(at) {
    visit("element access", at);
    handle = index_handle(x);
  }

  Handle handle;
  Location where;
};

/// Throws ShapeError if `rank` is more than an array can have.
ISOKERN_API void check_rank(const char* operation, int64_t rank, Location where);

/// All coordinates of an element at once, and the line of the access.
class CoordinateList {
 public:
  CoordinateList(const Coords& coords, Location at = Location::here()) : where_(at) { gather(coords); }

  template <IntegerOperand X>
  CoordinateList(const std::vector<X>& coords, Location at = Location::here()) : where_(at) {
    gather(coords);
  }

  template <IntegerOperand X, size_t N>
  CoordinateList(const std::array<X, N>& coords, Location at = Location::here()) : where_(at) {
    gather(coords);
  }

  [[nodiscard]] Subscripts subscripts() const { return {{handles_.data(), count_}, false, where_}; }

 private:
  template <class List>
  void gather(const List& coords) {
    visit("element access", where_);
    check_rank("element access", coords.end() - coords.begin(), where_);
    for (const auto& x : coords) handles_[count_++] = index_handle(x);
  }

  std::array<Handle, max_rank> handles_;
  size_t count_ = 0;
  Location where_;
};

/// Gives Self `[]` and `()`. They fix the index and touch no memory: each use of the result as a value loads, each
/// assignment to it stores, and a copy of it is a plain variable. The reference is valid until the launch returns.
template <class T, class Self>
class Indexable {
 public:
  /// In a kernel, element `k` in row-major order, whatever the rank and strides. It touches no memory: each use of the
  /// result as a value loads, each assignment to it stores, and a copy of it is a plain variable. The reference is
  /// valid until the launch returns.
  ///
  /// `k` is an integer, host or symbolic, and does not count from the end. An index out of range is a KernelError, as
  /// is a call outside a kernel.
  Val<T>& operator[](const Subscript& k) const { return place({{&k.handle, 1}, true, k.where}); }

  /// In a kernel, the element at these coordinates, one integer for each axis. Loads and stores are as for `a[k]`.
  template <IntegerOperand... Rest>
  Val<T>& operator()(const Subscript& first, const Rest&... rest) const {
    const std::array handles{first.handle, index_handle(rest)...};
    return place({handles, false, first.where});
  }
  /// In a kernel, the element at `coords`: a Coords, a `std::vector` or a `std::array`.
  Val<T>& operator()(const CoordinateList& coords) const { return place(coords.subscripts()); }
  /// In a kernel, the only element of an array of rank 0.
  Val<T>& operator()(Location where = Location::here()) const { return place({{}, false, where}); }

 private:
  Val<T>& place(const Subscripts& at) const {
    const ElementSlot slot = static_cast<const Self*>(this)->element(at);
    return *new (slot.storage) Val<T>(slot.handle);
  }
};

}  // namespace isokern::detail

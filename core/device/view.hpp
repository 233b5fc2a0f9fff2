// What an Array points to. A View never changes once it is made.
#pragma once

#include <isokern/detail/view.hpp>
#include <memory>
#include <mutex>
#include <vector>

namespace isokern::detail {

class DeviceState;
class GradientTape;
struct History;

enum class Residence : uint8_t {
  device,
  /// The application's pinned or managed memory, which a GPU reaches over a bus. The host can write it with plain
  /// stores, which no queue orders.
  host,
};

/// Strided memory, before anything is derived from it.
struct Geometry {
  DeviceState* device = nullptr;
  /// The backend's handle to the memory, which it keeps alive. Null for an empty array.
  std::shared_ptr<void> memory = {};
  std::shared_ptr<History> history = {};  // null if `memory` is null
  bool is_wrapped = false;
  /// Kernels pass words to each other through it, and leave it all zeros. No failure is passed on through it.
  bool is_scratch = false;
  Residence residence = Residence::device;
  Location origin = Location::here();  // where it was allocated or wrapped
  int64_t offset = 0;                  // bytes from the handle to the first element
  int item_size = 0;
  /// The bytes that a stride of 1 means. It is item_size, or in some fields of structs a divisor of that.
  int unit = item_size;
  Shape shape = {};
  std::vector<int64_t> strides = {};  // in units
  const char* read_only = nullptr;    // null for a writable array; else the reason why it is read-only
  // Set if the array depends on an argument of `grad`: see core/trace/gradient_tape.hpp.
  std::shared_ptr<GradientTape> gradient_tape = {};
  size_t entry = 0;
  /// Not 0 if ik::record has handed the memory out again. It tells the second call's array from the first call's.
  uint64_t reissue = 0;
};

struct Dimension {
  int64_t extent;
  int64_t stride;
};

/// The views that leaf_view has made of an array of structs, by their offsets. A copy starts with none.
struct LeafViews {
  LeafViews() = default;
  LeafViews(const LeafViews& /*other*/) {}
  LeafViews& operator=(const LeafViews& other) {
    if (this != &other) known.clear();
    return *this;
  }
  ~LeafViews() = default;

  std::mutex mutex;
  std::vector<std::pair<uint32_t, std::shared_ptr<const View>>> known;
};

struct View : Geometry {
  explicit View(Geometry geometry);

  [[nodiscard]] bool contiguous() const { return unit == item_size && flat.size() == 1 && flat[0].stride == 1; }
  [[nodiscard]] size_t bytes() const { return static_cast<size_t>(shape.size()) * static_cast<size_t>(item_size); }

  /// The fewest dimensions, at least one, that give the same elements in the same order.
  std::vector<Dimension> flat;
  /// The elements lie in the bytes [low, high) from the handle.
  int64_t low = 0;
  int64_t high = 0;
  uint64_t hash = 0;
  uint64_t serial;  // no other View of this process ever has it
  mutable LeafViews leaves;
};

/// An array that a launch or a copy touches. Only those of a launch have a type.
struct ArrayUse {
  std::shared_ptr<const View> view;
  Type type = Type::none;
  bool written = false;
};

inline ViewPtr make_view(Geometry geometry) { return std::make_shared<const View>(std::move(geometry)); }

/// Where a view's handle points. Two views can overlap only in the same `buffer`.
struct HandlePosition {
  uintptr_t buffer;  // 0 on a device with addresses, all of whose memory is one buffer
  int64_t base;      // the handle's position in that, in bytes
};

inline HandlePosition locate_handle(const View& view, bool has_addresses) {
  const auto handle = reinterpret_cast<uintptr_t>(view.memory.get());
  return has_addresses ? HandlePosition{0, static_cast<int64_t>(handle)} : HandlePosition{handle, 0};
}

/// The number of elements, with those that a broadcast repeats counted once.
int64_t count_distinct(const View& view);

/// Whether the views are interchangeable in a kernel.
bool same_elements(const View& a, const View& b);

/// Whether the views may have a byte in common. It is conservative: false only if they surely have none.
bool may_overlap(const View& a, const View& b);

std::vector<int64_t> row_major_strides(const Shape& shape);

/// The bytes that `shape` needs. Throws ShapeError if they are too many to count.
int64_t checked_bytes(const char* operation, const Shape& shape, int item_size, Location where);

}  // namespace isokern::detail

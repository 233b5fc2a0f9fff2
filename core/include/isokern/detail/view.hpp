// The untyped implementation of Array. A View is a shape and strides over an allocation.
#pragma once

#include <isokern/detail/export.hpp>
#include <isokern/detail/leaves.hpp>
#include <isokern/detail/member.hpp>
#include <isokern/detail/trace.hpp>
#include <isokern/device.hpp>
#include <isokern/queue.hpp>
#include <isokern/shape.hpp>
#include <memory>
#include <vector>

namespace isokern::detail {

using ViewPtr = std::shared_ptr<const View>;

[[noreturn]] ISOKERN_API void fail_unbound(Location where);

ISOKERN_API const Shape& shape_of(const View& view);
ISOKERN_API const std::vector<int64_t>& strides_of(const View& view, Location where);
ISOKERN_API Device device_of(const View& view);
ISOKERN_API Location origin_of(const View& view);
ISOKERN_API bool is_writable(const View& view);
/// The same elements, through which no gradient flows.
ISOKERN_API ViewPtr untracked(const ViewPtr& view);
/// The address of the first element, for the library's own use.
ISOKERN_API void* address_of(const View& view, Location where);
/// As address_of, for the application, which may from then on write the memory with no notice.
ISOKERN_API void* data_of(const View& view, Location where);

struct ForeignMemory {
  void* pointer;
  bool writable;
  size_t alignment;
  std::vector<int64_t> strides;  // empty for row-major
  std::shared_ptr<const void> owner;
  // The rest are for the arguments of a ForeignCall.
  /// `owner` is dropped with no wait for the device.
  bool is_ordered = false;
  /// The memory overlaps no other array, and nothing else writes it until data_of is called.
  bool is_lent = false;
  /// Its library vouches that all of it is the device's own memory, so the driver is not asked.
  bool is_on_device = false;
};

ISOKERN_API ViewPtr allocate(const Shape& shape, int item_size, const Device& device, Location where);
ISOKERN_API std::shared_ptr<void> allocate_pinned(const Shape& shape, int item_size, const Device& device,
                                                  Location where);
ISOKERN_API ViewPtr wrap(ForeignMemory memory, const Shape& shape, int item_size, const Device& device, Location where);

ISOKERN_API ViewPtr reshape(const ViewPtr& view, const Shape& shape, Location where);
ISOKERN_API ViewPtr permute(const View& view, const std::vector<int64_t>& axes, Location where);
ISOKERN_API ViewPtr transpose(const View& view);
ISOKERN_API ViewPtr flip(const View& view, int64_t axis, Location where);
ISOKERN_API ViewPtr broadcast_to(const View& view, const Shape& shape, Location where);
ISOKERN_API ViewPtr slice(const View& view, int64_t axis, int64_t start, int64_t stop, int64_t step, Location where);
ISOKERN_API ViewPtr at(const View& view, int64_t axis, int64_t index, Location where);
ISOKERN_API ViewPtr field(const View& view, const MemberLayout& member, bool for_kernels, Location where);
/// The field that is one leaf of each struct. The view remembers it, so that a kernel's trace allocates nothing.
ISOKERN_API ViewPtr leaf_view(const View& view, const Leaf& leaf, Location where);

/// A new array of `shape`, holding `count` elements from the host.
ISOKERN_API ViewPtr upload(const void* source, size_t count, const Shape& shape, int item_size, const Device& device,
                           Location where);
/// The number of elements, once it is known that a download can go ahead.
ISOKERN_API size_t download_size(const View& view, Location where);
/// Writes the elements to `target` in row-major order.
ISOKERN_API void download(const ViewPtr& view, void* target, Location where);
ISOKERN_API void download_item(const ViewPtr& view, void* target, Location where);
ISOKERN_API ViewPtr transfer(const ViewPtr& view, const Device& device, Location where);
ISOKERN_API Event copy_from_host(const ViewPtr& view, const void* source, size_t count, Location where);
ISOKERN_API Event copy_to_host(const ViewPtr& view, void* target, size_t count, Location where);
/// The event after the calling thread's work so far. A wait for it throws the failure, if any, of what wrote the view,
/// whose memory the caller then reads directly.
ISOKERN_API Event hand_out(const View& view, Location where);
ISOKERN_API Event copy_from_array(const ViewPtr& view, const ViewPtr& source, Location where);

ISOKERN_API ViewPtr duplicate(const ViewPtr& view, Location where);
ISOKERN_API void fill(const ViewPtr& view, const void* value, Location where);
ISOKERN_API ViewPtr arange(Type type, Number start, Number stop, const Device& device, Location where);

}  // namespace isokern::detail

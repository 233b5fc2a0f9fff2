// Sharing memory with NumPy, PyTorch and others through DLPack. Nothing here copies an element.
#pragma once

#include <isokern/array.hpp>

// <dlpack/dlpack.h> defines these, and may be included before, after, or not at all.
struct DLManagedTensor;
struct DLManagedTensorVersioned;

namespace isokern {
namespace detail {

template <class M>
concept ManagedTensor = std::is_same_v<M, DLManagedTensor> || std::is_same_v<M, DLManagedTensorVersioned>;

ISOKERN_API DLManagedTensor* export_tensor(const ViewPtr& view, Type type, Location where);
ISOKERN_API DLManagedTensorVersioned* export_versioned_tensor(const ViewPtr& view, Type type, Location where);
/// Takes a tensor over. If `device` is null, the tensor's own device decides.
ISOKERN_API ViewPtr import_tensor(DLManagedTensor* tensor, Type type, const Device* device, Location where);
ISOKERN_API ViewPtr import_tensor(DLManagedTensorVersioned* tensor, Type type, const Device* device, Location where);

}  // namespace detail

/// @addtogroup api_exchange
/// @{

/// Exports `array` as a DLPack tensor, with no copy. The memory stays alive until the consumer calls the tensor's
/// deleter. Waits for the device, so any stream may use it at once. Throws DeviceError on OpenCL, and Error for a
/// read-only array, which this struct cannot mark.
template <Element T>
[[nodiscard]] DLManagedTensor* to_dlpack(const Array<T>& array, Location where = Location::here()) {
  return detail::export_tensor(detail::Access::view(array, where), detail::type_of<T>, where);
}

/// Exports `array` as a tensor of DLPack 1, which can mark it read-only, with no copy. The memory stays alive until the
/// consumer calls the tensor's deleter. Waits for the device. Throws DeviceError on OpenCL.
template <Element T>
[[nodiscard]] DLManagedTensorVersioned* to_dlpack_versioned(const Array<T>& array, Location where = Location::here()) {
  return detail::export_versioned_tensor(detail::Access::view(array, where), detail::type_of<T>, where);
}

/// Imports a `DLManagedTensor` or `DLManagedTensorVersioned`, with no copy. It takes the tensor over, and calls its
/// deleter once, when the last view is gone and its kernels have run. It does not wait: the producer's writes must be
/// done, or ordered before the current queue.
///
/// Throws Error for a null tensor or one of another type or version, DeviceError for an unsupported device or null or
/// misaligned data, and ShapeError for an impossible shape. After an error the tensor is still the caller's.
template <Element T, detail::ManagedTensor M>
Array<T> from_dlpack(M* tensor, Location where = Location::here()) {
  return Array<T>(detail::import_tensor(tensor, detail::type_of<T>, nullptr, where));
}

/// Imports a DLPack tensor on a chosen device that reaches its memory: `reference` for host memory, say, or a GPU for
/// pinned memory. Ownership, ordering and errors are those of `from_dlpack(tensor)`.
template <Element T, detail::ManagedTensor M>
Array<T> from_dlpack(M* tensor, const Device& device, Location where = Location::here()) {
  return Array<T>(detail::import_tensor(tensor, detail::type_of<T>, &device, where));
}

/// @}

}  // namespace isokern

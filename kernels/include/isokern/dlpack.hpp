// Sharing memory with NumPy, PyTorch and others through DLPack. Nothing here copies an element.
#pragma once

#include <isokern/array.hpp>
#include <memory>
#include <vector>

// <dlpack/dlpack.h> defines these, and may be included before, after, or not at all.
struct DLManagedTensor;
struct DLManagedTensorVersioned;

namespace isokern {
namespace detail {

/// An array of any type, and a share in its memory.
struct Loan {
  template <Element T>
  Loan(const Array<T>& array, Location where)
      : type(type_of<T>),
        device(array.device(where)),
        shape(array.shape(where)),
        strides(array.strides(where)),
        writable(array.writable(where)),
        owner(Access::view(array, where)),
        data(device.info().backend == "opencl" ? nullptr : array.data(where)) {}

  Type type;
  Device device;
  Shape shape;
  std::vector<int64_t> strides;
  bool writable;
  ViewPtr owner;
  void* data;  // null on OpenCL, which has no addresses
};

template <class M>
concept ManagedTensor = std::is_same_v<M, DLManagedTensor> || std::is_same_v<M, DLManagedTensorVersioned>;

ISOKERN_API DLManagedTensor* export_tensor(Loan loan, Location where);
ISOKERN_API DLManagedTensorVersioned* export_versioned_tensor(Loan loan, Location where);
/// `device` may be null.
ISOKERN_API ViewPtr import_tensor(DLManagedTensor* tensor, Type type, const Device* device, Location where);
ISOKERN_API ViewPtr import_tensor(DLManagedTensorVersioned* tensor, Type type, const Device* device, Location where);

}  // namespace detail

/// A tensor that keeps the array's memory alive until its deleter is called. Waits for the device, so any stream may
/// use it at once. Throws for OpenCL, and for a read-only array, which this struct cannot mark.
template <Element T>
[[nodiscard]] DLManagedTensor* to_dlpack(const Array<T>& array, Location where = Location::here()) {
  return detail::export_tensor({array, where}, where);
}

/// Likewise, as the struct of DLPack 1, which has a flag for a read-only array.
template <Element T>
[[nodiscard]] DLManagedTensorVersioned* to_dlpack_versioned(const Array<T>& array, Location where = Location::here()) {
  return detail::export_versioned_tensor({array, where}, where);
}

/// Takes the tensor over, and calls its deleter once, when the last view is gone and its kernels have run. After an
/// error it is still the caller's. The producer's writes must be done, or ordered before the current queue.
template <Element T, detail::ManagedTensor M>
Array<T> from_dlpack(M* tensor, Location where = Location::here()) {
  return Array<T>(detail::import_tensor(tensor, detail::type_of<T>, nullptr, where));
}

/// Likewise, on a chosen device among those that reach the memory: `reference` for host memory, a GPU for pinned.
template <Element T, detail::ManagedTensor M>
Array<T> from_dlpack(M* tensor, const Device& device, Location where = Location::here()) {
  return Array<T>(detail::import_tensor(tensor, detail::type_of<T>, &device, where));
}

}  // namespace isokern

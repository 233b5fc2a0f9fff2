// The parts of DLPack's import and export that a ForeignCall uses too.
#pragma once

#include <dlpack/dlpack.h>

#include <isokern/dlpack.hpp>
#include <optional>
#include <string>

namespace isokern::detail {

/// Returns the id of the device that memory at `location` belongs to. Throws DeviceError if isokern has no such kind.
std::string home_of(DLDevice location, Location where);
/// Returns where a device's arrays are, in DLPack's terms. Throws DeviceError for a device that has no addresses.
DLDevice location_of(const Device& device, Location where);

bool is_same_type(DLDataType given, Type type);
/// Returns the C++ name of a type that isokern has, and DLPack's numbers for any other.
std::string describe_data_type(DLDataType type);

/// The elements of a tensor, as `wrap` takes them. `memory` has no owner yet.
struct TensorMemory {
  ForeignMemory memory;
  Shape shape;
};

/// Throws Error for a tensor of another type, ShapeError for an impossible shape, and DeviceError for a bad pointer.
TensorMemory memory_of(const DLTensor& tensor, bool writable, Type type, Location where);
/// Throws Error unless the tensor is of this major version of DLPack.
void require_version(const DLManagedTensorVersioned& tensor, Location where);

/// Exports a view, without waiting for its device. The tensor has a share in `keeper` until it is deleted.
template <class Managed>
Managed* export_view(const ViewPtr& view, Type type, std::shared_ptr<const void> keeper, Location where);

/// Calls the deleter of a tensor, which may be null.
template <class Managed>
void drop_tensor(Managed* tensor) {
  if (tensor != nullptr && tensor->deleter != nullptr) tensor->deleter(tensor);
}

}  // namespace isokern::detail

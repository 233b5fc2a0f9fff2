// Lends arrays to other libraries as DLPack tensors, and takes over their tensors as arrays, with no copy.
#include "kernels/io/dlpack.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <charconv>

#include "core/ir/types.hpp"
#include "core/support/fail.hpp"

namespace isokern::detail {
namespace {

DLDataTypeCode code_of(Type type) {
  if (type == Type::boolean) return kDLBool;
  if (type == Type::bf16) return kDLBfloat;
  if (ir::is_integer(type)) return ir::is_signed(type) ? kDLInt : kDLUInt;
  return ir::is_complex(type) ? kDLComplex : kDLFloat;
}

/// Returns where a device's arrays are, in DLPack's terms, or nothing for a device that has no addresses.
std::optional<DLDevice> dlpack_device_of(const Device& device) {
  const std::string_view backend = device.info().backend;
  if (backend == "cpu" || backend == "reference") return DLDevice{kDLCPU, 0};
  if (backend != "cuda" && backend != "hip") return std::nullopt;
  const std::string& id = device.id();
  int ordinal = 0;
  std::from_chars(&id[backend.size() + 1], id.data() + id.size(), ordinal);
  return DLDevice{backend == "cuda" ? kDLCUDA : kDLROCM, ordinal};
}

/// Whether kernels on `device` can access memory at `location`.
bool reaches(const Device& device, DLDevice location) {
  const std::optional<DLDevice> own = dlpack_device_of(device);
  if (!own) return false;
  const DLDeviceType kind = own->device_type;
  switch (location.device_type) {
    case kDLCPU: return kind == kDLCPU;
    case kDLCUDAHost: return kind == kDLCPU || kind == kDLCUDA;
    case kDLROCMHost: return kind == kDLCPU || kind == kDLROCM;
    case kDLCUDAManaged: return kind == kDLCUDA;
    default: return kind == location.device_type && own->device_id == location.device_id;
  }
}

DLDataType data_type_of(Type type) {
  return {static_cast<uint8_t>(code_of(type)), static_cast<uint8_t>(ir::bits(type)), 1};
}

/// Returns the device for memory at `location`: `chosen` if that is not null, else the default device if it reaches the
/// memory, else the device that the memory belongs to. Throws DeviceError if there is none.
Device device_for(DLDevice location, const Device* chosen, Location where) {
  const std::string home = home_of(location, where);
  const Device preferred = chosen != nullptr ? *chosen : device(where);
  if (reaches(preferred, location)) return preferred;
  if (chosen != nullptr) {
    fail<DeviceError>(where,
                      "from_dlpack: expected memory that {} reaches, got memory of {}; name no device, and copy the "
                      "array with to()",
                      chosen->id(), home);
  }
  try {
    return device(home, where);
  } catch (const DeviceError&) {
    fail<DeviceError>(where,
                      "from_dlpack: the tensor is on {}, which is not among the devices here; `isokern devices` "
                      "lists them, and says why a backend has none",
                      home);
  }
}

/// An exported tensor, with all that it points to.
template <class Managed>
struct Exported {
  ViewPtr view;
  std::shared_ptr<const void> keeper;  // it is dropped before the view
  Managed managed{};
};

template <class Managed>
Managed* export_when_done(const ViewPtr& view, Type type, Location where) {
  location_of(device_of(*view), where);
  device_of(*view).synchronize(where);
  hand_out(*view, where).wait(where);
  return export_view<Managed>(view, type, nullptr, where);
}

/// Owns an imported tensor, once `tensor` is set, and calls its deleter.
template <class Managed>
struct Owner {
  Owner() = default;
  Owner(const Owner&) = delete;
  Owner& operator=(const Owner&) = delete;
  ~Owner() { drop_tensor(tensor); }

  Managed* tensor = nullptr;
};

void require_tensor(const void* tensor, Location where) {
  if (tensor == nullptr) fail<Error>(where, "from_dlpack: expected a tensor, got null; see why the producer gave none");
}

void require_type(DLDataType given, Type type, Location where) {
  if (given.lanes != 1) {
    fail<Error>(where, "from_dlpack: expected elements of 1 lane, got {} lanes; have the producer make them an axis",
                given.lanes);
  }
  if (!is_same_type(given, type)) {
    fail<Error>(where,
                "from_dlpack: expected elements of {}, got {}; ask for the tensor's own type, or have the producer "
                "convert it",
                ir::cpp_name(type), describe_data_type(given));
  }
}

Shape shape_of_tensor(const DLTensor& tensor, Location where) {
  if (tensor.ndim < 0 || tensor.ndim > max_rank)
    fail<ShapeError>(where, "from_dlpack: expected a rank from 0 to {}, got {}", max_rank, tensor.ndim);
  if (tensor.ndim > 0 && tensor.shape == nullptr)
    fail<ShapeError>(where, "from_dlpack: expected {} extents, got a null shape", tensor.ndim);
  const std::span<const int64_t> extents(tensor.shape, static_cast<size_t>(tensor.ndim));
  try {
    return {extents, where};
  } catch (const ShapeError&) {
    fail<ShapeError>(where, "from_dlpack: expected extents from 0 up, with a product below 2^63, got ({})",
                     fmt::join(extents, ", "));
  }
}

void* first_element(const DLTensor& tensor, size_t alignment, Location where) {
  if (tensor.data == nullptr) fail<DeviceError>(where, "from_dlpack: the tensor has elements, but its data is null");
  void* const first = static_cast<char*>(tensor.data) + tensor.byte_offset;
  if (reinterpret_cast<uintptr_t>(first) % alignment != 0) {
    fail<DeviceError>(where, "from_dlpack: expected elements aligned to {} bytes, got them at {}; pass a copy",
                      alignment, first);
  }
  return first;
}

template <class Managed>
ViewPtr take_over(Managed* managed, bool writable, Type type, const Device* chosen, Location where) {
  auto [memory, shape] = memory_of(managed->dl_tensor, writable, type, where);
  const Device device = device_for(managed->dl_tensor.device, chosen, where);
  const auto owner = std::make_shared<Owner<Managed>>();
  memory.owner = owner;
  ViewPtr view = wrap(std::move(memory), shape, ir::bytes(type), device, where);
  owner->tensor = managed;  // set last, so that an error leaves it with the caller
  return view;
}

}  // namespace

std::string home_of(DLDevice location, Location where) {
  switch (location.device_type) {
    case kDLCPU:
    case kDLCUDAHost:
    case kDLROCMHost: return "cpu";
    case kDLCUDA:
    case kDLCUDAManaged: return fmt::format("cuda:{}", location.device_id);
    case kDLROCM: return fmt::format("hip:{}", location.device_id);
    default: break;
  }
  fail<DeviceError>(where,
                    "from_dlpack: expected host, CUDA or ROCm memory, got DLPack device type {}; have the producer "
                    "move the tensor to one of these",
                    static_cast<int32_t>(location.device_type));
}

DLDevice location_of(const Device& device, Location where) {
  if (const std::optional<DLDevice> location = dlpack_device_of(device)) return *location;
  fail<DeviceError>(where,
                    "to_dlpack: expected an array on cpu, reference, cuda or hip, got one on {}; copy it to one of "
                    "these with to()",
                    device.id());
}

bool is_same_type(DLDataType given, Type type) {
  const DLDataType own = data_type_of(type);
  return given.code == own.code && given.bits == own.bits && given.lanes == own.lanes;
}

std::string describe_data_type(DLDataType type) {
  for (const Type candidate : ir::element_types) {
    if (is_same_type(type, candidate)) return std::string(ir::cpp_name(candidate));
  }
  return fmt::format("DLPack type code {} with {} bits", static_cast<int>(type.code), type.bits);
}

TensorMemory memory_of(const DLTensor& tensor, bool writable, Type type, Location where) {
  require_type(tensor.dtype, type, where);
  TensorMemory found{{nullptr, writable, static_cast<size_t>(ir::bytes(ir::part_of(type))), {}, nullptr},
                     shape_of_tensor(tensor, where)};
  if (found.shape.size() > 0) {  // else the pointer and the strides mean nothing, and producers leave anything in them
    found.memory.pointer = first_element(tensor, found.memory.alignment, where);
    if (tensor.strides != nullptr) found.memory.strides.assign(tensor.strides, tensor.strides + tensor.ndim);
  }
  return found;
}

void require_version(const DLManagedTensorVersioned& tensor, Location where) {
  if (tensor.version.major == DLPACK_MAJOR_VERSION) return;
  fail<Error>(where, "from_dlpack: expected DLPack version {0}.x, got {1}.{2}; ask the producer for version {0}",
              DLPACK_MAJOR_VERSION, tensor.version.major, tensor.version.minor);
}

template <class Managed>
Managed* export_view(const ViewPtr& view, Type type, std::shared_ptr<const void> keeper, Location where) {
  const Shape& shape = shape_of(*view);
  auto exported = std::make_unique<Exported<Managed>>(Exported<Managed>{view, std::move(keeper)});
  Managed& managed = exported->managed;
  // The offset goes into the pointer, since some consumers ignore byte_offset.
  managed.dl_tensor = {.data = shape.size() > 0 ? data_of(*view, where) : nullptr,
                       .device = location_of(device_of(*view), where),
                       .ndim = shape.rank(),
                       .dtype = data_type_of(type),
                       .shape = const_cast<int64_t*>(shape.begin()),
                       .strides = const_cast<int64_t*>(strides_of(*view, where).data()),
                       .byte_offset = 0};
  if constexpr (std::is_same_v<Managed, DLManagedTensorVersioned>) {
    managed.version = {DLPACK_MAJOR_VERSION, 0};  // an export uses nothing that a later minor version added
    managed.flags = is_writable(*view) ? 0 : DLPACK_FLAG_BITMASK_READ_ONLY;
  }
  managed.deleter = [](Managed* tensor) {
    if (tensor != nullptr) delete static_cast<Exported<Managed>*>(tensor->manager_ctx);
  };
  managed.manager_ctx = exported.release();
  return &managed;
}

template DLManagedTensor* export_view(const ViewPtr&, Type, std::shared_ptr<const void>, Location);
template DLManagedTensorVersioned* export_view(const ViewPtr&, Type, std::shared_ptr<const void>, Location);

DLManagedTensor* export_tensor(const ViewPtr& view, Type type, Location where) {
  if (!is_writable(*view)) {
    fail<Error>(where,
                "to_dlpack: expected a writable array, since a DLManagedTensor cannot be marked read-only; use "
                "to_dlpack_versioned, or export a copy()");
  }
  return export_when_done<DLManagedTensor>(view, type, where);
}

DLManagedTensorVersioned* export_versioned_tensor(const ViewPtr& view, Type type, Location where) {
  return export_when_done<DLManagedTensorVersioned>(view, type, where);
}

ViewPtr import_tensor(DLManagedTensor* tensor, Type type, const Device* device, Location where) {
  require_tensor(tensor, where);
  return take_over(tensor, true, type, device, where);
}

ViewPtr import_tensor(DLManagedTensorVersioned* tensor, Type type, const Device* device, Location where) {
  require_tensor(tensor, where);
  require_version(*tensor, where);
  return take_over(tensor, (tensor->flags & DLPACK_FLAG_BITMASK_READ_ONLY) == 0, type, device, where);
}

}  // namespace isokern::detail

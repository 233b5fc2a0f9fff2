#include "kernels/io/dlpack_names.hpp"

#include "core/ir/types.hpp"
#include "core/support/fail.hpp"

namespace isokern::io {
namespace {

using detail::fail;
using detail::Type;

dl::Code code_of(Type type) {
  if (type == Type::boolean) return dl::Code::boolean;
  if (type == Type::bf16) return dl::Code::bfloat;
  if (ir::is_integer(type)) return ir::is_signed(type) ? dl::Code::signed_integer : dl::Code::unsigned_integer;
  return ir::is_complex(type) ? dl::Code::complex : dl::Code::real;
}

/// The id of the device that memory at `place` belongs to.
std::string home_of(dl::Place place, Location where) {
  switch (place.device_type) {
    case dl::DeviceType::cpu:
    case dl::DeviceType::cuda_host:
    case dl::DeviceType::rocm_host: return "cpu";
    case dl::DeviceType::cuda:
    case dl::DeviceType::cuda_managed: return fmt::format("cuda:{}", place.device_id);
    case dl::DeviceType::rocm: return fmt::format("hip:{}", place.device_id);
  }
  fail<DeviceError>(where,
                    "from_dlpack: expected host, CUDA or ROCm memory, got DLPack device type {}; have the producer "
                    "move the tensor to one of these",
                    static_cast<int32_t>(place.device_type));
}

bool reaches(const Device& device, dl::Place place) {
  const std::optional<dl::Place> own = place_of(device);
  if (!own) return false;
  const dl::DeviceType kind = own->device_type;
  switch (place.device_type) {
    case dl::DeviceType::cpu: return kind == dl::DeviceType::cpu;
    case dl::DeviceType::cuda_host: return kind == dl::DeviceType::cpu || kind == dl::DeviceType::cuda;
    case dl::DeviceType::rocm_host: return kind == dl::DeviceType::cpu || kind == dl::DeviceType::rocm;
    case dl::DeviceType::cuda_managed: return kind == dl::DeviceType::cuda;
    default: return *own == place;
  }
}

}  // namespace

dl::DataType data_type_of(Type type) { return {code_of(type), static_cast<uint8_t>(ir::bits(type)), 1}; }

std::string describe(dl::DataType type) {
  for (const Type candidate : ir::element_types) {
    if (data_type_of(candidate) == type) return std::string(ir::cpp_name(candidate));
  }
  return fmt::format("DLPack type code {} with {} bits", static_cast<int>(type.code), type.bits);
}

std::optional<dl::Place> place_of(const Device& device) {
  const std::string& backend = device.info().backend;
  if (backend == "cpu" || backend == "reference") return dl::Place{dl::DeviceType::cpu, 0};
  if (backend != "cuda" && backend != "hip") return std::nullopt;
  const int ordinal = std::stoi(device.id().substr(backend.size() + 1));
  return dl::Place{backend == "cuda" ? dl::DeviceType::cuda : dl::DeviceType::rocm, ordinal};
}

Device device_for(dl::Place place, const Device* chosen, Location where) {
  const std::string home = home_of(place, where);
  const Device preferred = chosen != nullptr ? *chosen : device(where);
  if (reaches(preferred, place)) return preferred;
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

}  // namespace isokern::io

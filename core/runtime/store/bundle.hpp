// The .ikb format: compiled kernels, by target.
#pragma once

#include <isokern/device.hpp>
#include <map>
#include <string>
#include <string_view>
#include <vector>

namespace isokern::detail {

struct BundledKernel {
  std::string name;     // as the user gave it
  std::string site;     // "file:line" of a launch
  std::string variant;  // "seen", "any integers", "any size", "general" or "checked"
  std::string code;

  bool operator==(const BundledKernel&) const = default;
};

/// The part of a DeviceInfo by which library kernels choose their tiles.
struct Limits {
  bool is_gpu;
  int compute_units;
  int vector_bytes;
  int max_group_size;
  int64_t max_shared_bytes;

  bool operator==(const Limits&) const = default;
};

inline Limits limits_of(const DeviceInfo& info) {
  return {info.kind == DeviceKind::gpu, info.compute_units, info.vector_bytes, info.max_group_size,
          info.max_shared_bytes};
}

struct Section {
  std::string target;                            // "cpu:x86-64-v3", "cuda:sm_90", "hip:gfx942", "spirv"
  Limits limits;                                 // those of the proxy device that the workload ran on
  std::map<std::string, BundledKernel> kernels;  // by ir::key

  bool operator==(const Section&) const = default;
};

struct Bundle {
  std::string release;
  std::vector<Section> sections;

  bool operator==(const Bundle&) const = default;
};

std::string to_ikb(const Bundle& bundle);
/// from_ikb parses the contents of a file, and read_ikb reads a file. Both throw FileError, or io::OtherVersion.
Bundle from_ikb(std::string_view file);
Bundle read_ikb(const std::string& path);

}  // namespace isokern::detail

// What the two libraries of the HIP emulator agree on. Its libhiprtc has AMD's real compiler optimise a kernel, and
// retargets the result to the host. Its libamdhip64 runs such code, and stops the process at any breach of HIP's rules.
#pragma once

#include <fmt/format.h>
#include <unistd.h>

#include <cstdint>
#include <cstdlib>
#include <nlohmann/json.hpp>
#include <string>
#include <string_view>
#include <vector>

namespace hip_emulator {

// An address that the runtime hands out lies in one window. The bytes are at that address with `mirror_bit` flipped,
// which kernels and copies do at each access. So the host faults on device memory, and a kernel on the host's.
inline constexpr int window_bits = 44;
inline constexpr uint64_t window = uint64_t{2} << window_bits;
inline constexpr uint64_t mirror_bit = uint64_t{1} << window_bits;
/// Set in the address of pinned and managed memory, which is mapped in the window too.
inline constexpr uint64_t host_bit = mirror_bit / 2;

/// A kernel of a retargeted module. The module exports it as JSON under its name and `description_suffix`, and its
/// entry point, `void (const char* arguments)`, under its name.
struct Description {
  std::string architecture;
  unsigned wave_size = 0;
  unsigned max_group_size = 0;
  bool synchronizes = false;  // whether it has a barrier or a wave operation
  bool flushes_subnormals = false;
  std::vector<size_t> argument_sizes;
};
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Description, architecture, wave_size, max_group_size, synchronizes,
                                   flushes_subnormals, argument_sizes)

inline constexpr const char* description_suffix = ".description";
/// The module's function that fills its shared memory with `poison`.
inline constexpr const char* poison_shared = ".poison_shared";
inline constexpr uint8_t poison = 0xdb;

/// Whether HIP_EMULATOR_FAULT asks for this fault: contraction, subnormals, wave-width, barrier or matrix-order.
inline bool is_planted(std::string_view fault) {
  const char* const planted = std::getenv("HIP_EMULATOR_FAULT");
  return planted != nullptr && planted == fault;
}

/// Ends the process, where AMD's runtime or hardware would go wrong, whether or not it would say so.
template <class... Args>
[[noreturn]] void stop(fmt::format_string<Args...> format, Args&&... args) {
  fmt::print(stderr, "HIP emulator: {}\n", fmt::format(format, std::forward<Args>(args)...));
  _exit(70);
}

}  // namespace hip_emulator

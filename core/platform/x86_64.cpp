// The x86-64 family: its four levels, and the relocations of its small code model.
#if defined(__x86_64__)
#include <elf.h>

#include <algorithm>
#include <array>
#include <fstream>
#include <iterator>
#include <set>
#include <sstream>

#include "core/platform/processor.hpp"

namespace isokern::platform {
namespace {

#define ISOKERN_LEVEL(name, is_default, ...) \
  { name, {__VA_ARGS__}, is_default, R"("target-cpu"=")" name R"(" "target-features"="+fast-gather")" }

// The first two have no fma instruction, so each fma is a call to the C library: right, but many times slower.
constexpr auto levels = std::to_array<InstructionSet>(
    {ISOKERN_LEVEL("x86-64", true, 16), ISOKERN_LEVEL("x86-64-v2", false, 16),
     ISOKERN_LEVEL("x86-64-v3", true, 32, true, false, true), ISOKERN_LEVEL("x86-64-v4", false, 64, true, true, true)});
#undef ISOKERN_LEVEL

std::set<std::string> words_of(const std::string& text) {
  std::istringstream stream(text);
  return {std::istream_iterator<std::string>(stream), {}};
}

size_t count_levels() {
  // What each level needs beyond the one before, as /proc/cpuinfo names it.
  constexpr std::array needs{"", "cx16 lahf_lm popcnt sse4_1 sse4_2 ssse3",
                             "abm avx avx2 bmi1 bmi2 f16c fma movbe xsave",
                             "avx512bw avx512cd avx512dq avx512f avx512vl"};
  std::ifstream info("/proc/cpuinfo");
  std::string line;
  while (std::getline(info, line) && !line.starts_with("flags")) {
  }
  const std::set<std::string> flags = words_of(line);
  size_t count = 0;
  while (count < needs.size() && std::ranges::includes(flags, words_of(needs[count]))) ++count;
  return count;
}

std::optional<uint32_t> relocate(uint32_t kind, uint32_t /*word*/, uint64_t place, uint64_t target) {
  if (kind != R_X86_64_PC32 && kind != R_X86_64_PLT32) return std::nullopt;
  return static_cast<uint32_t>(target - place);
}

}  // namespace

const Family& family() {
  static constexpr Family x86_64{.instruction_sets = levels,
                                 .count_supported = count_levels,
                                 .llvm_triple = "x86_64-unknown-linux-gnu",
                                 .store_fence = "x86.sse.sfence",
                                 .elf_machine = EM_X86_64,
                                 .far_jump = {"\xff\x25\0\0\0\0", 6},  // jmp *0(%rip)
                                 .relocate = relocate};
  return x86_64;
}

}  // namespace isokern::platform
#endif

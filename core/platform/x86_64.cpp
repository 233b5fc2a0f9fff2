// The x86-64 family: its four levels, and the relocations of its small code model.
#if defined(__x86_64__)
#include <cpuid.h>
#include <elf.h>
#include <immintrin.h>

#include <array>

#include "core/platform/processor.hpp"

namespace isokern::platform {
namespace {

#define ISOKERN_ATTRIBUTES(name) R"("target-cpu"=")" name R"(" "target-features"="+fast-gather")"

// The first two have no fma instruction, so each fma is a call to the C library: right, but many times slower.
constexpr auto levels = std::to_array<InstructionSet>(
    {{"x86-64", {16}, true, ISOKERN_ATTRIBUTES("x86-64")},
     {"x86-64-v2", {16}, false, ISOKERN_ATTRIBUTES("x86-64-v2")},
     {"x86-64-v3", {32, true, false, true}, true, ISOKERN_ATTRIBUTES("x86-64-v3")},
     {"x86-64-v4", {64, true, true, true}, false, ISOKERN_ATTRIBUTES("x86-64-v4"), {ir::Workaround::bit_merges}}});
#undef ISOKERN_ATTRIBUTES

struct Registers {
  unsigned a = 0, b = 0, c = 0, d = 0;
};

/// All 0 if the processor lacks the leaf.
Registers ask_cpuid(unsigned leaf) {
  Registers answer;
  __get_cpuid_count(leaf, 0, &answer.a, &answer.b, &answer.c, &answer.d);
  return answer;
}

/// Which vector registers the operating system saves.
__attribute__((target("xsave"))) unsigned saved_state() { return static_cast<unsigned>(_xgetbv(0)); }

// The processor itself is asked, since /proc/cpuinfo shows the host's under Valgrind or qemu.
size_t count_levels() {
  constexpr unsigned avx_state = 0x06;
  constexpr unsigned avx512_state = 0xe6;
  const auto has = [](unsigned word, unsigned bits) { return (word & bits) == bits; };
  const unsigned basic = ask_cpuid(1).c;
  const unsigned structured = ask_cpuid(7).b;
  const unsigned extended = ask_cpuid(0x80000001).c;
  if (!has(basic, bit_CMPXCHG16B | bit_POPCNT | bit_SSE3 | bit_SSE4_1 | bit_SSE4_2 | bit_SSSE3) ||
      !has(extended, bit_LAHF_LM))
    return 1;
  if (!has(basic, bit_AVX | bit_F16C | bit_FMA | bit_MOVBE | bit_OSXSAVE) ||
      !has(structured, bit_AVX2 | bit_BMI | bit_BMI2) || !has(extended, bit_LZCNT) || !has(saved_state(), avx_state))
    return 2;
  constexpr unsigned avx512 = bit_AVX512BW | bit_AVX512CD | bit_AVX512DQ | bit_AVX512F | bit_AVX512VL;
  return has(structured, avx512) && has(saved_state(), avx512_state) ? 4 : 3;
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

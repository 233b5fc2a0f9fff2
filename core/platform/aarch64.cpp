// The AArch64 family, with NEON's vectors, and the relocations of its small code model.
#if defined(__aarch64__)
#include <elf.h>
#include <sys/auxv.h>

#include <array>

#include "core/platform/processor.hpp"

namespace isokern::platform {
namespace {

constexpr ir::VectorUnit neon{.bytes = 16, .converts_halves = true};
constexpr ir::Workarounds faults{ir::Workaround::negated_fma, ir::Workaround::double_rounding};

// The second has single instructions for atomics, which scale far better over many cores than a loop of two does.
constexpr auto versions =
    std::to_array<InstructionSet>({{"armv8-a", neon, true, R"("target-features"="+neon")", faults},
                                   {"armv8.1-a", neon, true, R"("target-features"="+neon,+lse")", faults}});

size_t count_versions() {
  constexpr unsigned long of_v8_1 = HWCAP_ATOMICS | HWCAP_ASIMDRDM | HWCAP_CRC32;
  return (getauxval(AT_HWCAP) & of_v8_1) == of_v8_1 ? 2 : 1;
}

/// `word` with the low `count` bits of `value` in place of its own, from bit `first` up.
uint32_t with_field(uint32_t word, int first, int count, uint64_t value) {
  const uint32_t mask = ((1U << count) - 1) << first;
  return (word & ~mask) | (static_cast<uint32_t>(value << first) & mask);
}

std::optional<uint32_t> relocate(uint32_t kind, uint32_t word, uint64_t place, uint64_t target) {
  const uint64_t pages = (target >> 12) - (place >> 12);
  const auto within_page = [&](int scale) { return with_field(word, 10, 12, (target & 0xfff) >> scale); };
  switch (kind) {
    case R_AARCH64_PREL32: return static_cast<uint32_t>(target - place);
    case R_AARCH64_CALL26:
    case R_AARCH64_JUMP26: return with_field(word, 0, 26, (target - place) >> 2);
    case R_AARCH64_ADR_PREL_PG_HI21: return with_field(with_field(word, 29, 2, pages), 5, 19, pages >> 2);
    case R_AARCH64_ADD_ABS_LO12_NC:
    case R_AARCH64_LDST8_ABS_LO12_NC: return within_page(0);
    case R_AARCH64_LDST16_ABS_LO12_NC: return within_page(1);
    case R_AARCH64_LDST32_ABS_LO12_NC: return within_page(2);
    case R_AARCH64_LDST64_ABS_LO12_NC: return within_page(3);
    case R_AARCH64_LDST128_ABS_LO12_NC: return within_page(4);
    default: return std::nullopt;
  }
}

}  // namespace

const Family& family() {
  static constexpr Family aarch64{.instruction_sets = versions,
                                  .count_supported = count_versions,
                                  .llvm_triple = "aarch64-unknown-linux-gnu",
                                  .store_fence = nullptr,
                                  .elf_machine = EM_AARCH64,
                                  .far_jump = {"\x50\0\0\x58\0\x02\x1f\xd6", 8},  // ldr x16, . + 8; br x16
                                  .relocate = relocate};
  return aarch64;
}

}  // namespace isokern::platform
#endif

#include "core/platform/matrix_unit.hpp"

#if defined(__x86_64__)
#include <cpuid.h>
#include <immintrin.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>

namespace isokern::platform {
namespace {

/// Makes all eight registers tiles of 16 rows of 64 bytes.
struct alignas(64) TileConfiguration {
  std::array<uint8_t, 16> palette{1};
  std::array<uint16_t, 16> row_bytes{64, 64, 64, 64, 64, 64, 64, 64};
  std::array<uint8_t, 16> rows{16, 16, 16, 16, 16, 16, 16, 16};
};
constexpr TileConfiguration configuration;

[[gnu::target("amx-tile,amx-bf16")]] void multiply_panels(const uint64_t* words, int64_t begin, int64_t end,
                                                          void* /*workspace*/) {
  constexpr int64_t panel_bytes = int64_t{PanelProduct::lines} * PanelProduct::depth * 2;
  constexpr int64_t cached_bytes = 512 << 10;
  PanelProduct p{};
  std::memcpy(&p, words, sizeof p);
  const int64_t strip = p.steps * panel_bytes;  // of all terms of some lines
  const int64_t pitch = p.across * PanelProduct::side;
  // All rows pass a band of columns that the second-level cache holds, before the next band is taken.
  const int64_t band = std::clamp<int64_t>(cached_bytes / (2 * strip), 1, p.across);

  _tile_loadconfig(&configuration);
  for (int64_t item = begin; item < end; ++item) {
    const int64_t batch = item / (p.down * p.across);
    const int64_t square = item % (p.down * p.across);
    const int64_t first = square / (p.down * band) * band;
    const int64_t width = std::min(band, p.across - first);
    const int64_t row = batch * p.down + (square - first * p.down) / width;
    const int64_t column = first + (square - first * p.down) % width;
    const char* const left = std::bit_cast<const char*>(p.left) + 2 * row * strip;
    const char* const right = std::bit_cast<const char*>(p.right) + 2 * (batch * p.across + column) * strip;
    _tile_zero(0);
    _tile_zero(1);
    _tile_zero(2);
    _tile_zero(3);
    for (int64_t at = 0; at < strip; at += panel_bytes) {
      _tile_loadd(4, left + at, 64);
      _tile_loadd(6, right + at, 64);
      _tile_dpbf16ps(0, 4, 6);
      _tile_loadd(7, right + strip + at, 64);
      _tile_dpbf16ps(1, 4, 7);
      _tile_loadd(5, left + strip + at, 64);
      _tile_dpbf16ps(2, 5, 6);
      _tile_dpbf16ps(3, 5, 7);
    }
    float* const upper = std::bit_cast<float*>(p.result) + (row * pitch + column) * PanelProduct::side;
    float* const lower = upper + PanelProduct::lines * pitch;
    _tile_stored(0, upper, 4 * pitch);
    _tile_stored(1, upper + PanelProduct::lines, 4 * pitch);
    _tile_stored(2, lower, 4 * pitch);
    _tile_stored(3, lower + PanelProduct::lines, 4 * pitch);
  }
  _tile_release();
}

bool has_unit() {
  constexpr unsigned tiles_and_bfloat16 = 1U << 24 | 1U << 22;
  constexpr int request_permission = 0x1023;
  constexpr int tile_data = 18;
  unsigned a = 0, b = 0, c = 0, d = 0;
  return __get_cpuid_count(7, 0, &a, &b, &c, &d) != 0 && (d & tiles_and_bfloat16) == tiles_and_bfloat16 &&
         syscall(SYS_arch_prctl, request_permission, tile_data) == 0;
}

}  // namespace

PanelFunction* find_panel_product() {
  static const bool is_usable = has_unit();
  return is_usable ? multiply_panels : nullptr;
}

}  // namespace isokern::platform
#else
isokern::platform::PanelFunction* isokern::platform::find_panel_product() { return nullptr; }
#endif

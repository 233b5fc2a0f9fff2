// A processor's own matrix unit: AMX, on Intel's servers since 2023.
#pragma once

#include <cstdint>

namespace isokern::platform {

/// The words of a launch that multiplies a batch of bfloat16 matrices into floats. Each item computes a square of the
/// result. An operand is cut into *panels* of `lines` rows or columns by `depth` terms, and is stored by batch, by
/// lines and then by terms. A left panel is row-major. A right one goes by pairs of terms, then by column, and then by
/// the term in the pair.
struct PanelProduct {
  static constexpr int lines = 16;
  static constexpr int depth = 32;
  static constexpr int side = 2 * lines;  // of a square

  uint64_t left;
  uint64_t right;
  uint64_t result;  // row-major, with whole squares
  // The numbers of squares in a matrix, and of panels along k.
  int64_t down;
  int64_t across;
  int64_t steps;
};

using PanelFunction = void(const uint64_t* words, int64_t begin, int64_t end, void* workspace);

/// The function that runs some items of a PanelProduct; null if the processor has no unit, or the system refuses it.
/// The first call asks the system for it, after which a stack for signals needs 8 KiB more.
PanelFunction* find_panel_product();

}  // namespace isokern::platform

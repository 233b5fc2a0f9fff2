// Written by coefficients.sollya. Do not edit.
// clang-format off
#pragma once

#include <array>

namespace isokern::math {

template <class T>
struct ExpConstants;

template <>
struct ExpConstants<float> {
  static constexpr float log2_e = 0x1.715476p0F;
  static constexpr float ln2_high = 0x1.62e43p-1F;
  static constexpr float ln2_low = -0x1.05c61p-29F;
  // q, highest power first. The relative error of 1 + r + r^2 q(r) is below 2^-28.
  static constexpr std::array q{
      0x1.694c8ep-10F,
      0x1.12397ep-7F,
      0x1.555a26p-5F,
      0x1.555492p-3F,
      0x1.fffffap-2F,
  };
};

template <>
struct ExpConstants<double> {
  static constexpr double log2_e = 0x1.71547652b82fep0;
  static constexpr double ln2_high = 0x1.62e42fefa39efp-1;
  static constexpr double ln2_low = 0x1.abc9e3b39803fp-56;
  // q, highest power first. The relative error of 1 + r + r^2 q(r) is below 2^-57.
  static constexpr std::array q{
      0x1.ad92e899366cbp-26,
      0x1.28adfccb26cd8p-22,
      0x1.71df18ef76144p-19,
      0x1.a019995efb00fp-16,
      0x1.a01a012fee99cp-13,
      0x1.6c16c18477083p-10,
      0x1.1111111126b36p-7,
      0x1.55555555506bcp-5,
      0x1.55555555554fep-3,
      0x1.000000000000ap-1,
  };
};

}  // namespace isokern::math

// Written by coefficients.sollya. Do not edit.
// clang-format off
#pragma once

#include <array>
#include <cstdint>

namespace isokern::math {

/// A short array is a sum, largest part first. A polynomial starts with its highest power.
template <class T>
struct Constants;

template <>
struct Constants<float> {
  static constexpr std::array ln2{0x1.62e43p-1F, -0x1.05c61p-29F};
  static constexpr std::array ln2_short{0x1.62e4p-1F, 0x1.7f7d1cp-20F};
  static constexpr std::array ln10{0x1.26bb1cp1F, -0x1.12aabap-25F};
  static constexpr std::array log2_e{0x1.715476p0F, 0x1.4ae0cp-26F};
  static constexpr std::array log10_e{0x1.bcb7b2p-2F, -0x1.5b235ep-27F};
  static constexpr float log2_10 = 0x1.a934fp1F;
  static constexpr float log10_2 = 0x1.344136p-2F;
  static constexpr std::array two_thirds{0x1.555556p-1F, -0x1.555556p-26F};
  static constexpr std::array pi{0x1.921fb6p1F, -0x1.777a5cp-24F};
  static constexpr std::array half_pi{0x1.921fb6p0F, -0x1.777a5cp-25F, -0x1.ee59dap-50F};
  static constexpr float quarters_per_radian = 0x1.45f306p-1F;
  static constexpr std::array log_pi{0x1.250d04p0F, 0x1.1cf438p-25F};
  static constexpr std::array lgamma_slope{0x1.b0ee6p-2F, 0x1.c824f4p-28F};
  static constexpr std::array stirling_offset{0x1.acfe3ap-2F, -0x1.e6d052p-27F};
  static constexpr float erfc_pole = 0x1p1F;
  static constexpr float erfc_end = 0x1.48p3F;
  static constexpr std::array<uint32_t, 8> two_over_pi{
      0,
      0xa2f9836e,
      0x4e441529,
      0xfc2757d1,
      0xf534ddc0,
      0xdb629599,
      0x3c439041,
      0xfe5163ab,
  };
  // (e^r - 1 - r) / r^2, to 2^-28.
  static constexpr std::array exp{
      0x1.6d5cfp-10F,
      0x1.123abcp-7F,
      0x1.5554dap-5F,
      0x1.55549p-3F,
      0x1p-1F,
  };
  // (tanh a - a) / a^3 in a^2, to 2^-29.
  static constexpr std::array tanh{
      0x1.c9428ep-10F,
      -0x1.f6a66ap-8F,
      0x1.5f9a0ap-6F,
      -0x1.b9822ap-5F,
      0x1.110dep-3F,
      -0x1.55554ap-2F,
  };
  // (log(1 + f) - f + f^2 / 2) / f^3, to 2^-27.
  static constexpr std::array log{
      -0x1.422bc6p-4F,
      0x1.07cc86p-3F,
      -0x1.0cd102p-3F,
      0x1.226ep-3F,
      -0x1.547a5cp-3F,
      0x1.99a5a8p-3F,
      -0x1.000218p-2F,
      0x1.55554ap-2F,
  };
  // (2 atanh s - 2 s - 2 s^3 / 3) / s^5 in s^2, to 2^-35.
  static constexpr std::array precise_log{
      0x1.dfa5cp-3F,
      0x1.24527p-2F,
      0x1.999ap-2F,
  };
  // (sin r - r) / r^3 in r^2, to 2^-27.
  static constexpr std::array sin{
      -0x1.995502p-13F,
      0x1.11077ep-7F,
      -0x1.555546p-3F,
  };
  // (cos r - 1 + r^2 / 2) / r^4 in r^2, to 2^-33.
  static constexpr std::array cos{
      0x1.99deap-16F,
      -0x1.6c0c14p-10F,
      0x1.55554ap-5F,
  };
  // (asin s - s) / s^3 in s^2, to 2^-27.
  static constexpr std::array asin{
      0x1.59306p-5F,
      0x1.8c7d5p-6F,
      0x1.7473a8p-5F,
      0x1.330272p-4F,
      0x1.5555c6p-3F,
  };
  // (atan q - q) / q^3 in q^2, to 2^-28.
  static constexpr std::array atan{
      -0x1.d90ddap-10F,
      0x1.676728p-7F,
      -0x1.004e04p-5F,
      0x1.dbc75cp-5F,
      -0x1.588668p-4F,
      0x1.c0b914p-4F,
      -0x1.242504p-3F,
      0x1.999256p-3F,
      -0x1.55554p-2F,
  };
  // (erf a - a) / a in a^2, to 2^-29.
  static constexpr std::array erf{
      0x1.4c5cb4p-14F,
      -0x1.a5197ap-11F,
      0x1.542fecp-8F,
      -0x1.b7fec4p-6F,
      0x1.ce2d52p-4F,
      -0x1.81274p-2F,
      0x1.06eba8p-3F,
  };
  // (1 + 2 a) e^(a^2) erfc a - 1 in (a - pole) / (a + pole), to 2^-26.
  static constexpr std::array erfc{
      -0x1.c1db3p-13F,
      -0x1.4ee61ep-10F,
      0x1.2a3058p-10F,
      0x1.1c19dap-7F,
      -0x1.0640a2p-7F,
      -0x1.bc2032p-5F,
      0x1.4ff8acp-3F,
      -0x1.5407c6p-3F,
      -0x1.7bf5dap-4F,
      0x1.1ba038p-2F,
  };
  // (lgamma(2 + t) - slope t) / t^2, to 2^-28.
  static constexpr std::array lgamma{
      0x1.5b0138p-14F,
      -0x1.06754ep-12F,
      0x1.12abc6p-11F,
      -0x1.375366p-10F,
      0x1.7a78f4p-9F,
      -0x1.e40adep-8F,
      0x1.513318p-6F,
      -0x1.13ep-4F,
      0x1.4a34ccp-2F,
  };
  // Stirling's series times a, in 1 / a^2, to 2^-28.
  static constexpr std::array stirling{
      -0x1.6aa55ep-9F,
      0x1.55555p-4F,
  };
};

template <>
struct Constants<double> {
  static constexpr std::array ln2{0x1.62e42fefa39efp-1, 0x1.abc9e3b39803fp-56};
  static constexpr std::array ln2_short{0x1.62e42fefa4p-1, -0x1.8432a1b0e2634p-43};
  static constexpr std::array ln10{0x1.26bb1bbb55516p1, -0x1.f48ad494ea3e9p-53};
  static constexpr std::array log2_e{0x1.71547652b82fep0, 0x1.777d0ffda0d24p-56};
  static constexpr std::array log10_e{0x1.bcb7b1526e50ep-2, 0x1.95355baaafad3p-57};
  static constexpr double log2_10 = 0x1.a934f0979a371p1;
  static constexpr double log10_2 = 0x1.34413509f79ffp-2;
  static constexpr std::array two_thirds{0x1.5555555555555p-1, 0x1.5555555555555p-55};
  static constexpr std::array pi{0x1.921fb54442d18p1, 0x1.1a62633145c07p-53};
  static constexpr std::array half_pi{0x1.921fb54442d18p0, 0x1.1a62633145c07p-54, -0x1.f1976b7ed8fbcp-110};
  static constexpr double quarters_per_radian = 0x1.45f306dc9c883p-1;
  static constexpr std::array log_pi{0x1.250d048e7a1bdp0, 0x1.7abf2ad8d5088p-57};
  static constexpr std::array lgamma_slope{0x1.b0ee6072093cep-2, 0x1.6cb90701fbfabp-58};
  static constexpr std::array stirling_offset{0x1.acfe390c97d69p-2, 0x1.3494bc9001442p-56};
  static constexpr double erfc_pole = 0x1.ep1;
  static constexpr double erfc_end = 0x1.b8p4;
  static constexpr std::array<uint64_t, 20> two_over_pi{
      0,
      0xa2f9836e4e441529,
      0xfc2757d1f534ddc0,
      0xdb6295993c439041,
      0xfe5163abdebbc561,
      0xb7246e3a424dd2e0,
      0x06492eea09d1921c,
      0xfe1deb1cb129a73e,
      0xe88235f52ebb4484,
      0xe99c7026b45f7e41,
      0x3991d639835339f4,
      0x9c845f8bbdf9283b,
      0x1ff897ffde05980f,
      0xef2f118b5a0a6d1f,
      0x6d367ecf27cb09b7,
      0x4f463f669e5fea2d,
      0x7527bac7ebe5f17b,
      0x3d0739f78a5292ea,
      0x6bfb5fb11f8d5d08,
      0x56033046fc7b6bab,
  };
  // (e^r - 1 - r) / r^2, to 2^-57.
  static constexpr std::array exp{
      0x1.af8708896af8dp-26,
      0x1.28b04eb5202e2p-22,
      0x1.71dddefde8ef6p-19,
      0x1.a01996b5d0708p-16,
      0x1.a01a01bb289e6p-13,
      0x1.6c16c1858368p-10,
      0x1.111111110d5c2p-7,
      0x1.555555555018bp-5,
      0x1.5555555555561p-3,
      0x1.000000000000bp-1,
  };
  // (tanh a - a) / a^3 in a^2, to 2^-59.
  static constexpr std::array tanh{
      -0x1.92ec48db564fdp-20,
      0x1.4061a4d5461b8p-17,
      -0x1.1ac01d1e55206p-15,
      0x1.8847530c31dd2p-14,
      -0x1.f26e52f82fddbp-13,
      0x1.351c13228cedbp-11,
      -0x1.7d9cd999ec974p-10,
      0x1.d6d35172191ddp-9,
      -0x1.226e321592d0dp-7,
      0x1.664f4866e28a2p-6,
      -0x1.ba1ba1b990705p-5,
      0x1.1111111110632p-3,
      -0x1.555555555554cp-2,
  };
  // (2 atanh s - 2 s) / s^3 in s^2, to 2^-58.
  static constexpr std::array log{
      0x1.2ef82586a7bb3p-3,
      0x1.39a32575f9ce5p-3,
      0x1.74662f8f75f03p-3,
      0x1.c71c525c76884p-3,
      0x1.249249417c969p-2,
      0x1.999999998077fp-2,
      0x1.555555555559p-1,
  };
  // (2 atanh s - 2 s - 2 s^3 / 3) / s^5 in s^2, to 2^-71.
  static constexpr std::array precise_log{
      0x1.e901ed35422d2p-4,
      0x1.de74642d4384ep-4,
      0x1.111f109e9c924p-3,
      0x1.3b136dfe881bcp-3,
      0x1.745d180672986p-3,
      0x1.c71c71c5e01a3p-3,
      0x1.2492492492cddp-2,
      0x1.9999999999997p-2,
  };
  // (sin r - r) / r^3 in r^2, to 2^-57.
  static constexpr std::array sin{
      0x1.5d86eed4e3717p-33,
      -0x1.ae5e3e0f3cd26p-26,
      0x1.71de3546aa7e5p-19,
      -0x1.a01a019bdc4e9p-13,
      0x1.111111110f6f3p-7,
      -0x1.5555555555548p-3,
  };
  // (cos r - 1 + r^2 / 2) / r^4 in r^2, to 2^-63.
  static constexpr std::array cos{
      -0x1.8fb46b6d83e1fp-37,
      0x1.1ee9fa16f0f82p-29,
      -0x1.27e4f823fac34p-22,
      0x1.a01a019cdeaa8p-16,
      -0x1.6c16c16c153c1p-10,
      0x1.555555555554dp-5,
  };
  // (asin s - s) / s^3 in s^2, to 2^-55.
  static constexpr std::array asin{
      0x1.047090284c198p-5,
      -0x1.06baf4ba1af53p-6,
      0x1.3dd336415d828p-6,
      0x1.af330d44e4afdp-8,
      0x1.8e54dc150830cp-7,
      0x1.c7105d52dad6ep-7,
      0x1.1c6ad2a44e03fp-6,
      0x1.6e8a08c864c26p-6,
      0x1.f1c72b39026b7p-6,
      0x1.6db6db4636ad4p-5,
      0x1.3333333367347p-4,
      0x1.55555555553e6p-3,
  };
  // (atan q - q) / q^3 in q^2, to 2^-57.
  static constexpr std::array atan{
      0x1.c666133fc8772p-17,
      -0x1.45cab3be3a39ep-13,
      0x1.bba1c6e0ca03ap-11,
      -0x1.7fb0306824f6cp-9,
      0x1.dd149da99402cp-8,
      -0x1.cb62c90d97c36p-7,
      0x1.6a4ae4a082e4cp-6,
      -0x1.ebac51e2fd2b6p-6,
      0x1.2cb989a116697p-5,
      -0x1.59e994c8d6f49p-5,
      0x1.82f5f4a697323p-5,
      -0x1.ae66a1dbe4bb5p-5,
      0x1.e1bd8ac029b17p-5,
      -0x1.110e7b459ba09p-4,
      0x1.3b136bf90bd89p-4,
      -0x1.745d122a3d72fp-4,
      0x1.c71c718741053p-4,
      -0x1.24924923a26b1p-3,
      0x1.999999999608fp-3,
      -0x1.555555555553p-2,
  };
  // (erf a - a) / a in a^2, to 2^-56.
  static constexpr std::array erf{
      0x1.29783040ef603p-34,
      -0x1.46794feaba6f6p-30,
      0x1.fc78cbcce41e3p-27,
      -0x1.5f9828c55cc92p-23,
      0x1.b9ee95850f651p-20,
      -0x1.f4d333884b5c7p-17,
      0x1.f9a335388d2f5p-14,
      -0x1.c02db49b09506p-11,
      0x1.565bcd12991cp-8,
      -0x1.b82ce312abf08p-6,
      0x1.ce2f21a04362dp-4,
      -0x1.812746b0379fdp-2,
      0x1.06eba8214db69p-3,
  };
  // (1 + 2 a) e^(a^2) erfc a - 1 in (a - pole) / (a + pole), to 2^-56.
  static constexpr std::array erfc{
      -0x1.433045808b4b8p-29,
      0x1.aa325244be3a1p-26,
      0x1.65004598fab8bp-26,
      -0x1.02c8109b8d7cep-22,
      -0x1.d724d6a764d5fp-25,
      0x1.d2b7321fc4f7dp-20,
      -0x1.05b2bb4420822p-20,
      -0x1.7fcd684e97d77p-17,
      0x1.778d920ed773cp-16,
      0x1.b13fdf346e357p-15,
      -0x1.303fab3393fe7p-12,
      0x1.33fb3f51510bbp-12,
      0x1.cc3a0eac86aa2p-10,
      -0x1.3f603c4cee1e6p-7,
      0x1.d0b0037cf8872p-6,
      -0x1.e0d0fa6d95b6fp-5,
      0x1.7a14188a9c7b7p-4,
      -0x1.bda9309a2a344p-4,
      0x1.510169d0966f4p-4,
      0x1.d5f294815a3f4p-9,
      -0x1.1f367683f89a6p-3,
      0x1.e66d05aeaee14p-3,
  };
  // (lgamma(2 + t) - slope t) / t^2, to 2^-56.
  static constexpr std::array lgamma{
      -0x1.21169a44f1617p-23,
      0x1.22766bce06fd5p-22,
      -0x1.cda4735da3c58p-22,
      0x1.f2a46f9b90be8p-21,
      -0x1.127b3bae9b3ep-19,
      0x1.25fef25f039c6p-18,
      -0x1.3cb3a54c814b8p-17,
      0x1.580aa7a783cb6p-16,
      -0x1.78de99b87c726p-15,
      0x1.a127bcde9820ep-14,
      -0x1.d3fd4b798f311p-13,
      0x1.0b36af81978edp-11,
      -0x1.38ac5c2d151afp-10,
      0x1.7add6ead96669p-9,
      -0x1.e404fc218e368p-8,
      0x1.51322ac7d86ddp-6,
      -0x1.13e001a557608p-4,
      0x1.4a34cc4a60fa6p-2,
  };
  // Stirling's series times a, in 1 / a^2, to 2^-58.
  static constexpr std::array stirling{
      -0x1.b83d59956795dp-10,
      0x1.b771deb96d44fp-11,
      -0x1.38101e2206d0dp-11,
      0x1.a019fed6afcdcp-11,
      -0x1.6c16c16be0da8p-9,
      0x1.5555555555554p-4,
  };
};

}  // namespace isokern::math

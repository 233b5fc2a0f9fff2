// Stands for rocprof's preloaded library and for its ROCTx. It prints each range in brackets.
#include <cstdio>

extern "C" __attribute__((visibility("default"))) int roctxRangePushA(const char* name) {  // NOLINT(*-naming)
  return std::printf("[%s", name);
}

extern "C" __attribute__((visibility("default"))) int roctxRangePop() { return std::printf("]"); }  // NOLINT(*-naming)

#pragma once

// Each vector file is compiled for AVX-512, AVX2 and the baseline, and one is chosen at run time. More targets would
// only slow the build, and the kernels keep vectors in arrays, which scalable ones do not allow.
#define HWY_DISABLED_TARGETS \
  (HWY_SSSE3 | HWY_SSE4 | HWY_AVX3_DL | HWY_AVX3_ZEN4 | HWY_AVX3_SPR | HWY_AVX10_2 | HWY_ALL_SVE | HWY_RVV)

#pragma once

// The vector kernels keep vectors in arrays, which needs a size known at compile time, so they leave out scalable
// vectors. They would gain nothing from the variants of AVX-512 or from SSSE3.
#define HWY_DISABLED_TARGETS (HWY_SVE | HWY_SVE2 | HWY_SVE_256 | HWY_SVE2_128 | HWY_RVV | (HWY_AVX3 - 1) | HWY_SSSE3)

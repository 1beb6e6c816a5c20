// Matrix products and dot products.

#if defined(TORRE_CPU_PRODUCTS_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef TORRE_CPU_PRODUCTS_INL_H
#undef TORRE_CPU_PRODUCTS_INL_H
#else
#define TORRE_CPU_PRODUCTS_INL_H
#endif

#include <hwy/cache_control.h>

#include <algorithm>

#include "backend/cpu/vectors-inl.h"

HWY_BEFORE_NAMESPACE();
namespace torre::cpu::HWY_NAMESPACE {

// A block of sums fills the registers: 6 x 4 vectors with AVX-512 and NEON, 6 x 2 with AVX2, 3 x 4
// with SSE4.

inline constexpr int kBlockRows = HWY_TARGET == HWY_SSE4 ? 3 : 6;
inline constexpr int kPanelColumns = kLanes == kLineFloats ? 4 * kLanes : kLineFloats;

/// For each input, a block that has the panel to itself prefetches as much as it reads, and any other one line.
/// Without the pragmas GCC unrolls too late to drop the array, and stores every sum on every input, at half the speed.
template <int kRows, int kColumns, bool kAlone>
void multiply_block(Matrix x, Panel panel, const float* upcoming, Matrix y) {
  constexpr int kVectors = kColumns / kLanes;
  constexpr int kPrefetched = kAlone ? kColumns : kLineFloats;
  Vector sums[kRows][kVectors];
  HWY_UNROLL(6)
  for (int row = 0; row < kRows; ++row) {
    HWY_UNROLL(4)
    for (int v = 0; v < kVectors; ++v) sums[row][v] = all(0);
  }
  for (ptrdiff_t input = 0; input < panel.inputs; ++input) {
    for (int c = 0; c < kPrefetched; c += kLineFloats) hwy::Prefetch(upcoming + input * kPrefetched + c);
    Vector weights[kVectors];
    for (int v = 0; v < kVectors; ++v) weights[v] = load(panel.weights + input * kColumns + v * kLanes);
    HWY_UNROLL(6)
    for (int row = 0; row < kRows; ++row) {
      HWY_UNROLL(4)
      for (int v = 0; v < kVectors; ++v) sums[row][v] = add_scaled(sums[row][v], x.row(row)[input], weights[v]);
    }
  }
  HWY_UNROLL(6)
  for (int row = 0; row < kRows; ++row) {
    HWY_UNROLL(4)
    for (int v = 0; v < kVectors; ++v) store(sums[row][v], y.row(row) + v * kLanes);
  }
}

/// The block of exactly this size, which is at most kRows x kColumns.
template <bool kAlone, int kRows = kBlockRows, int kColumns = kPanelColumns>
HWY_INLINE auto block_for(int rows, int columns) {
  if constexpr (kRows > 1) {
    if (rows < kRows) return block_for<kAlone, kRows - 1, kColumns>(rows, columns);
  }
  if constexpr (kColumns > kLineFloats) {
    if (columns < kColumns) return block_for<kAlone, kRows, kColumns - kLineFloats>(rows, columns);
  }
  return &multiply_block<kRows, kColumns, kAlone>;
}

inline void multiply(Matrix x, int rows, Panel panel, Matrix y) {
  if (rows <= kBlockRows)
    return block_for<true>(rows, panel.columns)(x, panel, panel.weights + Panel::kStreamingLead, y);
  // Weights come from memory once and then serve every block, so the first blocks each fetch a share of the next panel.
  const float* next_panel = panel.weights + static_cast<size_t>(panel.inputs) * panel.columns;
  const int blocks = divide_up(rows, kBlockRows);
  for (int block = 0, row = 0; block < blocks; ++block) {
    const int block_rows = divide_up(rows - row, blocks - block);
    const size_t share = std::min(block, kPanelColumns / kLineFloats - 1);
    block_for<false>(block_rows, panel.columns)(x.from_row(row), panel, next_panel + share * panel.inputs * kLineFloats,
                                                y.from_row(row));
    row += block_rows;
  }
}

inline float dot(const float* a, const float* b, int count) {
  Vector sums = all(0);
  int i = 0;
  for (; i + kLanes <= count; i += kLanes) sums = hn::MulAdd(load_unaligned(a + i), load_unaligned(b + i), sums);
  float sum = hn::GetLane(hn::SumOfLanes(Tag(), sums));
  for (; i < count; ++i) sum += a[i] * b[i];
  return sum;
}

}  // namespace torre::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif

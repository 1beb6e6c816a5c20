#pragma once

// fp32 products on tensor cores. A number is split into its nearest half and the half that is nearest to the rest,
// which together hold 22 bits. Of the four products of two such numbers, that of the rests is too small to count, so a
// row of C numbers becomes 3C halves, and any fp16 matrix product with fp32 sums does the work:
//
//   activations:  rest   near   for each two channels, and then  near  for all
//   filters:      near   rest                                    near
//
// The small terms come first, because tensor cores round their sums towards zero. Each board, and each layer's filters,
// are counted in a *unit* that puts their largest number near the top of fp16's range, so nothing overflows.

#include "backend/cuda/kernel_support.cuh"

namespace torre::cuda::split {

/// Keeps the rests of small activations from underflowing.
inline constexpr float kRestScale = 2048;

/// A power of two, in which `largest` is under 2048. Winograd's transforms make that under 65504.
__host__ __device__ inline float unit_for(float largest) { return ldexpf(1, ilogbf(fmaxf(largest, 1e-30F)) - 10); }

/// `channel` is even.
__device__ inline void store_activations(half* row, int channels, int channel, float2 pair) {
  const half2 near = __float22half2_rn(pair), rest = __float22half2_rn(kRestScale * (pair - __half22float2(near)));
  *reinterpret_cast<uint2*>(row + 2 * channel) = {bits_of(rest), bits_of(near)};
  *reinterpret_cast<half2*>(row + 2 * channels + channel) = near;
}

__device__ inline void store_filter(half* row, int channels, int channel, float value) {
  const float near = __half2float(__float2half_rn(value));
  half* small_terms = row + channel / 2 * 4 + channel % 2;
  small_terms[0] = near / kRestScale;
  small_terms[2] = value - near;
  row[2 * channels + channel] = near;
}

}  // namespace torre::cuda::split

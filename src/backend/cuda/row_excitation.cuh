#pragma once

// Squeeze-excitation where a warp's sums have 16 channels as their rows and a board's squares as their columns.

#include "backend/cuda/fragments.h"
#include "backend/cuda/warp_products.cuh"
#include "network/request.h"

namespace torre::cuda {

using RowSums = float[kSquares / 2];

/// A lane's share of one of the three layers' weights for these channels.
struct ExcitationWeights {
  /// `part` counts the squeeze, the gates and the offsets.
  __device__ ExcitationWeights(const void* excitation, int channels, int part, int group) {
    const uint4* first = static_cast<const uint4*>(excitation) + 2 * (part * channels / kFragmentSide + group) * kWarp;
    low = first[lane()], high = first[kWarp + lane()];
  }

  uint4 low;
  uint4 high;
};

/// What a warp adds to the hidden layer.
class Squeeze {
 public:
  __device__ __forceinline__ void add(const RowSums& sums, const ExcitationWeights& weights) {
    float ranks[4] = {sums[0], sums[1], sums[2], sums[3]};
#pragma unroll
    for (int i = 4; i < kSquares / 2; ++i) ranks[i % 4] += sums[i];
    const uint2 files = {transposed(pack(ranks[0], ranks[1])), transposed(pack(ranks[2], ranks[3]))};
    warp_multiply(low_, weights.low, files);
    warp_multiply(high_, weights.high, files);
  }

  __device__ __forceinline__ float4 pooled() const { return pooled_over_files(low_, high_); }

  /// To [warp][hidden].
  __device__ __forceinline__ void write(float* warp_sums) const {
    const float4 quad = pooled();
    if (lane() % 4 == 0) reinterpret_cast<float4*>(warp_sums)[threadIdx.x / 4] = quad;
  }

 private:
  float4 low_{};
  float4 high_{};
};

/// The lane's, of those that padded_biases() gives.
__device__ inline float hidden_bias(const float* biases, int channels) {
  return __ldg(biases + kExcitationParts * channels + lane() % 4 * 8 + lane() / 4);
}

__device__ __forceinline__ uint4 hidden_of_warps(const float* warp_sums, int warps, float bias,
                                                 Nonlinearity nonlinearity) {
  float sum = 0;
#pragma unroll 4
  for (int warp = 0; warp < warps; ++warp) sum += warp_sums[warp * kSeHidden + lane()];
  return hidden_operands(sum / kSquares + bias, nonlinearity);
}

/// The gates' logits or the offsets, for a lane's two rows.
__device__ __forceinline__ float2 excited(uint4 hidden, const ExcitationWeights& weights, float2 biases) {
  float4 outputs{biases.x, 0, biases.y, 0};
  warp_multiply(outputs, weights.low, {hidden.x, hidden.y});
  warp_multiply(outputs, weights.high, {hidden.z, hidden.w});
  return {outputs.x, outputs.z};
}

__device__ __forceinline__ void gate_rows(RowSums& sums, float2 logits, float2 offsets) {
  const float2 gates = {sigmoid(logits.x), sigmoid(logits.y)};
#pragma unroll
  for (int i = 0; i < kSquares / 2; ++i)
    sums[i] = i % 4 < 2 ? sums[i] * gates.x + offsets.x : sums[i] * gates.y + offsets.y;
}

}  // namespace torre::cuda

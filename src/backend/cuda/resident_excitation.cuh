#pragma once

// Squeeze-excitation on the sums of the resident tower, with mma.sync. Little else runs meanwhile to hide a wait, so
// chains are kept short and weights are loaded a step ahead of their use.

#include "backend/cuda/resident_room.cuh"

namespace torre::cuda::resident {

/// Quad g of a warp's sums is hidden values g, g + 8, g + 16 and g + 24.
template <class S>
__device__ __forceinline__ void squeeze(const Room<S>& room, const uint4* weights, const typename S::Sums& sums) {
  const auto over_ranks = [&](int i) {
    const float first_set = sums[0][i] + sums[0][i + 2];
    return S::kSets == 1 ? first_set : first_set + (sums[S::kSets - 1][i] + sums[S::kSets - 1][i + 2]);
  };
  float4 low{}, high{};
#pragma unroll
  for (int group = 0; group < S::kGroups; ++group) {
    const int i = 8 * group;
    const uint2 files = {pack(over_ranks(i), over_ranks(i + 1)), pack(over_ranks(i + 4), over_ranks(i + 5))};
    warp_multiply(low, weights[2 * group * kWarp + lane()], files);
    warp_multiply(high, weights[(2 * group + 1) * kWarp + lane()], files);
  }
  const float4 quad = pooled_over_files(low, high);
  if (lane_pair() == 0)
    room.template at<float4>(room.run().layout.warp_sums + S::warp() * SharedLayout::kSumsBytes)[lane_file()] = quad;
}

/// A lane finishes one value, the one at its place in the sums.
template <class S>
__device__ __forceinline__ uint4 hidden_layer(const Room<S>& room, float bias) {
  const ResidentRun& run = room.run();
  float sum = 0;
  if (run.plan.slices == 1) {
    sum = room.template sum_of_warps<float>(lane());
  } else {
    const float* slice_sums = room.template at<float>(run.layout.slice_sums) + lane();
#pragma unroll
    for (int block = 0; block < kMostChannels / S::kSlice; ++block) {
      sum += block < run.plan.slices ? slice_sums[block * kSeHidden] : 0;
    }
  }
  return hidden_operands(sum / kSquares + bias, run.nonlinearity);
}

/// A warp's share of the gates or of the offsets in one round: a group of outputs, of which a lane finishes one.
template <class S>
class Excitation {
 public:
  /// Spare warps repeat the last group.
  static __device__ int group(int round) { return min(round * S::kWarps + S::warp(), S::kGroups - 1); }
  static __device__ int channel(int round) { return group(round) * kGroup + lane_pair() % 2 * kRun + lane_file(); }

  __device__ Excitation(const half* part, int round)
      : low_(reinterpret_cast<const uint4*>(part)[2 * group(round) * kWarp + lane()]),
        high_(reinterpret_cast<const uint4*>(part)[(2 * group(round) + 1) * kWarp + lane()]),
        bias_(part[S::kSeBiasOffset / kHalfBytes + channel(round)]) {}

  __device__ float operator()(uint4 hidden) const {
    float4 sums{};
    warp_multiply(sums, low_, {hidden.x, hidden.y});
    warp_multiply(sums, high_, {hidden.z, hidden.w});
    return (lane_pair() % 2 == 0 ? sums.x : sums.z) + __half2float(bias_);
  }

 private:
  uint4 low_;
  uint4 high_;
  half bias_;
};

/// Includes a meeting.
template <class S>
__device__ __forceinline__ void squeeze_and_excite(Room<S>& room, typename S::Ring& ring, typename S::Sums& sums) {
  int stages[S::kSeStages];
  const auto part = [&](int number) {
    if (number < S::kSeStages) stages[number] = ring.take(number);
    return ring.template at<half>(stages[number % S::kSeStages], number / S::kSeStages * S::kSePartBytes);
  };
  const half* squeeze_part = part(0);
  squeeze(room, reinterpret_cast<const uint4*>(squeeze_part), sums);
  const half *gates = part(1), *offsets = part(2);
  const half hidden_bias = squeeze_part[S::kSeBiasOffset / kHalfBytes + lane_pair() * kRun + lane_file()];
  Excitation<S> gate(gates, 0), offset(offsets, 0);
  room.meet();

  const uint4 hidden = hidden_layer(room, __half2float(hidden_bias));
  float2* scales = room.template at<float2>(room.run().layout.scratch);
#pragma unroll
  for (int round = 0; round * S::kWarps < S::kGroups; ++round) {
    const float2 scale = {sigmoid(gate(hidden)), offset(hidden)};
    if ((round + 1) * S::kWarps < S::kGroups) gate = {gates, round + 1}, offset = {offsets, round + 1};
    if (lane_pair() < 2 && round * S::kWarps + S::warp() < S::kGroups) scales[Excitation<S>::channel(round)] = scale;
  }
  room.sync();
#pragma unroll
  for (int stage = 0; stage < S::kSeStages; ++stage) ring.give_back(stages[stage]);

#pragma unroll
  for (int run = 0; run < S::kRuns; ++run) {
    const float4 pair = reinterpret_cast<const float4*>(scales)[4 * run + lane_pair()];
#pragma unroll
    for (int i = 0; i < 4 * S::kSets; ++i) {
      float& sum = sums[i / 4][4 * run + i % 4];
      sum = i % 2 == 0 ? sum * pair.x + pair.y : sum * pair.z + pair.w;
    }
  }
}

}  // namespace torre::cuda::resident

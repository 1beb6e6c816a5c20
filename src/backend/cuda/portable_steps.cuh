#pragma once

// What a warp does with one group of output channels, in both towers that need only mma.sync.
//
// The weights are mma.sync's first operand and a rank its second. GeForce cards are short of tensor cores, so two ranks
// are made from four products with Winograd's F(2, 3). With input ranks d0 to d3 and filter rows g0 to g2:
//
//   m0 = (d2 - d0) u0    u0 = -g0                  first rank  = m0 + m1 + m2
//   m1 = (d1 + d2) u1    u1 = (g0 + g1 + g2) / 2   second rank = m1 - m2 - m3
//   m2 = (d2 - d1) u2    u2 = u3 - u0 - u1, which is worked out here to spare its bytes
//   m3 = (d1 - d3) u3    u3 = g2

#include "backend/cuda/portable_layout.h"
#include "backend/cuda/resident_planes.cuh"
#include "backend/cuda/row_excitation.cuh"

namespace torre::cuda::portable {

using resident::kColumns;
using resident::kGroupBytes;
using resident::kRankBytes;
using resident::kRun;
using resident::kSlotBytes;
using resident::square_offset;

inline constexpr int kRankPairs = 4;
inline constexpr int kPoints = 4;
inline constexpr int kColumnRuns = 3 * kWarp;  // of 16 bytes, in one filter column for a pair of groups

using Points = float4[kRankPairs][kPoints];
using Parts = uint4[kRankPairs];  // a group of a board in fp16; a part is four matrices, for a pair of ranks

template <class Visit>
__device__ __forceinline__ void for_each_pair(Visit visit) {
#pragma unroll
  for (int pair = 0; pair < kRankPairs; ++pair) visit(pair);
}

/// One group of a board, as second operands.
class Ranks {
 public:
  __device__ __forceinline__ explicit Ranks(Address group) {
    const Address rows = group + square_offset(lane() / 8 % 2, lane() / 16, lane() % 8);
    for_each_pair([&](int pair) { pairs_[pair] = load_matrices(rows + 2 * pair * kRankBytes); });
  }

  __device__ uint2 operator[](int rank) const {
    const uint4 two = pairs_[rank / 2];
    return rank % 2 == 0 ? uint2{two.x, two.y} : uint2{two.z, two.w};
  }

  __device__ __forceinline__ uint2 transformed(int pair, int point) const {
    const Ranks& ranks = *this;
    const uint2 d1 = ranks[2 * pair], d2 = ranks[2 * pair + 1];
    if (point == 0) return pair == 0 ? d2 : minus(d2, ranks[2 * pair - 1]);
    if (point == 3) return pair == kRankPairs - 1 ? d1 : minus(d1, ranks[2 * pair + 2]);
    return point == 1 ? plus(d1, d2) : minus(d2, d1);
  }

 private:
  Parts pairs_;
};

/// Both point at the lane's share of a filter column. No other lane touches `slot`.
__device__ __forceinline__ void start_column_copy(uint4* slot, const uint4* from) {
#pragma unroll
  for (int run = 0; run < kColumnRuns; run += kWarp) start_copy(address_of(slot + run), from + run);
}

/// Adds one input group of each board. `slots` holds or awaits its three filter columns, each a group
/// of copies; `refill(column)` ends one more group.
template <int Boards, class Refill>
__device__ __forceinline__ void multiply_group(Points (&points)[Boards], const uint4* slots, Address group,
                                               int board_bytes, Refill refill) {
#pragma unroll
  for (int column = 0; column < kColumns; ++column) {
    wait_for_copies<kColumns - 1>();
    const uint4* slot = slots + column * kColumnRuns;
    const uint4 u0 = slot[0], u1 = slot[kWarp], u3 = slot[2 * kWarp];
    const uint4 taps[kPoints] = {u0, u1, minus(minus(u3, u0), u1), u3};
#pragma unroll
    for (int board = 0; board < Boards; ++board) {
      const Ranks ranks(group + board * board_bytes + (column - 1) * kSlotBytes);
      if (board == 0) refill(column);
#pragma unroll
      for (int i = 0; i < kPoints * kRankPairs; ++i) {
        const int point = i / kRankPairs, pair = i % kRankPairs;
        warp_multiply(points[board][pair][point], taps[point], ranks.transformed(pair, point));
      }
    }
  }
}

/// `biases` are those of the lane's two rows.
__device__ __forceinline__ void sum_points(const Points& points, float2 biases, RowSums& sums) {
  for_each_pair([&](int pair) {
#pragma unroll
    for (int i = 0; i < 4; ++i) {
      const auto m = [&](int point) { return (&points[pair][point].x)[i]; };
      const float both = m(1) + (i < 2 ? biases.x : biases.y);
      sums[8 * pair + i] = m(0) + both + m(2);
      sums[8 * pair + 4 + i] = both - m(2) - m(3);
    }
  });
}

/// Adds one input group of a 1x1 layer.
__device__ __forceinline__ void multiply_squares(RowSums& sums, uint4 weights, Address group) {
  const Ranks ranks(group);
#pragma unroll
  for (int rank = 0; rank < 8; ++rank) warp_multiply(sums + 4 * rank, weights, ranks[rank]);
}

/// Of the lane's two rows. `part` counts the layer's own, the gates' and the offsets'.
__device__ inline float2 row_biases(const float* biases, int channels, int part, int group) {
  const float* first = biases + part * channels + group * kGroup + lane() / 4;
  return {__ldg(first), __ldg(first + kRun)};
}

/// A lane's share of a block's squeeze-excitation, for one group.
struct Excitation {
  __device__ __forceinline__ Excitation(const half* weights, const float* biases, int channels, int group)
      : squeeze(weights, channels, 0, group),
        gates(weights, channels, 1, group),
        offsets(weights, channels, 2, group),
        gate_biases(row_biases(biases, channels, 1, group)),
        offset_biases(row_biases(biases, channels, 2, group)),
        own_hidden_bias(hidden_bias(biases, channels)) {}

  __device__ __forceinline__ void apply(RowSums& sums, uint4 hidden) const {
    gate_rows(sums, excited(hidden, gates, gate_biases), excited(hidden, offsets, offset_biases));
  }

  ExcitationWeights squeeze;
  ExcitationWeights gates;
  ExcitationWeights offsets;
  float2 gate_biases;
  float2 offset_biases;
  float own_hidden_bias;
};

__device__ __forceinline__ void start_from(float2 biases, RowSums& sums) {
#pragma unroll
  for (int i = 0; i < kSquares / 2; ++i) sums[i] = i % 4 < 2 ? biases.x : biases.y;
}

__device__ __forceinline__ void add_skip(RowSums& sums, const Parts& skip) {
  for_each_pair([&](int pair) { add_packed(sums + 8 * pair, skip[pair]); });
}

__device__ __forceinline__ void round_sums(const RowSums& sums, Parts& values) {
  for_each_pair([&](int pair) { values[pair] = packed(sums + 8 * pair, [](float a, float b) { return pack(a, b); }); });
}

__device__ __forceinline__ void activate_sums(const RowSums& sums, Nonlinearity nonlinearity, Parts& values) {
  with_nonlinearity(nonlinearity, [&](auto activated) {
    for_each_pair([&](int pair) {
      values[pair] = packed(sums + 8 * pair, [&](float a, float b) { return guarded<true>(activated(a, b)); });
    });
  });
}

/// From two files of a channel for each lane to two channels of a square.
__device__ __forceinline__ uint4 by_squares(uint4 part) {
  return {transposed(part.x), transposed(part.y), transposed(part.z), transposed(part.w)};
}

/// Calls `use(run, rank, two channels)` for each matrix of a part that by_squares() gave.
template <class Use>
__device__ __forceinline__ void for_each_matrix(int pair, uint4 part, Use use) {
  use(0, 2 * pair, part.x), use(1, 2 * pair, part.y);
  use(0, 2 * pair + 1, part.z), use(1, 2 * pair + 1, part.w);
}

/// To a group of a board in shared memory.
__device__ __forceinline__ void store_part(char* group, int pair, uint4 part) {
  for_each_matrix(pair, part, [&](int run, int rank, uint32_t channels) {
    reinterpret_cast<uint32_t*>(group + square_offset(run, rank, 0))[lane()] = channels;
  });
}

/// Writes the group that starts at channel `first` to [board][square][`width`], as far as that reaches.
__device__ __forceinline__ void write_out(void* array, int width, int board, int first, const Parts& values) {
  const int channel = first + lane() % 4 * 2;
  half* to = static_cast<half*>(array) + (board * kSquares + lane() / 4) * width + channel;
  for_each_pair([&](int pair) {
    for_each_matrix(pair, by_squares(values[pair]), [&](int run, int rank, uint32_t channels) {
      if (channel + run * kRun < width) *reinterpret_cast<uint32_t*>(to + 8 * rank * width + run * kRun) = channels;
    });
  });
}

/// Clears the shared memory up to `words_offset`, brings `request(board)` there, and expands it at `board_bytes` times
/// the board. The first `writers` threads, a multiple of 64, do that last step.
template <int Boards, class RequestOf>
__device__ __forceinline__ void read_requests(char* memory, int words_offset, int board_bytes, int writers,
                                              RequestOf request) {
  constexpr int kRuns = kRequestBytes / sizeof(uint4);
  char* words = memory + words_offset;
  for (int i = threadIdx.x; i < Boards * kRuns; i += blockDim.x)
    start_copy(address_of(words) + i * sizeof(uint4), reinterpret_cast<const uint4*>(request(i / kRuns)) + i % kRuns);
  for (int i = threadIdx.x; i < words_offset / kSlotBytes; i += blockDim.x) reinterpret_cast<uint4*>(memory)[i] = {};
  wait_for_copies();
  sync_block();
  for (int board = 0; board < Boards && threadIdx.x < writers; ++board)
    resident::write_planes<true>(words + board * kRequestBytes, memory + board * board_bytes, threadIdx.x, writers);
  sync_block();
}

}  // namespace torre::cuda::portable

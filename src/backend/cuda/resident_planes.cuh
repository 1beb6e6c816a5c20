#pragma once

// A board in shared memory, as both resident towers hold it.

#include "backend/cuda/resident_layout.h"
#include "backend/cuda/warp_products.cuh"

namespace torre::cuda::resident {

inline constexpr int kColumns = 3;  // of a filter
inline constexpr int kGroupBytes = 2 * kRunBytes;

__device__ inline int square_offset(int run, int rank, int file) {
  return run * kRunBytes + kFirstSquare + rank * kRankBytes + file * kSlotBytes;
}

/// Writes the input planes of a request's `words`. The threads are a multiple of 64.
template <bool Winograd>
__device__ __forceinline__ void write_planes(const void* words, char* board, int thread, int threads) {
  static_assert(offsetof(Request, fifty_move_value) == kInputPlanes * sizeof(uint64_t));
  const int square = thread % kSquares;
  const uint32_t* halves_of_masks = static_cast<const uint32_t*>(words) + square / 32;
  const uint32_t ones = pack(1, 1);
  const uint32_t one_and_counter = guarded<Winograd>(pack(1, static_cast<const float*>(words)[2 * kInputPlanes]));
  const auto two_planes = [&](int plane) {
    const auto bit = [&](int of) { return halves_of_masks[2 * of] >> square % 32 & 1; };
    return (bit(plane) | bit(plane + 1) << 16) * 0xffff & (plane + 1 == kFiftyMovePlane ? one_and_counter : ones);
  };
  for (int run = thread / kSquares; run < kInputPlanes / kRun; run += threads / kSquares) {
    const int plane = run * kRun;
    *reinterpret_cast<uint4*>(board + square_offset(run, square / 8, square % 8)) = {
        two_planes(plane), two_planes(plane + 2), two_planes(plane + 4), two_planes(plane + 6)};
  }
}

}  // namespace torre::cuda::resident

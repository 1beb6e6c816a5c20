#pragma once

// The geometry of the portable resident tower, which needs only mma.sync and ldmatrix.
//
// A thread block keeps one or two whole boards in shared memory, laid out as resident_layout.h says. A warp computes
// one group of output channels for them, so no weight serves two warps, and each warp fetches its own.

#include "backend/cuda/resident_layout.h"

namespace torre::cuda::portable {

using resident::kGroup;
using resident::kRequestBytes;

inline constexpr int kMostBoards = 2;
inline constexpr int kStemGroups = kInputPlanes / kGroup;
inline constexpr int kGroupFilterBytes = kTaps * kGroup * kGroup * resident::kHalfBytes;  // for a pair of groups

/// Registers allow no more.
constexpr int most_channels(int boards) { return boards == 1 ? 192 : 128; }

/// Byte offsets in a block's shared memory: the boards, their requests, [board][warp][hidden] of the squeeze, then each
/// warp's next group of filters.
struct SharedLayout {
  constexpr SharedLayout(int channels, int boards)
      : board_bytes(std::max(channels, kInputPlanes) / resident::kRun * resident::kRunBytes),
        requests(round_up(boards * board_bytes + resident::kFirstSquare, resident::kLineBytes)),
        warp_sums(requests + round_up(boards * kRequestBytes, resident::kLineBytes)),
        taps(warp_sums + boards * channels / kGroup * kSeHidden * static_cast<int>(sizeof(float))),
        bytes(taps + channels / kGroup * kGroupFilterBytes) {}

  int board_bytes;
  int requests;
  int warp_sums;
  int taps;
  int bytes;
};

}  // namespace torre::cuda::portable

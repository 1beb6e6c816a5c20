#pragma once

// The geometry of the spread tower, which gives one board as many thread blocks as it has groups of channels.
//
// A block computes one group of outputs. Its *workers*, a warp each, share out the input groups, and one more warp
// finishes the layer. Blocks pass their outputs on through device memory, in *parcels*.

#include "backend/cuda/portable_layout.h"

namespace torre::cuda::portable {

inline constexpr int kMostWorkers = 11;                   // registers allow no more
inline constexpr int kNarrowestSpread = kPolicyChannels;  // so that the policy takes one pass
inline constexpr int kWidestSpread = 512;

/// A group's activations, then what it adds to the squeeze.
inline constexpr int kParcelValueBytes = kSquares * kGroup * resident::kHalfBytes;
inline constexpr int kParcelBytes = kParcelValueBytes + kSeHidden * sizeof(float);

/// Parcels are [board][layer][group].
constexpr size_t parcel_bytes(const ResidentJob& job, int boards) {
  const int layers = job.tower_layers() + 1;  // the policy's first too
  return static_cast<size_t>(boards) * layers * (job.channels / kGroup) * kParcelBytes;
}

/// Byte offsets in a block's shared memory: each worker's input group, the request, each worker's sums, then the
/// filters of each worker's next group.
struct SpreadLayout {
  constexpr SpreadLayout(int workers)
      : request(round_up(std::max(workers, kStemGroups) * 2 * resident::kRunBytes + resident::kFirstSquare,
                         resident::kLineBytes)),
        sums(request + round_up(kRequestBytes, resident::kLineBytes)),
        taps(sums + workers * kSquares * kGroup * static_cast<int>(sizeof(float))),
        bytes(taps + workers * kGroupFilterBytes) {}

  int request;
  int sums;
  int taps;
  int bytes;
};

}  // namespace torre::cuda::portable

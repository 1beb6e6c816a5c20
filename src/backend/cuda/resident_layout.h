#pragma once

// The geometry of the resident tower, which its kernel, its weights and the plan all derive from.
//
// A thread block keeps up to four boards in shared memory, and computes a *slice* of their
// output channels. The blocks that hold the slices of the same boards form a cluster. Weights stream through a ring of
// equal *stages*, in the order in which they are used.

#include <algorithm>
#include <array>
#include <utility>

#include "backend/cuda/fragments.h"
#include "backend/cuda/resident_job.h"
#include "network/network.h"
#include "network/request.h"
#include "platform/rounding.h"

namespace torre::cuda::resident {

/// One instance of the kernel.
struct Variant {
  int slice = 0;
  bool winograd = false;  // F(2, 3) along the ranks, for two thirds of the products

  constexpr int boards_per_warpgroup() const { return winograd ? 2 : 1; }

  /// Registers allow no more: a thread holds slice / 2 sums and slice / 4 registers of skip for each such board.
  constexpr int most_warpgroups() const { return winograd || slice > 128 ? 2 : slice > 64 ? 3 : 4; }

  constexpr bool operator==(const Variant&) const = default;
  constexpr bool operator<(const Variant& other) const {
    return std::pair(slice, winograd) < std::pair(other.slice, other.winograd);
  }
};

inline constexpr std::array<Variant, 9> kVariants = {
    {{32}, {64}, {96}, {128}, {160}, {192}, {256}, {96, true}, {128, true}}};
inline constexpr int kMostSlices = 16;  // the largest cluster
inline constexpr int kMostChannels = kMostSlices * kVariants.front().slice;
inline constexpr int kGroup = 16;  // the input channels of one tensor-core step
inline constexpr int kHalfBytes = 2;
inline constexpr int kLineBytes = 128;
inline constexpr int kRequestWords = kInputPlanes + 1;  // the masks, then the fifty-move value
inline constexpr int kRequestBytes = round_up(kRequestWords, 2) * sizeof(uint64_t);

// A board is [run of 8 channels][slot][8 channels]. A rank takes nine slots, the ninth zero, and a zero rank lies
// between two runs. A rank is then one of wgmma's 8x8 core matrices, and a filter tap is only another start address.
inline constexpr int kRun = 8;
inline constexpr int kSlotBytes = kRun * kHalfBytes;
inline constexpr int kRankBytes = 9 * kSlotBytes;
inline constexpr int kRunBytes = 9 * kRankBytes;
inline constexpr int kFirstSquare = kRankBytes + kSlotBytes;

/// A stage is `steps` steps, each [2 runs][output][8 inputs] for one group and tap, then the layer's bias.
/// Squeeze-excitation is three parts (squeeze, gates, offsets), each [group][2][lane][8] as mma.sync wants its first
/// operand, then a bias. All is fp16.
struct Stages {
  constexpr explicit Stages(Variant variant)
      : steps(variant.winograd      ? 2
              : variant.slice <= 32 ? 2 * kTaps
              : variant.slice <= 64 ? kTaps
                                    : 3),
        span(variant.winograd ? 3 : 1),
        step_bytes(variant.slice * kGroup * kHalfBytes),
        bias_offset(steps * step_bytes),
        bytes(bias_offset + round_up(variant.slice * kHalfBytes, kLineBytes)),
        se_bias_offset(variant.slice * kSeHidden * kHalfBytes),
        se_part_bytes(se_bias_offset + bytes - bias_offset),
        se_stages(kExcitationParts * se_part_bytes <= bytes ? 1 : kExcitationParts),
        groups_at_once(variant.winograd      ? 2
                       : variant.slice <= 64 ? variant.slice / kGroup
                                             : 1),
        stem_groups(round_up(kInputPlanes / kGroup, groups_at_once)) {}

  int steps;
  int span;  // layers and the ring come in multiples of so many stages
  int step_bytes;
  int bias_offset;
  int bytes;
  int se_bias_offset;
  int se_part_bytes;
  int se_stages;
  int groups_at_once;  // in one turn of the kernel's loop
  int stem_groups;
};

/// Byte offsets in a block's shared memory: the ring, each board's room, then the ring's barriers.
struct SharedLayout {
  static constexpr int kMostStages = 32;
  static constexpr int kBarrierBytes = 8;
  static constexpr int kSumsBytes = kSeHidden * sizeof(float);

  SharedLayout() = default;
  constexpr SharedLayout(int channels, Variant variant, int boards, bool two_copies, int limit) {
    const Stages stage(variant);
    const int slices = channels / variant.slice;
    const int first_copy = std::max(channels, stage.stem_groups * kGroup) / kRun * kRunBytes;
    second_copy = two_copies ? first_copy : 0;
    warp_sums = round_up(first_copy + (two_copies ? channels / kRun * kRunBytes : 0) + kFirstSquare, kLineBytes);
    slice_sums = warp_sums + 4 * kSumsBytes;
    scratch = slice_sums + slices * kSumsBytes;
    meeting = scratch + std::max<int>(2 * variant.slice * sizeof(float), kRequestBytes);
    arrivals = meeting + kBarrierBytes;
    room_bytes = round_up(arrivals + 2 * slices * kBarrierBytes, kLineBytes);

    const int barriers = 2 * kMostStages * kBarrierBytes;
    stages =
        std::clamp((limit - boards * room_bytes - barriers) / stage.bytes, 0, kMostStages) / stage.span * stage.span;
    rooms = stages * stage.bytes;
    filled = rooms + boards * room_bytes;
    emptied = filled + barriers / 2;
    bytes = filled + barriers;
    fits = stages >= stage.se_stages + 2;
  }

  // Within a room, which starts with the board.
  int second_copy = 0;  // of the board, so that layers can take turns; 0 if there is no room for it
  int warp_sums = 0;    // [warp][hidden]: what each warp adds to the squeeze
  int slice_sums = 0;   // [slice][hidden]: what each block of the cluster adds
  int scratch = 0;      // the request, then [channel][gate, offset]
  int meeting = 0;      // barrier: every block's sums are here
  int arrivals = 0;     // [layer % 2][slice] barriers: that block's channels are here
  int room_bytes = 0;

  int stages = 0;
  int rooms = 0;
  int filled = 0;   // [stage] barriers, signalled by the copy
  int emptied = 0;  // [stage] barriers, signalled by all that read the stage
  int bytes = 0;
  bool fits = false;
};

}  // namespace torre::cuda::resident

#pragma once

// A layer's products in the resident tower, in two ways. Both add to sums that start_from_bias() has set.

#include "backend/cuda/resident_room.cuh"

namespace torre::cuda::resident {

enum class Input { planes, layer };

/// Winograd's butterfly hands the first set's bias to the second.
template <class S>
__device__ __forceinline__ void start_from_bias(const typename S::Ring& ring, typename S::Sums& sums) {
  const half2* bias = ring.template at<half2>(ring.peek(), S::kBiasOffset) + lane_pair();
#pragma unroll
  for (int run = 0; run < S::kRuns; ++run) {
    const float2 values = __half22float2(bias[4 * run]);
#pragma unroll
    for (int i = 0; i < 4 * S::kSets; ++i) sums[i / 4][4 * run + i % 4] = i >= 4 ? 0 : i % 2 == 0 ? values.x : values.y;
  }
  pin(sums);
}

// Few products queue up, so whatever a warp does between two stages leaves the tensor cores idle unless another
// warpgroup has work for them. The loops below keep those pauses short.

/// Walks the input channels, kGroupsAtOnce groups at a time. After a layer it starts on the block's own slice.
template <class S>
class GroupWalk {
 public:
  __device__ GroupWalk(const Room<S>& room, Input input)
      : arrives_(input == Input::layer),
        groups_(arrives_ ? room.run().channels / kGroup : S::kStemGroups),
        first_(same_in_warp(arrives_ ? room.slice_number() * S::kGroups : 0)),
        group_(first_),
        arrivals_(same_in_warp(room.arrival(0))),
        lap_(same_in_warp(room.arrival_lap())) {}

  __device__ int offset() const { return group_ * kGroupBytes; }

  /// After the last group it is back at the first, and returns false.
  __device__ __forceinline__ bool advance() {
    group_ = group_ + S::kGroupsAtOnce == groups_ ? 0 : group_ + S::kGroupsAtOnce;
    return group_ != first_;
  }

  __device__ __forceinline__ void wait_if_new_slice() const {
    if (arrives_ & (group_ != first_) & (group_ % S::kGroups == 0))
      wait_for_phase(arrivals_ + group_ / S::kGroups * kBarrierBytes, lap_);
  }

 private:
  bool arrives_;
  unsigned groups_;
  unsigned first_;
  unsigned group_;
  Address arrivals_;
  int lap_;
};

/// The stages of one run of products. A stage is given back when the next is under way.
template <class S>
class StageRun {
 public:
  __device__ explicit StageRun(typename S::Ring& ring) : ring_(ring) {}

  __device__ __forceinline__ SharedOperand take_filters(int of_span = 0) {
    previous_ = current_;
    current_ = ring_.take(of_span);
    return {ring_.address(current_ * S::kStageBytes), S::kSlice * kSlotBytes, kRun * kSlotBytes};
  }

  /// Commits the products so far. `Commits` is how many this stage then has, or 0 to wait for them too.
  template <int Commits = 1>
  __device__ __forceinline__ void give_back_previous() const {
    commit_products();
    wait_for_products<Commits>();
    ring_.give_back(previous_);
  }

  __device__ __forceinline__ void end(typename S::Sums& sums) const {
    wait_for_products<0>();
    pin(sums);
    ring_.give_back(current_);
  }

 private:
  typename S::Ring& ring_;
  int previous_ = kNoStage;
  int current_ = kNoStage;
};

/// In the direct way a warpgroup's 64 rows are one board, which wgmma reads from shared memory.
__device__ inline SharedOperand squares_at(Address board) { return {same_in_warp(board), kRunBytes, kRankBytes}; }

template <class S, int Columns, class Offset>
__device__ __forceinline__ void direct_stage(StageRun<S>& stages, typename S::Sums& sums, const SharedOperand& squares,
                                             Offset squares_offset) {
  const SharedOperand filters = stages.take_filters();
  begin_products();
#pragma unroll
  for (int step = 0; step < S::kSteps; ++step) {
    multiply<Columns>(sums[0], squares.moved_by(squares_offset(step)), filters.moved_by(step * S::kStepBytes));
  }
  stages.give_back_previous();
}

template <class S, int Columns>
__device__ __forceinline__ void convolve_directly(const Room<S>& room, typename S::Ring& ring, typename S::Sums& sums,
                                                  Input input) {
  const SharedOperand board = squares_at(room.board());
  GroupWalk<S> walk(room, input);
  StageRun<S> stages(ring);
  bool more = true;
#pragma unroll 1
  while (more) {
    const SharedOperand squares = board.later(walk.offset());
#pragma unroll
    for (int first = 0; first < S::kGroupsAtOnce * kTaps; first += S::kSteps) {
      direct_stage<S, Columns>(stages, sums, squares, [&](int of_stage) {
        const int step = first + of_stage;
        return step / kTaps * kGroupBytes + step % kTaps / kColumns * kRankBytes + step % kColumns * kSlotBytes;
      });
    }
    more = walk.advance();
    walk.wait_if_new_slice();
  }
  stages.end(sums);
}

// Winograd's F(2, 3) along the ranks makes two ranks from four products, where the direct way takes six. With input
// ranks d0 to d3 and filter rows g0 to g2:
//
//   first pass    a = (d1 + d2) (g0 + g1 + g2) / 2     b = (d2 - d1) (g0 - g1 + g2) / 2
//   butterfly     a, b = a + b, a - b
//   second pass   a += (d0 - d2) g0                    b += (d3 - d1) g2
//
// A warp has four ranks, so its 16 rows are two such tiles of 8 files, and a warpgroup has two boards. The transformed
// inputs are made in registers. A stage is one group and one filter column, for both sets.

/// This lane's row for load_matrices(), so that it gives the warp's first two ranks of the first group.
template <class S>
__device__ Address first_ranks(const Room<S>& room) {
  return room.board() + square_offset(lane() / 16, S::rank(0, 0) + lane() / 8 % 2, lane() % 8);
}

/// The ranks that a warp needs for one stage. Each uint4 is two ranks of the group's first run, then of its second.
template <bool SecondPass>
class Ranks {
 public:
  __device__ __forceinline__ explicit Ranks(Address rows) {
#pragma unroll
    for (int i = 0; i < kLoads; ++i) pairs_[i] = load_matrices(rows + (2 * i - SecondPass) * kRankBytes);
  }

  /// The operand of set `a` or `b` above.
  __device__ __forceinline__ uint4 transformed(int set) const {
    const uint4 low = pairs_[0], middle = pairs_[1], high = pairs_[kLoads - 1];
    uint4 v;
    if constexpr (SecondPass) {
      v = set == 0
              ? uint4{minus(low.x, middle.x), minus(middle.x, high.x), minus(low.z, middle.z), minus(middle.z, high.z)}
              : uint4{minus(middle.y, low.y), minus(high.y, middle.y), minus(middle.w, low.w), minus(high.w, middle.w)};
    } else {
      v = set == 0 ? uint4{plus(low.x, low.y), plus(high.x, high.y), plus(low.z, low.w), plus(high.z, high.w)}
                   : uint4{minus(low.y, low.x), minus(high.y, high.x), minus(low.w, low.z), minus(high.w, high.z)};
    }
    pin(v);
    return v;
  }

 private:
  static constexpr int kLoads = SecondPass ? 3 : 2;
  uint4 pairs_[kLoads];
};

/// A product that takes registers holds up its warp until it starts, so the work between two products must fit under
/// one of them. It is therefore spread over both, and ranks are loaded a stage ahead. Two groups go at a time, so that
/// two sets of registers take turns.
template <class S, int Columns, bool SecondPass>
__device__ __forceinline__ void winograd_pass(const Room<S>& room, typename S::Ring& ring, typename S::Sums& sums,
                                              Input input) {
  constexpr int kStages = S::kGroupsAtOnce * kColumns;
  const Address rows = first_ranks(room) - kSlotBytes;
  GroupWalk<S> walk(room, input);
  Ranks<SecondPass> ranks(rows + walk.offset());
  StageRun<S> stages(ring);
  bool more = true;
#pragma unroll 1
  while (more) {
#pragma unroll
    for (int stage = 0; stage < kStages; ++stage) {
      const uint4 a = ranks.transformed(0);
      const SharedOperand filters = stages.take_filters(stage);
      begin_products();
      multiply<Columns>(sums[0], a, filters.moved_by(0));
      commit_products();

      const uint4 b = ranks.transformed(1);
      const int next = (stage + 1) % kStages;
      if (next == 0) more = walk.advance();
      if (next == 0 && !SecondPass) walk.wait_if_new_slice();
      ranks = Ranks<SecondPass>(rows + walk.offset() + next / kColumns * kGroupBytes + next % kColumns * kSlotBytes);
      begin_products();
      multiply<Columns>(sums[1], b, filters.moved_by(S::kStepBytes));
      stages.template give_back_previous<2>();
    }
  }
  stages.end(sums);
}

template <class S>
__device__ __forceinline__ void butterfly(typename S::Sums& sums) {
#pragma unroll
  for (int i = 0; i < S::kSlice / 2; ++i) {
    sums[0][i] += sums[1][i];
    sums[1][i] = fmaf(-2, sums[1][i], sums[0][i]);
  }
  pin(sums);
}

/// A 3x3 layer, for the first `Columns` channels of the slice.
template <class S, int Columns = S::kSlice>
__device__ __forceinline__ void convolve(const Room<S>& room, typename S::Ring& ring, typename S::Sums& sums,
                                         Input input) {
  if constexpr (S::kWinograd) {
    winograd_pass<S, Columns, false>(room, ring, sums, input);
    butterfly<S>(sums);
    winograd_pass<S, Columns, true>(room, ring, sums, input);
  } else {
    convolve_directly<S, Columns>(room, ring, sums, input);
  }
}

/// A 1x1 layer, its groups in their plain order. The last stages are padded with zero weights, which read some group
/// again. For Winograd it is a filter of g1's middle alone, which leaves nothing for a second pass.
template <class S>
__device__ __forceinline__ void multiply_squares(const Room<S>& room, typename S::Ring& ring, typename S::Sums& sums) {
  constexpr int kGroupsPerTurn = S::kWinograd ? kColumns : S::kSteps;
  for (int block = 0; block < room.run().plan.slices; ++block) {
    if (block != room.slice_number()) wait_for_phase(room.arrival(block), room.arrival_lap());
  }
  const int groups = room.run().channels / kGroup;
  StageRun<S> stages(ring);
#pragma unroll 1
  for (int group = 0; group < groups; group += kGroupsPerTurn) {
    const auto offset = [&](int later) { return group + later < groups ? later * kGroupBytes : 0; };
    if constexpr (S::kWinograd) {
#pragma unroll
      for (int stage = 0; stage < kGroupsPerTurn; ++stage) {
        const Ranks<false> ranks(first_ranks(room) + group * kGroupBytes + offset(stage));
        const uint4 a = ranks.transformed(0), b = ranks.transformed(1);
        const SharedOperand filters = stages.take_filters(stage);
        begin_products();
        multiply<S::kSlice>(sums[0], a, filters.moved_by(0));
        multiply<S::kSlice>(sums[1], b, filters.moved_by(S::kStepBytes));
        stages.template give_back_previous<0>();
      }
    } else {
      direct_stage<S, S::kSlice>(stages, sums, squares_at(room.board() + square_offset(2 * group, 0, 0)), offset);
    }
  }
  stages.end(sums);
  if constexpr (S::kWinograd) butterfly<S>(sums);
}

}  // namespace torre::cuda::resident

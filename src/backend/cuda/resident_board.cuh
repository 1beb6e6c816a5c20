#pragma once

// One board's way through the resident tower, for one slice of the output channels.

#include "backend/cuda/resident_excitation.cuh"
#include "backend/cuda/resident_products.cuh"
#include "backend/cuda/resident_request.cuh"
#include "network/network.h"

namespace torre::cuda::resident {

template <class S>
class Board {
 public:
  __device__ Board(const Room<S>& room, char* memory) : run_(room.run()), room_(room), ring_(run_, memory) {}

  __device__ __forceinline__ void evaluate(const RequestWords<S>& request) {
    request.expand(room_);
    start_from_bias<S>(ring_, sums_);
    room_.sync();

    const int tower_layers = run_.tower_layers();
    for (int layer = 0;; ++layer) {
      if (layer == tower_layers) {
        write_features();
        if (!run_.policy) return write_trunk();
      }
      convolve(room_, ring_, sums_, layer == 0 ? Input::planes : Input::layer);
      const bool closes_block = layer > 0 && layer % 2 == 0;
      if (closes_block && run_.excites) {
        squeeze_and_excite(room_, ring_, sums_);
      } else if (layer == 0 || run_.layout.second_copy == 0) {
        room_.meet();  // after the stem it also shows that every block has cleared its boards
      }
      if (closes_block) add_skip();
      store_layer(layer % 2 == 0);
      if (layer == tower_layers) return write_policy();
    }
  }

 private:
  static constexpr int kPolicyColumns = std::min(S::kSlice, kPolicyChannels);

  /// Calls `visit(set, group)`. A group of a set is 8 sums of a lane, or the four matrices that they are part of.
  template <int Groups = S::kGroups, class Visit>
  static __device__ __forceinline__ void for_each_part(Visit visit) {
#pragma unroll
    for (int part = 0; part < S::kSets * Groups; ++part) visit(part / Groups, part % Groups);
  }

  /// Calls `use(set, group, four packed pairs)`.
  template <class Use>
  __device__ __forceinline__ void for_each_activated_part(Use use) const {
    with_nonlinearity(run_.nonlinearity, [&](auto activated) {
      for_each_part([&](int set, int group) {
        use(set, group,
            packed(sums_[set] + 8 * group, [&](float a, float b) { return guarded<S::kWinograd>(activated(a, b)); }));
      });
    });
  }

  __device__ __forceinline__ void add_skip() {
    for_each_part([&](int set, int group) { add_packed(sums_[set] + 8 * group, skip_[set][group]); });
  }

  __device__ __forceinline__ void store_layer(bool keep_as_skip) {
    room_.start_layer();
    const Address rows = room_.board() + square_offset(room_.slice_number() * S::kRuns + lane() / 16,
                                                       S::rank(0, lane() / 8 % 2), lane() % 8);
    for_each_activated_part([&](int set, int group, uint4 values) {
      store_matrices(rows + set * kRankBytes + group * kGroupBytes, values);
      if (keep_as_skip) skip_[set][group] = values;
    });
    fence_for_async_readers();
    start_from_bias<S>(ring_, sums_);
    room_.sync();
    room_.send_slice();
  }

  /// Writes a part to [board][square][`width`], as far as that reaches. The slices start at channel `first`.
  __device__ __forceinline__ void write_part(void* array, int width, int first, int set, int group,
                                             uint4 values) const {
    const int square = room_.board_number() * kSquares + S::rank(set, 0) * 8 + lane_file();
    const int channel = first + room_.slice_number() * S::kSlice + group * kGroup;
    uint32_t* to = static_cast<uint32_t*>(array) + (square * width + channel) / 2 + lane_pair();
    const int second_rank = S::kSets * 8 * width / 2, second_run = kRun / 2;
    if (channel < width) to[0] = values.x, to[second_rank] = values.y;
    if (channel + kRun < width) to[second_run] = values.z, to[second_rank + second_run] = values.w;
  }

  __device__ __forceinline__ void write_features() {
    let_next_kernel_start();
    for (int first = 0; first < run_.feature_channels; first += run_.channels) {
      multiply_squares(room_, ring_, sums_);
      for_each_activated_part([&](int set, int group, uint4 values) {
        write_part(run_.features, run_.feature_channels, first, set, group, values);
      });
      if (run_.policy || first + run_.channels < run_.feature_channels) start_from_bias<S>(ring_, sums_);
    }
  }

  __device__ __forceinline__ void write_trunk() const {
    for_each_part([&](int set, int group) { write_part(run_.trunk, run_.channels, 0, set, group, skip_[set][group]); });
  }

  __device__ __forceinline__ void write_policy() {
    for (int first = 0; first < kConvolutionPolicyPlanes; first += run_.channels) {
      if (first > 0) start_from_bias<S>(ring_, sums_);
      convolve<S, kPolicyColumns>(room_, ring_, sums_, Input::layer);
      for_each_part<kPolicyColumns / kGroup>([&](int set, int group) {
        write_part(run_.policy, kPolicyChannels, first, set, group,
                   packed(sums_[set] + 8 * group, [](float a, float b) { return pack(a, b); }));
      });
    }
  }

  const ResidentRun& run_;
  Room<S> room_;
  typename S::Ring ring_;
  typename S::Sums sums_;
  uint4 skip_[S::kSets][S::kGroups];  // the block's input, in fp16
};

}  // namespace torre::cuda::resident

#pragma once

// A board's room in shared memory, as seen by the warps that compute one slice of it, and their dealings with the other
// blocks of the cluster.
//
// After a layer each block writes its slice and copies it to the others. The next layer starts on the block's own
// slice, which hides the time that the copies take. Where there is room for only one copy of the board, a *meeting*
// must first show that every block has read it. The squeeze is added up at such a meeting too.
//
// What touches the sums is forced inline, because one real call would move them from registers to memory.

#include "backend/cuda/resident_planes.cuh"
#include "backend/cuda/resident_ring.cuh"

namespace torre::cuda::resident {

/// Who holds what. A lane has file lane / 4 of two ranks for each set of sums, and of each run of 8 channels the pair
/// lane % 4: sums[set][4 * run + 2 * (which of the two ranks) + channel of the pair].
template <int SliceWidth, bool Winograd>
struct Shape {
  static constexpr int kSlice = SliceWidth;
  static constexpr bool kWinograd = Winograd;
  static constexpr Stages kStages{{kSlice, Winograd}};
  static constexpr int kStageBytes = kStages.bytes, kSteps = kStages.steps, kStepBytes = kStages.step_bytes;
  static constexpr int kBiasOffset = kStages.bias_offset, kStemGroups = kStages.stem_groups;
  static constexpr int kSeStages = kStages.se_stages, kSePartBytes = kStages.se_part_bytes;
  static constexpr int kSeBiasOffset = kStages.se_bias_offset, kGroupsAtOnce = kStages.groups_at_once;
  static constexpr int kRuns = kSlice / kRun, kGroups = kSlice / kGroup;
  static constexpr int kSets = Variant{kSlice, Winograd}.boards_per_warpgroup();
  static constexpr int kThreads = kWarpgroup / kSets, kWarps = kThreads / kWarp;

  using Sums = float[kSets][kSlice / 2];
  using Ring = RingReader<kStageBytes, kStages.span>;

  static __device__ int thread() { return threadIdx.x % kThreads; }
  static __device__ int warp() { return thread() / kWarp; }
  static __device__ int rank(int set, int second) { return (2 * warp() + second) * kSets + set; }
};

__device__ inline int lane_file() { return lane() / 4; }
__device__ inline int lane_pair() { return lane() % 4; }

template <class S>
class Room {
 public:
  /// `number` counts the boards of this block.
  __device__ Room(const ResidentRun& run, char* memory, int number, int slice_number)
      : run_(run),
        memory_(memory + run.layout.rooms + number * run.layout.room_bytes),
        number_(number),
        slice_number_(slice_number) {}

  __device__ const ResidentRun& run() const { return run_; }
  __device__ int slice_number() const { return slice_number_; }

  /// In the chunk. Spare rooms of the last block repeat the last board.
  __device__ int board_number() const { return min(cluster_number() * run_.plan.boards + number_, run_.boards - 1); }

  template <class T>
  __device__ T* at(int offset) const {
    return reinterpret_cast<T*>(memory_ + offset);
  }

  __device__ Address address(int offset) const { return address_of(memory_) + offset; }

  /// The copy that holds the newest layer.
  __device__ Address board() const { return address(layers_ % 2 * run_.layout.second_copy); }

  __device__ void sync() const { sync_threads<S::kThreads>(1 + number_); }

  /// The barrier at which that block's slice of the newest layer arrives.
  __device__ Address arrival(int block) const {
    return address(run_.layout.arrivals + (layers_ % 2 * run_.plan.slices + block) * kBarrierBytes);
  }

  __device__ int arrival_lap() const { return (layers_ - 1) / 2 % 2; }

  /// From here on, board() is where the next layer is written.
  __device__ void start_layer() { ++layers_; }

  /// Call it after a sync(). The next block needs this slice last, and the one before needs it first.
  __device__ void send_slice() const {
    constexpr int kBytes = S::kRuns * kRunBytes - kFirstSquare;
    const int slices = run_.plan.slices, distance = lane() * S::kWarps + S::warp() + 1;
    if (distance >= slices) return;
    const int block = slice_number_ - distance + (slice_number_ < distance ? slices : 0);
    const Address slice = board() + square_offset(slice_number_ * S::kRuns, 0, 0);
    copy_in_cluster(in_block(slice, block), slice, kBytes, in_block(arrival(slice_number_), block));
    arrive_expecting(arrival(block), kBytes);
  }

  /// The total of the warps' sums at `index`, in units of T.
  template <class T>
  __device__ T sum_of_warps(int index) const {
    const T* sums = at<T>(run_.layout.warp_sums) + index;
    T total = sums[0];
#pragma unroll
    for (int warp = 1; warp < S::kWarps; ++warp) total = total + sums[warp * SharedLayout::kSumsBytes / sizeof(T)];
    return total;
  }

  /// Returns when every warp of the cluster has done with the board. Each block also sends every block the total of
  /// its warps' sums, which mean something only after a squeeze.
  __device__ void meet() {
    constexpr int kQuads = SharedLayout::kSumsBytes / sizeof(float4);
    sync();
    const int slices = run_.plan.slices;
    if (slices == 1) return;
    const Address meeting = address(run_.layout.meeting);
    if (S::thread() < slices * kQuads) {
      const int quad = S::thread() % kQuads, block = S::thread() / kQuads;
      const Address to = address(run_.layout.slice_sums + (slice_number_ * kQuads + quad) * sizeof(float4));
      store_in_cluster(in_block(to, block), sum_of_warps<float4>(quad), in_block(meeting, block));
    }
    if (S::thread() == S::kThreads - 1) arrive_expecting(meeting, slices * SharedLayout::kSumsBytes);
    wait_for_phase(meeting, meeting_lap_);
    meeting_lap_ ^= 1;
  }

 private:
  const ResidentRun& run_;
  char* memory_;
  int number_;
  int slice_number_;
  unsigned layers_ = 0;
  int meeting_lap_ = 0;
};

}  // namespace torre::cuda::resident

#pragma once

// What the threads of a Winograd transform do together for their board.
//
// The blocks along x share a board. For squeeze-excitation they must pool their sums: there is one, or they form a
// cluster, or a launch of their own has left the sums in device memory. To agree on a unit they always meet.

#include <cooperative_groups.h>

#include "backend/cuda/split_numbers.cuh"
#include "backend/cuda/winograd_kernels.h"
#include "backend/cuda/winograd_math.cuh"

namespace torre::cuda::winograd {

inline constexpr int kSide = kOutputs;
inline constexpr int kEdgeValues = 2 * kSide;
inline constexpr int kLanesPerHidden = 8;

using Tile = float2[kSide][kSide];

template <class T>
using Run = Adjacent<T, kSeRun>;

/// `inputs` are in shared memory.
template <class T>
__device__ float dot_run(const Run<T> run, const float* inputs) {
  float sum = 0;
#pragma unroll
  for (int i = 0; i < kSeRun; i += 4) {
    const float4 x = *reinterpret_cast<const float4*>(inputs + i);
    const float2 low = load_pair(run.values + i), high = load_pair(run.values + i + 2);
    sum += low.x * x.x + low.y * x.y + high.x * x.z + high.y * x.w;
  }
  return sum;
}

/// A barrier for the board's blocks. Loads that `meanwhile` starts do not hold it up.
template <class Meanwhile>
__device__ __forceinline__ void sync_board(Meanwhile meanwhile) {
#if __CUDA_ARCH__ >= 900
  cooperative_groups::this_cluster().barrier_arrive();
  meanwhile();
  cooperative_groups::this_cluster().barrier_wait();
#else
  meanwhile();
  __syncthreads();
#endif
}

/// Writes to the same place in the shared memory of the board's block number `block`.
__device__ inline void share(float* place, int block, float value) {
#if __CUDA_ARCH__ >= 900
  if (gridDim.x > 1) place = cooperative_groups::this_cluster().map_shared_rank(place, block);
#endif
  *place = value;
}

/// Shared memory of a block, in floats. `sharing` blocks send it their sums.
struct SharedLayout {
  __host__ __device__ SharedLayout(int pairs, int sharing, int hidden_width)
      : tile_sums(kTilesPerBoard * kEdgeValues * 2 * pairs),
        vector(tile_sums + (hidden_width > 0 ? kTilesPerBoard * 2 * pairs : 0)),
        partial(vector + (hidden_width > 0 ? 4 * pairs : 0)),
        hidden(partial + sharing * hidden_width),
        end(hidden + hidden_width) {}

  // The edges come first. Before they are needed, their room holds the first runs of the excitation's weights.
  int tile_sums;  // [tile][channel]
  int vector;     // the channels' means, then their gates and offsets
  int partial;    // [block][hidden]: what each block's channels add to the hidden layer
  int hidden;
  int end;
};

__device__ inline int block_threads() { return blockDim.x * kTilesPerBoard; }
__device__ inline int block_thread() { return threadIdx.y * blockDim.x + threadIdx.x; }
__device__ inline int block_width() { return 2 * blockDim.x; }

/// Of the whole board's activations.
__device__ inline float split_unit(const Tile& tile) {
  __shared__ float of_warps[kMostSplitChannels / 2 * kTilesPerBoard / kWarp];
  const int lane = block_thread() % kWarp, warps = block_threads() / kWarp;
  float largest = 0;
#pragma unroll
  for (const auto& rank : tile) {
#pragma unroll
    for (const float2 pair : rank) largest = fmaxf(largest, fmaxf(fabsf(pair.x), fabsf(pair.y)));
  }
  largest = max_over_lanes(largest);
  if (lane < gridDim.x) share(of_warps + blockIdx.x * warps + block_thread() / kWarp, lane, largest);
  sync_board([] {});
  return split::unit_for(max_over_lanes(lane < gridDim.x * warps ? of_warps[lane] : 0));
}

/// A large network's weights have left the cache since their last use, and the excitation would wait for them thrice.
template <class T>
__device__ void prefetch_excitation(const Transform& step) {
  constexpr int kLineBytes = 128;
  const int first = ((blockIdx.y * gridDim.x + blockIdx.x) * block_threads() + block_thread()) * kLineBytes;
  const auto prefetch = [&](const void* array, size_t bytes) {
    if (first < bytes) prefetch_line(static_cast<const char*>(array) + first);
  };
  prefetch(step.se.squeeze, step.se.hidden * step.channels * sizeof(T));
  prefetch(step.se.squeeze_bias, step.se.hidden * sizeof(float));
  prefetch(step.se.excite, 2 * step.se.hidden * step.channels * sizeof(T));
  prefetch(step.se.excite_bias, 2 * step.channels * sizeof(float));
}

/// Takes the tiles' sums from `shared`. Each of kLanesPerHidden lanes calls `send(lane, place, sum)`
/// for what this block adds to a hidden value.
template <class T, class Send>
__device__ void squeeze(const Transform& step, float* shared, const SharedLayout& layout, Send send) {
  const int width = block_width(), thread = block_thread();
  float* means = shared + layout.vector;
  __syncthreads();
  if (thread < width) {
    const float* sums = shared + layout.tile_sums + thread;
    means[thread] = (sums[0] + sums[width] + sums[2 * width] + sums[3 * width]) / kSquares;
  }
  __syncthreads();

#pragma unroll 2
  for (int k = thread / kLanesPerHidden; k < step.se.hidden; k += block_threads() / kLanesPerHidden) {
    const auto* weights =
        static_cast<const Run<T>*>(step.se.squeeze) + (k * step.channels + blockIdx.x * width) / kSeRun;
    const int lane = thread % kLanesPerHidden;
    float sum = 0;
#pragma unroll 4
    for (int c = lane * kSeRun; c < width; c += kLanesPerHidden * kSeRun)
      sum += dot_run(weights[c / kSeRun], means + c);
    send(lane, blockIdx.x * step.se.hidden + k, sum_over_lanes<kLanesPerHidden>(sum));
  }
}

/// A thread makes one gate or offset. It reads what it can while the kernel still waits for its products.
template <class T>
class Excitation {
 public:
  __device__ Excitation(const Transform& step, float* shared) : step_(step), shared_(shared) {}

  __device__ void read_ahead() {
    bias_ = step_.se.excite_bias[output()];
    hidden_bias_ = step_.se.squeeze_bias[min(block_thread(), step_.se.hidden - 1)];
#pragma unroll
    for (int run = 0; run < kKeptRuns; ++run) kept(run) = weights(min(run, step_.se.hidden / kSeRun - 1));
  }

  /// Takes [block][hidden] from `partial`, and leaves [gate or offset][channel] in the vector.
  __device__ void run(const float* partial, const SharedLayout& layout) const {
    const int thread = block_thread(), width = step_.se.hidden;
    float* hidden = shared_ + layout.hidden;
    for (int k = thread; k < width; k += block_threads()) {
      float linear = k == thread ? hidden_bias_ : step_.se.squeeze_bias[k];
#pragma unroll 8
      for (int block = 0; block < gridDim.x; ++block) linear += partial[block * width + k];
      hidden[k] = activate(linear, step_.nonlinearity);
    }
    __syncthreads();

    float sum = bias_;
#pragma unroll
    for (int run = 0; run < kKeptRuns; ++run) {
      if (run * kSeRun < width) sum += dot_run(kept(run), hidden + run * kSeRun);
    }
#pragma unroll 2
    for (int run = kKeptRuns; run * kSeRun < width; ++run) sum += dot_run(weights(run), hidden + run * kSeRun);
    shared_[layout.vector + thread] = makes_gate() ? sigmoid(sum) : sum;
    __syncthreads();
  }

 private:
  static constexpr int kKeptRuns = kEdgeValues * sizeof(float2) / sizeof(Run<T>);

  static __device__ bool makes_gate() { return block_thread() < block_width(); }

  __device__ int output() const {
    return blockIdx.x * block_width() + block_thread() + (makes_gate() ? 0 : step_.channels - block_width());
  }

  __device__ Run<T> weights(int run) const {
    return static_cast<const Run<T>*>(step_.se.excite)[run * 2 * step_.channels + output()];
  }

  __device__ Run<T>& kept(int run) const {
    return reinterpret_cast<Run<T>*>(shared_)[run * block_threads() + block_thread()];
  }

  const Transform& step_;
  float* shared_;
  float bias_;
  float hidden_bias_;
};

}  // namespace torre::cuda::winograd

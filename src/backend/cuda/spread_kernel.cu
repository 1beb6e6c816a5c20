#include "backend/cuda/kernel_support.cuh"
#include "backend/cuda/spread_kernel.h"

#if __CUDA_ARCH__ >= 800
#include "backend/cuda/portable_steps.cuh"
#endif

// Block (x, y) computes output group x of one board. Its first warp is the finisher, and the others are the workers.
//
// A fence and a flag would each add a trip to the L2 cache, so a parcel's words announce themselves: each is written
// once, inverted, over a zero. No word is all ones, since arithmetic gives another pattern for every NaN. The launch is
// cooperative, so the block that a word is awaited from is running.

namespace torre::cuda::portable {
namespace {

struct SpreadRun {
  ResidentJob job;
  Weights weights;
  SpreadLayout layout;
  char* parcels;
  int first_board;
};

#if __CUDA_ARCH__ >= 800
constexpr int kSumRuns = kSquares * kGroup / 4;  // of four floats, for each worker

__device__ uint4 inverted(uint4 words) { return {~words.x, ~words.y, ~words.z, ~words.w}; }
__device__ bool has_arrived(uint4 words) { return min(min(words.x, words.y), min(words.z, words.w)) != 0; }

__device__ void send(uint4* to, uint4 words) {
  asm volatile("st.relaxed.gpu.global.v4.b32 [%0], {%1, %2, %3, %4};" ::"l"(to), "r"(~words.x), "r"(~words.y),
               "r"(~words.z), "r"(~words.w)
               : "memory");
}

__device__ uint4 look_at(const uint4* place) {
  uint4 words;
  asm volatile("ld.relaxed.gpu.global.v4.b32 {%0, %1, %2, %3}, [%4];"
               : "=r"(words.x), "=r"(words.y), "=r"(words.z), "=r"(words.w)
               : "l"(place)
               : "memory");
  return words;
}

/// What a lane awaits: the first `count` of `Most` runs, `Stride` runs apart.
template <int Most, int Stride>
class Inbox {
 public:
  __device__ __forceinline__ void ask(const uint4* first, int count = Most) {
    first_ = first, count_ = count;
#pragma unroll
    for (int i = 0; i < Most; ++i) runs_[i] = i < count ? look_at(first + i * Stride) : inverted({});
  }

  /// Calls `use(number, words)` once all have arrived. Runs past the count are zeros.
  template <class Use>
  __device__ __forceinline__ void receive(Use use) {
    while (!complete()) ask(first_, count_);
    __syncwarp();
#pragma unroll
    for (int i = 0; i < Most; ++i) use(i, inverted(runs_[i]));
  }

 private:
  __device__ __forceinline__ bool complete() const {
    bool all = true;
#pragma unroll
    for (const uint4& run : runs_) all &= has_arrived(run);
    return all;
  }

  const uint4* first_;
  int count_;
  uint4 runs_[Most];
};

/// The 3x3 layers in which this block has outputs.
__device__ int own_layers(const ResidentJob& job) {
  return job.tower_layers() + (!job.policy ? 0 : blockIdx.x * kGroup < kConvolutionPolicyPlanes ? 2 : 1);
}

/// What both kinds of warp know.
class Member {
 protected:
  static constexpr int kParcelRuns = kParcelBytes / sizeof(uint4);

  __device__ Member(const SpreadRun& run, char* memory) : run_(run), job_(run.job), memory_(memory) {}

  static __device__ int groups() { return gridDim.x; }
  static __device__ int workers() { return blockDim.x / kWarp - 1; }
  __device__ int board() const { return run_.first_board + blockIdx.y; }

  __device__ uint4* parcel(int layer, int group) const {
    return reinterpret_cast<uint4*>(run_.parcels + parcel_bytes(job_, board())) +
           (layer * groups() + group) * kParcelRuns;
  }

  __device__ float4* sums_of(int worker) const {
    return reinterpret_cast<float4*>(memory_ + run_.layout.sums) + worker * kSumRuns;
  }

  /// The whole block adds up the workers' sums in the first worker's place.
  __device__ __forceinline__ void pool_sums() const {
    sync_block();
    for (int i = threadIdx.x; i < kSumRuns; i += blockDim.x) {
      float4 total = sums_of(0)[i];
#pragma unroll
      for (int worker = 1; worker < kMostWorkers; ++worker) {
        if (worker < workers()) total = total + sums_of(worker)[i];
      }
      sums_of(0)[i] = total;
    }
    sync_block();
  }

  const SpreadRun& run_;
  const ResidentJob& job_;
  char* memory_;
};

/// Multiplies every workers()-th input group. The filters of its next are on their way meanwhile.
class Worker : Member {
 public:
  __device__ Worker(const SpreadRun& run, char* memory) : Member(run, memory) {
    for (int column = 0; column < kColumns; ++column) fetch_taps(0, number(), column);
  }

  __device__ __forceinline__ void convolve(int layer) const {
    Points points[1] = {};
    for_each_input(layer, [&](int input, Address group) {
      multiply_group(points, slots(), group, 0, [&](int column) { fetch_taps(layer, input + workers(), column); });
    });
    RowSums sums;
    sum_points(points[0], {}, sums);
    hand_over(sums);
  }

  /// For the outputs from `first` on.
  __device__ __forceinline__ void make_features(int layer, int first) const {
    const uint4* weights =
        static_cast<const uint4*>(run_.weights.per_square) + (first / kGroup * groups() + blockIdx.x) * kWarp + lane();
    RowSums sums = {};
    for_each_input(layer, [&](int input, Address group) {
      multiply_squares(sums, __ldg(weights + input * groups() * kWarp), group);
    });
    hand_over(sums);
  }

 private:
  static __device__ int number() { return threadIdx.x / kWarp - 1; }

  static __device__ int inputs_of(int layer) { return layer == 0 ? kStemGroups : groups(); }

  __device__ uint4* slots() const {
    return reinterpret_cast<uint4*>(memory_ + run_.layout.taps) + number() * kColumns * kColumnRuns + lane();
  }

  /// An `input` past the layer's last stands for the worker's first of the next layer.
  __device__ __forceinline__ void fetch_taps(int layer, int input, int column) const {
    if (input >= inputs_of(layer)) ++layer, input = number();
    const int earlier = layer == 0 ? 0 : kStemGroups + (layer - 1) * groups();
    const uint4* taps = static_cast<const uint4*>(run_.weights.filters) +
                        ((((earlier + input) * kColumns + column) * groups() + blockIdx.x) * kColumnRuns + lane());
    if (layer < own_layers(job_)) start_column_copy(slots() + column * kColumnRuns, taps);
    end_copy_group();
  }

  /// Calls `use(input group, its place)`. The stem finds all its groups in place.
  template <class Use>
  __device__ __forceinline__ void for_each_input(int layer, Use use) const {
    const bool stem = layer == 0;
    Inbox<kRankPairs, kWarp> inbox;
    if (!stem) inbox.ask(parcel(layer - 1, number()) + lane());
#pragma unroll 1
    for (int input = number(); input < inputs_of(layer); input += workers()) {
      char* group = memory_ + (stem ? input : number()) * kGroupBytes;
      if (!stem) {
        inbox.receive([&](int pair, uint4 part) { store_part(group, pair, part); });
        if (input + workers() < groups()) inbox.ask(parcel(layer - 1, input + workers()) + lane());
        __syncwarp();
      }
      use(input, address_of(group));
    }
  }

  __device__ __forceinline__ void hand_over(const RowSums& sums) const {
#pragma unroll
    for (int i = 0; i < kSquares / 2; i += 4)
      sums_of(number())[i / 4 * kWarp + lane()] = {sums[i], sums[i + 1], sums[i + 2], sums[i + 3]};
    pool_sums();
    sync_block();  // the finisher has done with them
  }
};

/// Does everything between two layers' products. What it reads is asked for before it waits for the sums.
class Finisher : Member {
 public:
  __device__ Finisher(const SpreadRun& run, char* memory)
      : Member(run, memory),
        excitation_(static_cast<const half*>(run.weights.excitations)),
        biases_(run.weights.biases) {}

  __device__ __forceinline__ void convolve(int layer) {
    const int tower_layers = job_.tower_layers();
    const bool closes_block = layer > 0 && layer < tower_layers && layer % 2 == 0;
    // Whoever looks for a parcel that has left the cache would wait for main memory.
    if (layer < tower_layers && lane() < kParcelRuns / 8) prefetch_line(parcel(layer + 1, blockIdx.x) + 8 * lane());
    RowSums sums;
    if (closes_block && job_.excites) {
      take_and_excite(layer, sums);
    } else {
      take(sums);
    }
    if (closes_block) add_skip(sums, skip_);

    Parts values;
    if (layer > tower_layers) {
      round_sums(sums, values);
      write_out(job_.policy, kPolicyChannels, board(), blockIdx.x * kGroup, values);
    } else {
      activate_sums(sums, job_.nonlinearity, values);
      for_each_pair([&](int pair) {
        send(parcel(layer, blockIdx.x) + pair * kWarp + lane(), by_squares(values[pair]));
        if (layer % 2 == 0) skip_[pair] = values[pair];
      });
      if (layer + 1 == tower_layers && !job_.policy)
        write_out(job_.trunk, job_.channels, board(), blockIdx.x * kGroup, values);
    }
    const int feature_passes = layer + 1 == tower_layers ? divide_up(job_.feature_channels, job_.channels) : 0;
    biases_ += (1 + feature_passes) * bias_count(job_.channels);
    sync_block();
  }

  __device__ __forceinline__ void make_features(int /*layer*/, int first) {
    RowSums sums;
    take(sums, run_.weights.biases + (job_.tower_layers() + first / job_.channels) * bias_count(job_.channels));
    Parts values;
    activate_sums(sums, job_.nonlinearity, values);
    write_out(job_.features, job_.feature_channels, board(), first + blockIdx.x * kGroup, values);
    sync_block();
  }

 private:
  __device__ __forceinline__ void take(RowSums& sums) const { take(sums, biases_); }

  __device__ __forceinline__ void take(RowSums& sums, const float* biases) const {
    const float2 own = row_biases(biases, job_.channels, 0, blockIdx.x);
    pool_sums();
#pragma unroll
    for (int i = 0; i < kSquares / 2; i += 4) {
      const float4 four = sums_of(0)[i / 4 * kWarp + lane()];
      sums[i] = four.x + own.x, sums[i + 1] = four.y + own.x;
      sums[i + 2] = four.z + own.y, sums[i + 3] = four.w + own.y;
    }
  }

  __device__ __forceinline__ void take_and_excite(int layer, RowSums& sums) {
    const Excitation excitation(excitation_, biases_, job_.channels, blockIdx.x);
    excitation_ += excitation_count(job_.channels);
    take(sums);
    Squeeze squeeze;
    squeeze.add(sums, excitation.squeeze);
    const float4 own = squeeze.pooled();

    // Lane 4g + t brings run g from every fourth block.
    const int run = kParcelValueBytes / sizeof(uint4) + lane() / 4, first = lane() % 4;
    if (first == 0) send(parcel(layer, blockIdx.x) + run, reinterpret_cast<const uint4&>(own));
    Inbox<kWidestSpread / kGroup / 4, 4 * kParcelRuns> inbox;
    inbox.ask(parcel(layer, first) + run, divide_up(groups() - first, 4));
    float4 four{};
    inbox.receive([&](int, uint4 words) { four = four + reinterpret_cast<const float4&>(words); });
    four = {sum_over_lanes<4>(four.x), sum_over_lanes<4>(four.y), sum_over_lanes<4>(four.z), sum_over_lanes<4>(four.w)};
    const float total = first == 0 ? four.x : first == 1 ? four.y : first == 2 ? four.z : four.w;
    excitation.apply(sums, hidden_operands(total / kSquares + excitation.own_hidden_bias, job_.nonlinearity));
  }

  const half* excitation_;
  const float* biases_;
  Parts skip_;  // the block's input
};

/// Both kinds of warp take the same steps, and meet at the same barriers.
template <class Warp>
__device__ __forceinline__ void evaluate(Warp warp, const SpreadRun& run, char* memory) {
  const ResidentJob& job = run.job;
  read_requests<1>(memory, run.layout.request, 0, blockDim.x / kSquares * kSquares,
                   [&](int) { return job.requests + run.first_board + blockIdx.y; });
  const int tower_layers = job.tower_layers(), own = blockIdx.x * kGroup;
#pragma unroll 1
  for (int layer = 0; layer < own_layers(job); ++layer) {
    warp.convolve(layer);
    if (layer + 1 != tower_layers) continue;
    let_next_kernel_start();
#pragma unroll 1
    for (int first = 0; first + own < job.feature_channels; first += job.channels) warp.make_features(layer + 1, first);
  }
}
#endif

__global__ __launch_bounds__((1 + kMostWorkers) * kWarp) void spread_kernel(const __grid_constant__ SpreadRun run) {
#if __CUDA_ARCH__ >= 800
  extern __shared__ __align__(16) char memory[];
  if (threadIdx.x < kWarp) {
    evaluate(Finisher(run, memory), run, memory);
  } else {
    evaluate(Worker(run, memory), run, memory);
  }
  wait_for_copies();
#endif
}

}  // namespace

void run_spread_tower(const ResidentJob& job, const Weights& weights, const SpreadPlan& plan, void* parcels,
                      cudaStream_t stream) {
  const SpreadLayout layout(plan.workers);
  for (int first = 0; first < job.boards; first += plan.wave) {
    launch("running the spread tower", spread_kernel,
           {.grid = dim3(job.channels / kGroup, std::min(plan.wave, job.boards - first)),
            .block = dim3((1 + plan.workers) * kWarp),
            .shared_bytes = layout.bytes,
            .cooperative = true},
           {stream}, SpreadRun{job, weights, layout, static_cast<char*>(parcels), first});
  }
}

KernelFile inspect_spread_kernel() { return inspect(spread_kernel); }

void prepare_spread_kernel(int shared_bytes) { allow_shared_bytes(spread_kernel, shared_bytes); }

}  // namespace torre::cuda::portable

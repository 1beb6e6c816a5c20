#include "backend/cuda/kernel_support.cuh"
#include "backend/cuda/portable_kernel.h"

#if __CUDA_ARCH__ >= 800
#include "backend/cuda/resident_planes.cuh"
#include "backend/cuda/row_excitation.cuh"
#endif

// The weights are mma.sync's first operand and a rank its second. GeForce cards are short of tensor cores, so two ranks
// are made from four products with Winograd's F(2, 3). With input ranks d0 to d3 and filter rows g0 to g2:
//
//   m0 = (d2 - d0) u0    u0 = -g0                  first rank  = m0 + m1 + m2
//   m1 = (d1 + d2) u1    u1 = (g0 + g1 + g2) / 2   second rank = m1 - m2 - m3
//   m2 = (d2 - d1) u2    u2 = u3 - u0 - u1, which is worked out here to spare its bytes
//   m3 = (d1 - d3) u3    u3 = g2

namespace torre::cuda::portable {
namespace {

using resident::kGroup;

#if __CUDA_ARCH__ >= 800
using resident::kColumns;
using resident::kGroupBytes;
using resident::kRankBytes;
using resident::kRun;
using resident::kRunBytes;
using resident::kSlotBytes;
using resident::square_offset;

constexpr int kRankPairs = 4;
constexpr int kPoints = 4;

__device__ uint2 operator+(uint2 a, uint2 b) { return {plus(a.x, b.x), plus(a.y, b.y)}; }
__device__ uint2 operator-(uint2 a, uint2 b) { return {minus(a.x, b.x), minus(a.y, b.y)}; }
__device__ uint4 operator-(uint4 a, uint4 b) {
  return {minus(a.x, b.x), minus(a.y, b.y), minus(a.z, b.z), minus(a.w, b.w)};
}

/// One group of a board, as second operands.
class Ranks {
 public:
  /// `rows` is as Warp::first_ranks() gives it.
  __device__ __forceinline__ explicit Ranks(Address rows) {
#pragma unroll
    for (int i = 0; i < kRankPairs; ++i) pairs_[i] = load_matrices(rows + 2 * i * kRankBytes);
  }

  __device__ uint2 operator[](int rank) const {
    const uint4 two = pairs_[rank / 2];
    return rank % 2 == 0 ? uint2{two.x, two.y} : uint2{two.z, two.w};
  }

  __device__ __forceinline__ uint2 transformed(int pair, int point) const {
    const Ranks& ranks = *this;
    const uint2 d1 = ranks[2 * pair], d2 = ranks[2 * pair + 1];
    if (point == 0) return pair == 0 ? d2 : d2 - ranks[2 * pair - 1];
    if (point == 3) return pair == kRankPairs - 1 ? d1 : d1 - ranks[2 * pair + 2];
    return point == 1 ? d1 + d2 : d2 - d1;
  }

 private:
  uint4 pairs_[kRankPairs];
};

/// One warp's way through the tower, for its group of the output channels.
template <int Boards>
class Warp {
 public:
  __device__ Warp(const ResidentJob& job, const Weights& weights, const SharedLayout& layout, char* memory)
      : job_(job),
        layout_(layout),
        memory_(memory),
        filters_(static_cast<const uint4*>(weights.filters) + 3 * kWarp * group() + lane()),
        per_square_(static_cast<const uint4*>(weights.per_square) + threadIdx.x),
        excitation_(static_cast<const half*>(weights.excitations)),
        biases_(weights.biases) {}

  __device__ __forceinline__ void evaluate() {
    for (int column = 0; column < kColumns; ++column) fetch_taps(column);
    read_requests();

    const int tower_layers = 1 + 2 * job_.blocks;
    for (int layer = 0;; ++layer) {
      if (layer == tower_layers) {
        write_features();
        if (!job_.policy)
          return write_out(job_.trunk, job_.channels, 0, [&](int board, int i) { return skip_[board][i]; });
      }
      // The policy's last layer may take several passes.
      const int first_plane = (layer - tower_layers - 1) * job_.channels;
      if (first_plane >= 0 && first_plane + group() * kGroup >= kConvolutionPolicyPlanes) return;
      convolve(layer == 0 ? kStemGroups : job_.channels / kGroup);
      const bool closes_block = layer > 0 && layer % 2 == 0;
      if (first_plane >= 0) {
        write_out(job_.policy, kPolicyChannels, first_plane, [&](int board, int i) {
          return packed(sums_[board] + 8 * i, [](float a, float b) { return pack(a, b); });
        });
      } else {
        if (closes_block && job_.excites) {
          excite();
        } else {
          __syncthreads();
        }
        if (closes_block) for_each_part([&](int board, int i) { add_packed(sums_[board] + 8 * i, skip_[board][i]); });
        store_layer(layer % 2 == 0);
      }
      biases_ += bias_count(job_.channels);
    }
  }

 private:
  static __device__ int group() { return threadIdx.x / kWarp; }

  /// Calls `visit(board, pair of ranks)`.
  template <class Visit>
  static __device__ __forceinline__ void for_each_part(Visit visit) {
#pragma unroll
    for (int part = 0; part < Boards * kRankPairs; ++part) visit(part / kRankPairs, part % kRankPairs);
  }

  /// In the chunk. A spare board of the last block repeats the last.
  __device__ int board_number(int board) const { return min(blockIdx.x * Boards + board, job_.boards - 1); }

  /// The lane's place for a filter column's first tap. No other lane touches it.
  __device__ uint4* slot_of(int column) const {
    return reinterpret_cast<uint4*>(memory_ + layout_.taps) + (group() * kColumns + column) * 3 * kWarp + lane();
  }

  /// The next column of the stream, be it of the next layer.
  __device__ __forceinline__ void fetch_taps(int column) {
#pragma unroll
    for (int row = 0; row < 3; ++row) start_copy(address_of(slot_of(column) + row * kWarp), filters_ + row * kWarp);
    end_copy_group();
    filters_ += 3 * blockDim.x;
  }

  /// Of the lane's two rows.
  __device__ float2 bias(int part) const {
    const float* first = biases_ + part * job_.channels + group() * kGroup + lane() / 4;
    return {__ldg(first), __ldg(first + kRun)};
  }

  __device__ __forceinline__ void read_requests() const {
    const auto words = [&](int board) { return memory_ + layout_.requests + board * SharedLayout::kRequestBytes; };
    constexpr int kQuads = SharedLayout::kRequestBytes / sizeof(uint4);
    for (int i = threadIdx.x; i < Boards * kQuads; i += blockDim.x) {
      start_copy(address_of(words(0)) + i * sizeof(uint4),
                 reinterpret_cast<const uint4*>(job_.requests + board_number(i / kQuads)) + i % kQuads);
    }
    for (int i = threadIdx.x; i < layout_.requests / kSlotBytes; i += blockDim.x)
      reinterpret_cast<uint4*>(memory_)[i] = {};
    wait_for_copies();
    __syncthreads();
    for (int board = 0; board < Boards; ++board) {
      resident::write_planes<true>(words(board), memory_ + board * layout_.board_bytes, threadIdx.x, blockDim.x);
    }
    __syncthreads();
  }

  /// For load_matrices(), so that it gives both runs of the first group's first rank, then of its second.
  __device__ Address first_ranks() const {
    return address_of(memory_) + square_offset(lane() / 8 % 2, lane() / 16, lane() % 8);
  }

  __device__ __forceinline__ void convolve(int groups) {
    const float2 biases = bias(0);
    float4 points[Boards][kRankPairs][kPoints] = {};
    Address rows = first_ranks() - kSlotBytes;
#pragma unroll 1
    for (int left = groups; left > 0; --left, rows += kGroupBytes) {
#pragma unroll
      for (int column = 0; column < kColumns; ++column) {
        wait_for_copies<kColumns - 1>();
        const uint4* slot = slot_of(column);
        const uint4 u0 = slot[0], u1 = slot[kWarp], u3 = slot[2 * kWarp];
        const uint4 taps[kPoints] = {u0, u1, u3 - u0 - u1, u3};
#pragma unroll
        for (int board = 0; board < Boards; ++board) {
          const Ranks ranks(rows + board * layout_.board_bytes + column * kSlotBytes);
          if (board == 0) fetch_taps(column);
#pragma unroll
          for (int i = 0; i < kPoints * kRankPairs; ++i) {
            const int point = i / kRankPairs, pair = i % kRankPairs;
            warp_multiply(points[board][pair][point], taps[point], ranks.transformed(pair, point));
          }
        }
      }
    }
    for_each_part([&](int board, int pair) {
#pragma unroll
      for (int i = 0; i < 4; ++i) {
        const auto m = [&](int point) { return (&points[board][pair][point].x)[i]; };
        const float both = m(1) + (i < 2 ? biases.x : biases.y);
        sums_[board][8 * pair + i] = m(0) + both + m(2);
        sums_[board][8 * pair + 4 + i] = both - m(2) - m(3);
      }
    });
  }

  /// A 1x1 layer.
  __device__ __forceinline__ void multiply_squares() {
    const float2 biases = bias(0);
#pragma unroll
    for (int i = 0; i < Boards * kSquares / 2; ++i) sums_[i / 32][i % 32] = i % 4 < 2 ? biases.x : biases.y;
#pragma unroll 4
    for (int from = 0; from < job_.channels / kGroup; ++from) {
      const uint4 weights = __ldg(per_square_ + from * blockDim.x);
#pragma unroll
      for (int board = 0; board < Boards; ++board) {
        const Ranks ranks(first_ranks() + board * layout_.board_bytes + from * kGroupBytes);
#pragma unroll
        for (int rank = 0; rank < 8; ++rank) warp_multiply(sums_[board] + 4 * rank, weights, ranks[rank]);
      }
    }
  }

  /// Includes the barrier after which no warp reads the boards.
  __device__ __forceinline__ void excite() {
    const auto weights = [&](int part) { return ExcitationWeights(excitation_, job_.channels, part, group()); };
    const int warps = job_.channels / kGroup;
    float* warp_sums = reinterpret_cast<float*>(memory_ + layout_.warp_sums);
    const ExcitationWeights squeeze_weights = weights(0), gates = weights(1), offsets = weights(2);
    const float2 gate_bias = bias(1), offset_bias = bias(2);
    const float own_bias = hidden_bias(biases_, job_.channels);
#pragma unroll
    for (int board = 0; board < Boards; ++board) {
      Squeeze squeeze;
      squeeze.add(sums_[board], squeeze_weights);
      squeeze.write(warp_sums + board * warps * kSeHidden);
    }
    __syncthreads();
#pragma unroll
    for (int board = 0; board < Boards; ++board) {
      const uint4 hidden = hidden_of_warps(warp_sums + board * warps * kSeHidden, warps, own_bias, job_.nonlinearity);
      gate_rows(sums_[board], excited(hidden, gates, gate_bias), excited(hidden, offsets, offset_bias));
    }
    excitation_ += excitation_count(job_.channels);
  }

  __device__ __forceinline__ void activate_all(uint4 (&values)[Boards][kRankPairs]) const {
    with_nonlinearity(job_.nonlinearity, [&](auto activated) {
      for_each_part([&](int board, int i) {
        values[board][i] =
            packed(sums_[board] + 8 * i, [&](float a, float b) { return guarded<true>(activated(a, b)); });
      });
    });
  }

  /// Calls `use(run, rank, two channels)` for the lane's square of each of a part's matrices.
  template <class Use>
  static __device__ __forceinline__ void for_each_matrix(int i, uint4 part, Use use) {
    use(0, 2 * i, transposed(part.x)), use(1, 2 * i, transposed(part.y));
    use(0, 2 * i + 1, transposed(part.z)), use(1, 2 * i + 1, transposed(part.w));
  }

  __device__ __forceinline__ void store_layer(bool keep_as_skip) {
    uint4 values[Boards][kRankPairs];
    activate_all(values);
    char* first = memory_ + square_offset(2 * group(), 0, 0) + lane() * sizeof(uint32_t);
    for_each_part([&](int board, int i) {
      for_each_matrix(i, values[board][i], [&](int run, int rank, uint32_t pair) {
        *reinterpret_cast<uint32_t*>(first + board * layout_.board_bytes + run * kRunBytes + rank * kRankBytes) = pair;
      });
    });
    if (keep_as_skip) for_each_part([&](int board, int i) { skip_[board][i] = values[board][i]; });
    __syncthreads();
  }

  /// Writes to [board][square][`width`], as far as that reaches. The groups start at channel `first`.
  template <class Part>
  __device__ __forceinline__ void write_out(void* array, int width, int first, Part part) const {
    const int channel = first + group() * kGroup + lane() % 4 * 2;
    for_each_part([&](int board, int i) {
      half* to = static_cast<half*>(array) + (board_number(board) * kSquares + lane() / 4) * width + channel;
      for_each_matrix(i, part(board, i), [&](int run, int rank, uint32_t pair) {
        if (channel + run * kRun < width) *reinterpret_cast<uint32_t*>(to + 8 * rank * width + run * kRun) = pair;
      });
    });
  }

  __device__ __forceinline__ void write_features() {
    let_next_kernel_start();
    const int groups = job_.channels / kGroup;
#pragma unroll 1
    for (int first = 0; first < job_.feature_channels; first += job_.channels) {
      if (first + group() * kGroup < job_.feature_channels) {
        multiply_squares();
        uint4 values[Boards][kRankPairs];
        activate_all(values);
        write_out(job_.features, job_.feature_channels, first, [&](int board, int i) { return values[board][i]; });
      }
      per_square_ += groups * blockDim.x;
      biases_ += bias_count(job_.channels);
    }
  }

  const ResidentJob& job_;
  const SharedLayout& layout_;
  char* memory_;
  const uint4* filters_;
  const uint4* per_square_;
  const half* excitation_;
  const float* biases_;
  RowSums sums_[Boards];
  uint4 skip_[Boards][kRankPairs];  // the block's input, in fp16
};
#endif

template <int Boards>
__global__ __launch_bounds__(most_channels(Boards) / kGroup *
                             kWarp) void tower_kernel(const __grid_constant__ ResidentJob job, const Weights weights,
                                                      const __grid_constant__ SharedLayout layout) {
#if __CUDA_ARCH__ >= 800
  extern __shared__ __align__(16) char memory[];
  Warp<Boards>(job, weights, layout, memory).evaluate();
  wait_for_copies();
#endif
}

const std::array kTowerKernels = {tower_kernel<1>, tower_kernel<2>};

}  // namespace

void run_tower(const ResidentJob& job, const Weights& weights, int boards_per_block, cudaStream_t stream) {
  const SharedLayout layout(job.channels, boards_per_block);
  launch("running the resident tower", kTowerKernels[boards_per_block - 1],
         {dim3(divide_up(job.boards, boards_per_block)), dim3(job.channels / kGroup * kWarp), layout.bytes}, {stream},
         job, weights, layout);
}

KernelFile inspect_kernel() { return inspect(kTowerKernels[0]); }

void prepare_kernels(int shared_bytes, int share) {
  for (const auto kernel : kTowerKernels) {
    allow_shared_bytes(kernel, shared_bytes);
    gpu::check(cudaFuncSetAttribute(kernel, cudaFuncAttributePreferredSharedMemoryCarveout, share),
               "setting aside shared memory");
  }
}

}  // namespace torre::cuda::portable

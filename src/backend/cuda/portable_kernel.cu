#include "backend/cuda/kernel_support.cuh"
#include "backend/cuda/portable_kernel.h"

#if __CUDA_ARCH__ >= 800
#include "backend/cuda/portable_steps.cuh"
#endif

namespace torre::cuda::portable {
namespace {

#if __CUDA_ARCH__ >= 800
/// One warp's way through the tower, for its group of the output channels.
template <int Boards>
class Warp {
 public:
  __device__ Warp(const ResidentJob& job, const Weights& weights, const SharedLayout& layout, char* memory)
      : job_(job),
        layout_(layout),
        memory_(memory),
        filters_(static_cast<const uint4*>(weights.filters) + kColumnRuns * group() + lane()),
        per_square_(static_cast<const uint4*>(weights.per_square) + threadIdx.x),
        excitation_(static_cast<const half*>(weights.excitations)),
        biases_(weights.biases) {}

  __device__ __forceinline__ void evaluate() {
    for (int column = 0; column < kColumns; ++column) fetch_taps(column);
    read_requests<Boards>(memory_, layout_.requests, layout_.board_bytes, blockDim.x,
                          [&](int board) { return job_.requests + board_number(board); });

    const int tower_layers = job_.tower_layers();
    for (int layer = 0;; ++layer) {
      if (layer == tower_layers) {
        write_features();
        if (!job_.policy)
          return for_each_board([&](int board) { write(job_.trunk, job_.channels, board, 0, skip_[board]); });
      }
      // The policy's last layer may take several passes.
      const int first_plane = (layer - tower_layers - 1) * job_.channels;
      if (first_plane >= 0 && first_plane + group() * kGroup >= kConvolutionPolicyPlanes) return;
      convolve(layer == 0 ? kStemGroups : job_.channels / kGroup);
      const bool closes_block = layer > 0 && layer % 2 == 0;
      if (first_plane >= 0) {
        for_each_board([&](int board) {
          Parts values;
          round_sums(sums_[board], values);
          write(job_.policy, kPolicyChannels, board, first_plane, values);
        });
      } else {
        if (closes_block && job_.excites) {
          excite();
        } else {
          __syncthreads();
        }
        if (closes_block) for_each_board([&](int board) { add_skip(sums_[board], skip_[board]); });
        store_layer(layer % 2 == 0);
      }
      biases_ += bias_count(job_.channels);
    }
  }

 private:
  static __device__ int group() { return threadIdx.x / kWarp; }

  template <class Visit>
  static __device__ __forceinline__ void for_each_board(Visit visit) {
#pragma unroll
    for (int board = 0; board < Boards; ++board) visit(board);
  }

  /// In the chunk. A spare board of the last block repeats the last.
  __device__ int board_number(int board) const { return min(blockIdx.x * Boards + board, job_.boards - 1); }

  __device__ uint4* slots() const {
    return reinterpret_cast<uint4*>(memory_ + layout_.taps) + group() * kColumns * kColumnRuns + lane();
  }

  /// The next column of the stream, be it of the next layer.
  __device__ __forceinline__ void fetch_taps(int column) {
    start_column_copy(slots() + column * kColumnRuns, filters_);
    end_copy_group();
    filters_ += 3 * blockDim.x;
  }

  __device__ float2 own_biases() const { return row_biases(biases_, job_.channels, 0, group()); }

  __device__ __forceinline__ void convolve(int groups) {
    const float2 biases = own_biases();
    Points points[Boards] = {};
    Address input = address_of(memory_);
#pragma unroll 1
    for (int left = groups; left > 0; --left, input += kGroupBytes)
      multiply_group(points, slots(), input, layout_.board_bytes, [&](int column) { fetch_taps(column); });
    for_each_board([&](int board) { sum_points(points[board], biases, sums_[board]); });
  }

  /// Includes the barrier after which no warp reads the boards.
  __device__ __forceinline__ void excite() {
    const Excitation excitation(excitation_, biases_, job_.channels, group());
    const int warps = job_.channels / kGroup;
    const auto warp_sums = [&](int board) {
      return reinterpret_cast<float*>(memory_ + layout_.warp_sums) + board * warps * kSeHidden;
    };
    for_each_board([&](int board) {
      Squeeze squeeze;
      squeeze.add(sums_[board], excitation.squeeze);
      squeeze.write(warp_sums(board));
    });
    __syncthreads();
    for_each_board([&](int board) {
      excitation.apply(sums_[board],
                       hidden_of_warps(warp_sums(board), warps, excitation.own_hidden_bias, job_.nonlinearity));
    });
    excitation_ += excitation_count(job_.channels);
  }

  __device__ __forceinline__ void store_layer(bool keep_as_skip) {
    for_each_board([&](int board) {
      Parts values;
      activate_sums(sums_[board], job_.nonlinearity, values);
      for_each_pair([&](int pair) {
        store_part(memory_ + board * layout_.board_bytes + group() * kGroupBytes, pair, by_squares(values[pair]));
        if (keep_as_skip) skip_[board][pair] = values[pair];
      });
    });
    __syncthreads();
  }

  /// The groups start at channel `first`.
  __device__ __forceinline__ void write(void* array, int width, int board, int first, const Parts& values) const {
    write_out(array, width, board_number(board), first + group() * kGroup, values);
  }

  __device__ __forceinline__ void write_features() {
    let_next_kernel_start();
    const int groups = job_.channels / kGroup;
#pragma unroll 1
    for (int first = 0; first < job_.feature_channels; first += job_.channels) {
      if (first + group() * kGroup < job_.feature_channels) {
        const float2 biases = own_biases();
        for_each_board([&](int board) { start_from(biases, sums_[board]); });
#pragma unroll 4
        for (int from = 0; from < groups; ++from) {
          const uint4 weights = __ldg(per_square_ + from * blockDim.x);
          for_each_board([&](int board) {
            multiply_squares(sums_[board], weights,
                             address_of(memory_) + board * layout_.board_bytes + from * kGroupBytes);
          });
        }
        for_each_board([&](int board) {
          Parts values;
          activate_sums(sums_[board], job_.nonlinearity, values);
          write(job_.features, job_.feature_channels, board, first, values);
        });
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
  Parts skip_[Boards];  // the block's input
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
    prefer_shared_share(kernel, share);
  }
}

}  // namespace torre::cuda::portable

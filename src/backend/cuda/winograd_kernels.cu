#include <cooperative_groups.h>

#include "backend/cuda/winograd_kernels.h"
#include "backend/cuda/winograd_math.cuh"
#include "platform/rounding.h"

// In every kernel but the filters', a thread owns two adjacent channels (threadIdx.x) of one tile (threadIdx.y), so
// that a warp reads and writes whole lines. All arithmetic is in fp32.

namespace torre::cuda {
namespace {

using winograd::along_both_axes;
using winograd::kInputs;

constexpr int kSide = winograd::kOutputs;
constexpr int kEdgeValues = 2 * kSide;
constexpr int kLanesPerHidden = 8;

using Tile = float2[kSide][kSide];

template <class T>
struct alignas(2 * sizeof(T)) Pair {
  T first;
  T second;
};

__device__ bool in_upper_half() { return threadIdx.y >= 2; }
__device__ bool in_right_half() { return threadIdx.y % 2 == 1; }

/// This thread's numbers in a PointArray.
template <class T>
struct Points {
  __device__ Points(const PointArray& array, int board, int channel)
      : first(static_cast<T*>(array.values.data)), stride(array.rows * array.pitch) {
    const int row = board * kTilesPerBoard + threadIdx.y;
    first += array.in_panels ? product::value_place(row, channel, array.pitch) : row * array.pitch + channel;
  }

  __device__ T* at(int row, int column) const { return first + (row * kInputs + column) * stride; }

  T* first;
  int stride;
};

/// Calls `visit(rank, file, offset)` for each square of the tile, with its offset in [board][square][channel].
template <class Visit>
__device__ void for_each_square(int board, int channel, int channels, Visit visit) {
  const int corner = (board * kSquares + in_upper_half() * kSide * 8 + in_right_half() * kSide) * channels + channel;
#pragma unroll
  for (int rank = 0; rank < kSide; ++rank) {
#pragma unroll
    for (int file = 0; file < kSide; ++file) visit(rank, file, corner + (rank * 8 + file) * channels);
  }
}

template <class T>
__global__ void filter_kernel(const float* filters, int inputs, const PointFilters to) {
  const int input = blockIdx.x * blockDim.x + threadIdx.x, output = blockIdx.y;
  if (input >= inputs) return;
  const float* taps = filters + (output * inputs + input) * 9;
  T* first = static_cast<T*>(to.values.data) +
             (to.slice > 0 ? product::filter_place(output, input, to.inputs, to.slice) : output * to.inputs + input);
  along_both_axes(
      winograd::transform_filter, [&](int row, int column) { return taps[row * 3 + column]; },
      [&](int row, int column, float value) { first[(row * kInputs + column) * to.per_point()] = value; });
}

/// One block a board. It reads the planes straight from the host's memory, once.
template <class T>
__global__ void request_kernel(const Request* requests, const PointArray to) {
  __shared__ uint64_t masks[kStemChannels];
  __shared__ float fifty_move_value;
  let_next_kernel_start();
  const Request& request = requests[blockIdx.x];
  const int thread = threadIdx.y * blockDim.x + threadIdx.x;
  if (thread < kStemChannels) masks[thread] = thread < kInputPlanes ? request.planes[thread] : 0;
  if (thread == kStemChannels) fifty_move_value = request.fifty_move_value;
  __syncthreads();

  const int plane = 2 * threadIdx.x;
  const auto value = [&](int p, unsigned rank, unsigned file) {
    const bool set = rank < 8 && file < 8 && (masks[p] >> (rank * 8 + file) & 1);
    return set ? (p == kFiftyMovePlane ? fifty_move_value : 1.F) : 0.F;
  };
  const Points<T> points(to, blockIdx.x, plane);
  along_both_axes(
      winograd::transform_input,
      [&](int row, int column) {
        const int rank = in_upper_half() * kSide + row - 1, file = in_right_half() * kSide + column - 1;
        return float2{value(plane, rank, file), value(plane + 1, rank, file)};
      },
      [&](int row, int column, float2 pair) { store_pair(points.at(row, column), pair); });
}

/// Transforms the tile with its border of one square. Each tile has two inner edges, which it hands to its neighbours
/// through `edges`, [tile][inner rank, then inner file][thread]; the rest of its border is off the board.
template <class T>
__device__ void write_transformed(const Tile& tile, float2* edges, const Points<T>& to) {
  const bool upper = in_upper_half(), right = in_right_half();
  const auto edge = [&](int owner, int i) -> float2& {
    return edges[(owner * kEdgeValues + i) * blockDim.x + threadIdx.x];
  };
#pragma unroll
  for (int i = 0; i < kSide; ++i) {
    edge(threadIdx.y, i) = upper ? tile[0][i] : tile[kSide - 1][i];
    edge(threadIdx.y, kSide + i) = right ? tile[i][0] : tile[i][kSide - 1];
  }
  __syncthreads();

  float2 next_rank[kSide], next_file[kSide];
#pragma unroll
  for (int i = 0; i < kSide; ++i) {
    next_rank[i] = edge(threadIdx.y ^ 2, i);
    next_file[i] = edge(threadIdx.y ^ 1, kSide + i);
  }
  const float2 corner = edge(threadIdx.y ^ 3, right ? kSide - 1 : 0);

  along_both_axes(
      winograd::transform_input,
      [&](int row, int column) {
        const bool own_row = row > 0 && row <= kSide, own_column = column > 0 && column <= kSide;
        const bool on_board = (own_row || upper == (row == 0)) && (own_column || right == (column == 0));
        const float2 value = own_row ? (own_column ? tile[row - 1][column - 1] : next_file[row - 1])
                                     : (own_column ? next_rank[column - 1] : corner);
        return on_board ? value : float2{};
      },
      [&](int row, int column, float2 pair) { store_pair(to.at(row, column), pair); });
}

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

// The blocks along x share a board. For squeeze-excitation they must pool their sums: there is one, or they form a
// cluster, or a launch of their own has left the sums in device memory.

enum class Stage { plain, squeeze_and_excite, squeeze, excite };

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
__device__ void share(float* place, int block, float value) {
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

__device__ int block_threads() { return blockDim.x * kTilesPerBoard; }
__device__ int block_thread() { return threadIdx.y * blockDim.x + threadIdx.x; }
__device__ int block_width() { return 2 * blockDim.x; }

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

/// A block takes 2 * blockDim.x channels of board blockIdx.y.
template <class T, Stage Does>
__global__ TORRE_MOST_REGISTERS(sizeof(T) == 2 ? 88 : 128, kMostTransformPairs* kTilesPerBoard) void transform_kernel(
    const __grid_constant__ Transform step) {
  constexpr bool kMeets = Does == Stage::squeeze_and_excite;
  constexpr bool kSqueezes = kMeets || Does == Stage::squeeze, kExcites = kMeets || Does == Stage::excite;
  extern __shared__ __align__(16) float shared[];
  const int board = blockIdx.y, in_block = 2 * threadIdx.x, channel = blockIdx.x * block_width() + in_block;
  const SharedLayout layout(blockDim.x, kMeets ? gridDim.x : 0, step.se.hidden);
  float* partial = kMeets ? shared + layout.partial : step.partial_sums + board * gridDim.x * step.se.hidden;
  let_next_kernel_start();
  if (kSqueezes) prefetch_excitation<T>(step);
  Excitation<T> excitation(step, shared);
  if (kMeets) sync_board([&] { excitation.read_ahead(); });  // no block may write to another that has yet to start
  if (Does == Stage::excite) excitation.read_ahead();
  const float2 bias = load_pair(step.bias + channel);
  wait_for_earlier_kernels();

  Tile tile;
  const Points<const T> products(step.products, board, channel);
  float2 sum{};
  along_both_axes(
      winograd::transform_output, [&](int row, int column) { return load_pair(products.at(row, column)); },
      [&](int rank, int file, float2 pair) {
        tile[rank][file] = pair + bias;
        sum = sum + tile[rank][file];
      });
  const auto each = [&](auto visit) { for_each_square(board, channel, step.channels, visit); };
  // The skip is on its way during the excitation.
  Pair<T> skip[kSide][kSide];
  const bool skips = Does == Stage::plain ? step.skip != nullptr : kExcites;
  const auto fetch_skip = [&] {
    each([&](int rank, int file, int at) {
      skip[rank][file] = *reinterpret_cast<const Pair<T>*>(static_cast<const T*>(step.skip) + at);
    });
  };
  if (skips && !kMeets) fetch_skip();
  if (kSqueezes) {
    store_pair(shared + layout.tile_sums + threadIdx.y * block_width() + in_block, sum);
    squeeze<T>(step, shared, layout, [&](int lane, int place, float part) {
      if (kMeets && lane < gridDim.x) share(partial + place, lane, part);
      if (!kMeets && lane == 0) partial[place] = part;
    });
    if (!kMeets) return;
    sync_board(fetch_skip);
  }
  const auto change = [&](auto function) {
    each([&](int rank, int file, int) { tile[rank][file] = function(tile[rank][file]); });
  };
  if (kExcites) {
    excitation.run(partial, layout);
    const float2 gate = load_pair(shared + layout.vector + in_block);
    const float2 offset = load_pair(shared + layout.vector + block_width() + in_block);
    change([&](float2 y) { return float2{gate.x * y.x + offset.x, gate.y * y.y + offset.y}; });
  }
  if (skips)
    each([&](int rank, int file, int) { tile[rank][file] = tile[rank][file] + load_pair(&skip[rank][file].first); });
  if (step.nonlinearity == Nonlinearity::mish) change(mish);
  if (step.nonlinearity == Nonlinearity::relu) {
    change([](float2 y) { return float2{activate(y.x, Nonlinearity::relu), activate(y.y, Nonlinearity::relu)}; });
  }
  if (step.activations)
    each([&](int rank, int file, int at) { store_pair(static_cast<T*>(step.activations) + at, tile[rank][file]); });
  if (step.transformed.values.data) {
    write_transformed(tile, reinterpret_cast<float2*>(shared), Points<T>(step.transformed, board, channel));
  }
}

}  // namespace

void transform_filters(const float* filters, int inputs, int outputs, const PointFilters& to, cudaStream_t stream) {
  constexpr int kThreads = 128;
  with_element(to.values.precision, [&]<class T>(T) {
    launch("transforming filters", filter_kernel<T>, {dim3(divide_up(inputs, kThreads), outputs), kThreads}, {stream},
           filters, inputs, to);
  });
}

void transform_requests(const Request* requests, int boards, const PointArray& to, cudaStream_t stream) {
  with_element(to.values.precision, [&]<class T>(T) {
    launch("transforming input planes", request_kernel<T>, {dim3(boards), dim3(kStemChannels / 2, kTilesPerBoard)},
           {stream}, requests, to);
  });
}

void transform_between_products(const Transform& transform, const TransformPlan& plan, const Queue& queue) {
  const bool meets = transform.se.hidden > 0 && !plan.squeezes_apart;
  const SharedLayout layout(plan.pairs, meets ? plan.blocks : 0, transform.se.hidden);
  const Geometry geometry{dim3(plan.blocks, transform.boards), dim3(plan.pairs, kTilesPerBoard),
                          layout.end * static_cast<int>(sizeof(float)), meets ? plan.blocks : 1};
  with_element(transform.products.values.precision, [&]<class T>(T) {
    const auto run = [&](auto kernel) { launch("transforming activations", kernel, geometry, queue, transform); };
    if (transform.se.hidden == 0) return run(transform_kernel<T, Stage::plain>);
    if (meets) return run(transform_kernel<T, Stage::squeeze_and_excite>);
    run(transform_kernel<T, Stage::squeeze>);
    run(transform_kernel<T, Stage::excite>);
  });
}

void make_room_beside_transforms() {
  prefer_shared_share(transform_kernel<half, Stage::plain>, 100);
  prefer_shared_share(transform_kernel<half, Stage::squeeze_and_excite>, 100);
}

KernelFile inspect_winograd_kernels() { return inspect(request_kernel<float>); }

}  // namespace torre::cuda

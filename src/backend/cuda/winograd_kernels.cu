#include "backend/cuda/split_numbers.cuh"
#include "backend/cuda/winograd_board.cuh"
#include "backend/cuda/winograd_kernels.h"
#include "backend/cuda/winograd_math.cuh"
#include "platform/rounding.h"

// In every kernel but the filters', a thread owns two adjacent channels (threadIdx.x) of one tile (threadIdx.y), so
// that a warp reads and writes whole lines. All arithmetic is in fp32.

namespace torre::cuda {
namespace {

using namespace winograd;

/// T is the tower's element. No other image pays for the split's code.
template <class T>
constexpr bool kMaySplit = std::is_same_v<T, float> && bool{TORRE_SM90A};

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

/// Calls `use` with a function that stores this thread's pair at a point.
template <class T, class Use>
__device__ __forceinline__ void with_point_store(const PointArray& to, int board, int channel, Use use) {
  if (kMaySplit<T> && to.units) {
    const Points<half> rows(to, board, 0);
    use([&](int row, int column, float2 pair) {
      split::store_activations(rows.at(row, column), to.pitch / kSplitParts, channel, pair);
    });
  } else {
    const Points<T> points(to, board, channel);
    use([&](int row, int column, float2 pair) { store_pair(points.at(row, column), pair); });
  }
}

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
  const auto store = [&](int row, int column, float value) {
    T* point = static_cast<T*>(to.values.data) + (row * kInputs + column) * to.per_point();
    if constexpr (std::is_same_v<T, half>) {
      if (to.unit > 0) return split::store_filter(point + output * to.pitch(), to.inputs, input, value / to.unit);
    }
    point[to.slice > 0 ? product::filter_place(output, input, to.inputs, to.slice) : output * to.inputs + input] =
        value;
  };
  along_both_axes(transform_filter, [&](int row, int column) { return taps[row * 3 + column]; }, store);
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
  const bool splits = kMaySplit<T> && to.units;
  const float unit = splits ? split::unit_for(fmaxf(1, fabsf(fifty_move_value))) : 1;
  if (splits && thread == 0) to.units[blockIdx.x] = unit;
  const float one = 1 / unit;
  const auto value = [&](int p, unsigned rank, unsigned file) {
    const bool set = rank < 8 && file < 8 && (masks[p] >> (rank * 8 + file) & 1);
    return set ? (p == kFiftyMovePlane ? fifty_move_value * one : one) : 0.F;
  };
  const auto read = [&](int row, int column) {
    const int rank = in_upper_half() * kSide + row - 1, file = in_right_half() * kSide + column - 1;
    return float2{value(plane, rank, file), value(plane + 1, rank, file)};
  };
  with_point_store<T>(to, blockIdx.x, plane, [&](auto store) { along_both_axes(transform_input, read, store); });
}

/// Transforms the tile with its border of one square. Each tile has two inner edges, which it hands to its neighbours
/// through `edges`, [tile][inner rank, then inner file][thread]; the rest of its border is off the board.
template <class Store>
__device__ void write_transformed(const Tile& tile, float2* edges, Store store) {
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
      transform_input,
      [&](int row, int column) {
        const bool own_row = row > 0 && row <= kSide, own_column = column > 0 && column <= kSide;
        const bool on_board = (own_row || upper == (row == 0)) && (own_column || right == (column == 0));
        const float2 value = own_row ? (own_column ? tile[row - 1][column - 1] : next_file[row - 1])
                                     : (own_column ? next_rank[column - 1] : corner);
        return on_board ? value : float2{};
      },
      store);
}

enum class Stage { plain, squeeze_and_excite, squeeze, excite };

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
  const bool splits = kMaySplit<T> && Does != Stage::squeeze && step.transformed.units;
  const auto read_ahead = [&] {
    if (kExcites) excitation.read_ahead();
  };
  kMeets || splits ? sync_board(read_ahead) : read_ahead();  // no block may write to another that has yet to start
  const float2 bias = load_pair(step.bias + channel);
  wait_for_earlier_kernels();

  Tile tile;
  const Points<const T> products(step.products, board, channel);
  const float products_unit = kMaySplit<T> && step.products.units ? step.products.units[board] : 1;
  float2 sum{};
  along_both_axes(
      transform_output, [&](int row, int column) { return load_pair(products.at(row, column)); },
      [&](int rank, int file, float2 pair) {
        tile[rank][file] = products_unit * pair + bias;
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
  if (!step.transformed.values.data) return;
  if (splits) {
    const float unit = split_unit(tile), one = 1 / unit;
    if (channel == 0 && threadIdx.y == 0) step.transformed.units[board] = unit;
    change([&](float2 y) { return one * y; });
  }
  with_point_store<T>(step.transformed, board, channel,
                      [&](auto store) { write_transformed(tile, reinterpret_cast<float2*>(shared), store); });
}

}  // namespace

float unit_of_split_filters(std::span<const float> filters) {
  float largest = 0;
  for (const float weight : filters) largest = std::max(largest, std::abs(weight));
  return split::unit_for(largest) / 16;  // the filter's transform at most doubles it
}

void transform_filters(const float* filters, int inputs, int outputs, const PointFilters& to, cudaStream_t stream) {
  constexpr int kThreads = 128;
  with_element(to.values.precision, [&]<class T>(T) {
    launch("transforming filters", filter_kernel<T>, {dim3(divide_up(inputs, kThreads), outputs), kThreads}, {stream},
           filters, inputs, to);
  });
}

void transform_requests(const Request* requests, int boards, const PointArray& to, cudaStream_t stream) {
  with_element(to.units ? Precision::fp32 : to.values.precision, [&]<class T>(T) {
    launch("transforming input planes", request_kernel<T>, {dim3(boards), dim3(kStemChannels / 2, kTilesPerBoard)},
           {stream}, requests, to);
  });
}

void transform_between_products(const Transform& transform, const TransformPlan& plan, const Queue& queue) {
  const bool meets = transform.se.hidden > 0 && !plan.squeezes_apart;
  const SharedLayout layout(plan.pairs, meets ? plan.blocks : 0, transform.se.hidden);
  const Geometry geometry{dim3(plan.blocks, transform.boards), dim3(plan.pairs, kTilesPerBoard),
                          layout.end * static_cast<int>(sizeof(float)),
                          meets || transform.transformed.units ? plan.blocks : 1};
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

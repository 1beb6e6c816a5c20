#include <cmath>

#include "backend/cuda/head_kernels.h"
#include "backend/cuda/kernel_support.cuh"
#include "platform/rounding.h"

#if __CUDA_ARCH__ >= 800
#include "backend/cuda/warp_products.cuh"
#endif

namespace torre::cuda {
namespace {

constexpr int kWarpsPerBlock = 4;
constexpr int kRunValues = 8;
constexpr int kMovesPerLane = kMaxMoves / kWarp;
constexpr int kEagerMovesPerLane = 2;
constexpr int kFewBoards = 8;
constexpr int kFewOutputs = 16;
constexpr int kDepthWarps = 16;

// Most kernels here give each row, or each board, to one warp.
Geometry warp_each(int rows) { return {dim3(divide_up(rows, kWarpsPerBlock)), dim3(kWarp, kWarpsPerBlock)}; }
__device__ int warp_row() { return blockIdx.x * kWarpsPerBlock + threadIdx.y; }

template <class T>
using Run = Adjacent<T, kRunValues>;

/// A thread takes one run, which may go on into the next row.
template <class T>
__global__ void bias_kernel(Run<T>* runs, const T* bias, unsigned count, unsigned width, Nonlinearity nonlinearity) {
  const unsigned number = blockIdx.x * blockDim.x + threadIdx.x;
  unsigned column = number * kRunValues % width;
  let_next_kernel_start();
  wait_for_earlier_kernels();
  if (number >= count) return;
  Run<T> run = runs[number];
#pragma unroll
  for (T& value : run.values) {
    value = activate(float(value) + float(bias[column]), nonlinearity);
    column = column + 1 == width ? 0 : column + 1;
  }
  runs[number] = run;
}

template <class T>
__global__ void normalize_kernel(const T* from, T* to, const T* gamma, const T* beta, int rows, int width,
                                 float epsilon) {
  wait_for_earlier_kernels();
  if (warp_row() >= rows) return;
  const size_t first = static_cast<size_t>(warp_row()) * width;
  const auto mean_of = [&](auto term) {
    float sum = 0;
    for (int i = threadIdx.x; i < width; i += kWarp) sum += term(float(from[first + i]));
    return sum_over_lanes(sum) / width;
  };
  const float mean = mean_of([](float x) { return x; });
  const float scale = rsqrtf(mean_of([&](float x) { return (x - mean) * (x - mean); }) + epsilon);
  for (int i = threadIdx.x; i < width; i += kWarp) {
    to[first + i] = (float(from[first + i]) - mean) * scale * float(gamma[i]) + float(beta[i]);
  }
}

/// The softmax over a warp's `values`, of which only those that are `present` count. All are NaN if one is not finite.
template <int Count, class Present>
__device__ void softmax_over_warp(float (&values)[Count], float scale, Present present) {
  float largest = -INFINITY, sum = 0;
#pragma unroll
  for (int i = 0; i < Count; ++i) largest = fmaxf(largest, present(i) ? values[i] : largest);
  largest = max_over_lanes(largest);
#pragma unroll
  for (int i = 0; i < Count; ++i) {
    values[i] = present(i) ? fmaf(values[i], 0, __expf((values[i] - largest) * scale)) : 0;
    sum += values[i];
  }
  const float share = 1 / sum_over_lanes(sum);
#pragma unroll
  for (int i = 0; i < Count; ++i) values[i] *= share;
}

template <class T>
__global__ void softmax_kernel(T* scores, int rows) {
  wait_for_earlier_kernels();
  if (warp_row() >= rows) return;
  T* pair = scores + static_cast<size_t>(warp_row()) * kSquares + 2 * threadIdx.x;
  float values[2] = {pair[0], pair[1]};
  softmax_over_warp(values, 1, [](int) { return true; });
  store_pair(pair, {values[0], values[1]});
}

/// A block takes kFewOutputs outputs of kFewBoards boards, and its warps share out the inputs. Each lane reads 8
/// adjacent inputs, which pairs them off differently from mma.sync's order, but alike in both operands.
__global__ __launch_bounds__(kDepthWarps* kWarp) void few_boards_kernel(const uint4* features, const uint4* weights,
                                                                        float* to, int boards, int runs) {
#if __CUDA_ARCH__ >= 800
  __shared__ float4 parts[kDepthWarps][kWarp];
  const int row = threadIdx.x / 4, pair = threadIdx.x % 4, first_board = blockIdx.y * kFewBoards;
  const uint4* low = weights + (blockIdx.x * kFewOutputs + row) * runs;
  const uint4* high = low + kFewOutputs / 2 * runs;
  const uint4* input = features + min(first_board + row, boards - 1) * runs;
  let_next_kernel_start();
  wait_for_earlier_kernels();

  float4 sums{};
#pragma unroll 5
  for (int run = threadIdx.y * 4 + pair; run < runs; run += kDepthWarps * 4) {
    const uint4 a = low[run], b = high[run], x = input[run];
    warp_multiply(sums, {a.x, b.x, a.y, b.y}, {x.x, x.y});
    warp_multiply(sums, {a.z, b.z, a.w, b.w}, {x.z, x.w});
  }
  parts[threadIdx.y][threadIdx.x] = sums;
  __syncthreads();

  const int part = threadIdx.y, board = first_board + 2 * pair + part % 2;
  if (part >= 4 || board >= boards) return;
  float sum = 0;
#pragma unroll
  for (int warp = 0; warp < kDepthWarps; ++warp) sum += (&parts[warp][threadIdx.x].x)[part];
  to[(board * gridDim.x + blockIdx.x) * kFewOutputs + part / 2 * kFewOutputs / 2 + row] = sum;
#endif
}

__device__ void scalar_outputs(const Finish& finish, int board, float (&outputs)[gpu::kScalarOutputs]) {
#pragma unroll 8
  for (int i = threadIdx.x; i < finish.hidden_width; i += kWarp) {
    const float hidden =
        activate(finish.hidden[board * finish.hidden_width + i] + finish.hidden_bias[i], finish.nonlinearity);
#pragma unroll
    for (int output = 0; output < gpu::kScalarOutputs; ++output) {
      outputs[output] += hidden * finish.output_weights[output * finish.hidden_width + i];
    }
  }
#pragma unroll
  for (float& output : outputs) output = sum_over_lanes(output);
}

/// Reads the request from, and writes the answer to, the host's memory.
template <class T>
__global__ void finish_kernel(const Finish finish) {
  const int board = warp_row(), lane = threadIdx.x;
  if (board >= finish.boards) return;

  // The first moves are read without waiting for their count, which saves a trip over the bus.
  const Request& request = finish.requests[board];
  const int move_count = request.move_count;
  const float inverse_temperature = request.inverse_temperature;
  const auto present = [&](int i) { return i * kWarp + lane < move_count; };
  int moves[kMovesPerLane];
#pragma unroll
  for (int i = 0; i < kMovesPerLane; ++i)
    moves[i] = i < kEagerMovesPerLane || present(i) ? request.moves[i * kWarp + lane] : 0;
  gpu::LogitPlace places[kMovesPerLane];
#pragma unroll
  for (int i = 0; i < kMovesPerLane; ++i) places[i] = finish.places[present(i) ? moves[i] : 0];
  float outputs[gpu::kScalarOutputs];
#pragma unroll
  for (int output = 0; output < gpu::kScalarOutputs; ++output)
    outputs[output] = lane == 0 ? finish.output_bias[output] : 0;
  wait_for_earlier_kernels();

  const T* table = static_cast<const T*>(finish.logits.data) + static_cast<size_t>(board) * finish.table_size;
  float policy[kMovesPerLane];
#pragma unroll
  for (int i = 0; i < kMovesPerLane; ++i) {
    policy[i] = float(table[places[i].main]) + (places[i].extra < 0 ? 0 : float(table[places[i].extra]));
  }
  scalar_outputs(finish, board, outputs);
  softmax_over_warp(policy, inverse_temperature, present);

  Answer& answer = finish.answers[board];
#pragma unroll
  for (int i = 0; i < kMovesPerLane; ++i) {
    if (present(i)) answer.policy[i * kWarp + lane] = policy[i];
  }

  float wdl[1] = {lane == 0 ? outputs[0] : lane == 1 ? outputs[1] : outputs[2]};
  softmax_over_warp(wdl, 1, [&](int) { return lane < 3; });
  if (lane < 3) answer.wdl[lane] = finish.wdl ? wdl[0] : 0;
  const float loss = __shfl_sync(kWholeWarp, wdl[0], 2);
  if (lane == 0) {
    const bool finite = isfinite(outputs[0] + outputs[1] + outputs[2] + outputs[3] + (present(0) ? policy[0] : 0));
    answer.q = !finite ? NAN : finish.wdl ? wdl[0] - loss : tanhf(outputs[0]);
    answer.moves_left = fmaxf(outputs[gpu::kMovesLeftOutput], 0);
  }
  __threadfence_system();
  __syncwarp();
  if (lane == 0) *static_cast<volatile uint32_t*>(finish.finished + board) = 1;
}

}  // namespace

void add_bias(gpu::DeviceArray values, gpu::DeviceArray bias, int rows, int width, Nonlinearity nonlinearity,
              const Queue& queue) {
  constexpr unsigned kThreads = 256;
  const unsigned runs = static_cast<unsigned>(rows) * width / kRunValues;
  with_element(values.precision, [&]<class T>(T) {
    launch("adding a bias", bias_kernel<T>, {dim3(divide_up(runs, kThreads)), kThreads}, queue, values.as<Run<T>>(),
           bias.as<T>(), runs, width, nonlinearity);
  });
}

void normalize_rows(gpu::DeviceArray from, gpu::DeviceArray to, gpu::DeviceArray gamma, gpu::DeviceArray beta, int rows,
                    int width, float epsilon, const Queue& queue) {
  with_element(from.precision, [&]<class T>(T) {
    launch("normalizing a layer", normalize_kernel<T>, warp_each(rows), queue, from.as<T>(), to.as<T>(), gamma.as<T>(),
           beta.as<T>(), rows, width, epsilon);
  });
}

void softmax_rows(gpu::DeviceArray scores, int rows, const Queue& queue) {
  with_element(scores.precision, [&]<class T>(T) {
    launch("weighing attention", softmax_kernel<T>, warp_each(rows), queue, scores.as<T>(), rows);
  });
}

void multiply_few_boards(const void* features, const void* weights, float* to, int boards, int inputs, int outputs,
                         const Queue& queue) {
  launch("multiplying the value's features", few_boards_kernel,
         {dim3(outputs / kFewOutputs, divide_up(boards, kFewBoards)), dim3(kWarp, kDepthWarps)}, queue,
         static_cast<const uint4*>(features), static_cast<const uint4*>(weights), to, boards,
         inputs * sizeof(half) / sizeof(uint4));
}

void finish_answers(const Finish& finish, const Queue& queue) {
  with_element(finish.logits.precision, [&]<class T>(T) {
    launch("finishing the answers", finish_kernel<T>, warp_each(finish.boards), queue, finish);
  });
}

KernelFile inspect_head_kernels() { return inspect(finish_kernel<float>); }

}  // namespace torre::cuda

#include "backend/cudnn/plane_expansion.h"

#include <cuda_fp16.h>

#include <algorithm>
#include <bit>
#include <cmath>

namespace torre::cudnn {
namespace {

static_assert(std::endian::native == std::endian::little, "a mask's bytes are its ranks");

// A plane's columns are [rank][k - 1], then the offset alone and a one. The counter comes in a tensor-core step of its
// own, after the large terms have cancelled.
constexpr int kOffsetColumn = kSquares;
constexpr int kOneColumn = kOffsetColumn + 1;
constexpr int kCounterColumn = 80;
constexpr int kColumns = 96;
constexpr int kRow = 8;
constexpr int kMaskBytes = sizeof(Request::planes);
constexpr int64_t kBoardStride = int64_t{kInputPlanes} * kColumns;
constexpr float kOffset = 1536;
constexpr float kCounterScale = 256;
constexpr float kRankBase = 512;
constexpr float kSignedRankBase = kRankBase + 128.5F;

Dense to_quotients() {
  constexpr size_t kOutputs = kOffsetColumn + gpu::kRowAlignment;
  Dense layer{8, kOutputs, std::vector<float>(8 * kOutputs), std::vector<float>(kOutputs, kOffset)};
  for (int column = 0; column < kSquares; ++column) {
    const float share = std::ldexp(1.F, -(column % 8 + 1));
    layer.weights[column * 8 + column / 8] = share;
    layer.bias[column] -= kRankBase * share;
  }
  layer.bias[kOneColumn] = 1;
  return layer;
}

void fill_to_bits(std::span<float> matrix) {
  for (int square = 0; square < kSquares; ++square) {
    const std::span<float> row = matrix.subspan(square * size_t{kColumns});
    const int later = 7 - square % 8;
    const float sign = later == 0 ? -1 : 1;
    row[square] = sign;
    std::fill_n(&row[square + 1], later, -1.F);
    row[kOffsetColumn] = sign * static_cast<float>(later - 1);
    row[kOneColumn] = later == 0 ? 1 : 0;
    row[kCounterColumn] = kCounterScale;
    row[kCounterColumn + 1] = 1;
  }
}

}  // namespace

PlaneExpansion::PlaneExpansion(int capacity, gpu::Arena& arena)
    : counters_(arena.pinned<Counter>(capacity)),
      masks_(arena.zeroed_bytes(size_t{kMaskBytes} * capacity)),
      ranks_(arena.zeros(size_t{kMaskBytes} * capacity, Precision::fp16)),
      quotients_(arena.zeros(kBoardStride * capacity, Precision::fp16)),
      to_quotients_(to_quotients(), Precision::fp16, arena),
      identity_(arena.upload(size_t{kRow} * kRow, Precision::fp16,
                             [](std::span<float> matrix) { matrix[0] = matrix[kRow + 1] = 1; })),
      to_bits_(arena.upload(size_t{kSquares} * kColumns, Precision::fp16, fill_to_bits)) {}

void PlaneExpansion::upload(std::span<const Request> requests, cudaStream_t stream) {
  gpu::check(cudaMemcpy2DAsync(masks_, kMaskBytes, requests.front().planes, sizeof(Request), kMaskBytes,
                               requests.size(), cudaMemcpyHostToDevice, stream),
             "copying planes to the GPU");
  for (size_t board = 0; board < requests.size(); ++board) {
    const float added = requests[board].fifty_move_value - 1;
    const __half coarse = __float2half_rn(added / kCounterScale);
    const __half fine = __float2half_rn(added - kCounterScale * __half2float(coarse));
    counters_[board] = {__half_raw(coarse).x, __half_raw(fine).x};
  }
}

void PlaneExpansion::enqueue(const LibrarySteps& steps, const LibrarySteps& aside, gpu::DeviceArray to,
                             int boards) const {
  aside.follow(steps);
  aside.blas().multiply({boards,
                         kRow,
                         kRow,
                         1,
                         {{counters_.data(), Precision::fp16}, kRow},
                         {identity_, kRow},
                         {quotients_ + (kFiftyMovePlane * kColumns + kCounterColumn), kBoardStride}});
  steps.widen_bytes(masks_, boards * kMaskBytes, kSignedRankBase, ranks_);
  gpu::Product rounding = to_quotients_.product(ranks_, quotients_, boards * kInputPlanes);
  rounding.result.stride = kColumns;
  steps.affine(rounding, to_quotients_.bias, 0, Nonlinearity::none);
  steps.follow(aside);
  steps.blas().multiply({kSquares,
                         kInputPlanes,
                         kColumns,
                         boards,
                         {to_bits_, kColumns},
                         {quotients_, kColumns, kBoardStride},
                         gpu::per_board(to, kStemInputs)});
}

}  // namespace torre::cudnn

#include "backend/cudnn/plane_expansion.h"

#include <cuda_fp16.h>

#include <algorithm>
#include <bit>
#include <cmath>

#include "platform/prefetch.h"

namespace torre::cudnn {
namespace {

static_assert(std::endian::native == std::endian::little, "a mask's bytes are its ranks");

// A plane's columns are [rank][k - 1], then the offset alone. The counter comes in a tensor-core step of its own, after
// the large terms have cancelled.
constexpr int kOffsetColumn = kSquares;
constexpr int kCounterColumn = 80;
constexpr int kColumns = 96;
constexpr int kRow = 8;
constexpr int kRows = kInputPlanes + 1;
constexpr int64_t kBoardStride = int64_t{kRows} * kColumns;
constexpr float kOffset = 1536;
constexpr float kCounterScale = 256;
constexpr float kRankBase = 512;
constexpr uint16_t kEmptyRank = 0x6001;  // 512.5, whose low bits count in halves

Dense to_quotients() {
  constexpr size_t kOutputs = kOffsetColumn + gpu::kRowAlignment;
  Dense layer{8, kOutputs, std::vector<float>(8 * kOutputs), std::vector<float>(kOutputs, kOffset)};
  for (int column = 0; column < kSquares; ++column) {
    const float share = std::ldexp(1.F, -(column % 8 + 1));
    layer.weights[column * 8 + column / 8] = share;
    layer.bias[column] -= kRankBase * share;
  }
  return layer;
}

void fill_to_bits(std::span<float> matrix) {
  for (int square = 0; square < kSquares; ++square) {
    const std::span<float> row = matrix.subspan(square * size_t{kColumns});
    const int later = 7 - square % 8;
    row[square] = 1;
    std::fill_n(&row[square + 1], later, -1.F);
    row[kOffsetColumn] = static_cast<float>(later - 1);
    row[kCounterColumn] = kCounterScale;
    row[kCounterColumn + 1] = 1;
  }
}

}  // namespace

PlaneExpansion::PlaneExpansion(int capacity, gpu::Arena& arena)
    : staged_(arena.pinned<Staged>(capacity)),
      uploaded_{arena.zeroed_bytes(capacity * sizeof(Staged)), Precision::fp16},
      quotients_(arena.zeros(kBoardStride * capacity, Precision::fp16)),
      to_quotients_(to_quotients(), Precision::fp16, arena),
      identity_(arena.upload(size_t{kRow} * kRow, Precision::fp16,
                             [](std::span<float> matrix) { matrix[0] = matrix[kRow + 1] = 1; })),
      to_bits_(arena.upload(size_t{kSquares} * kColumns, Precision::fp16, fill_to_bits)) {}

void PlaneExpansion::upload(std::span<const Request> requests, cudaStream_t stream) {
  for (size_t board = 0; board < requests.size(); ++board) {
    if (board + 1 < requests.size()) prefetch_for_writing(&staged_[board + 1], sizeof(Staged));
    auto& ranks = staged_[board].ranks;
    const auto* bytes = reinterpret_cast<const unsigned char*>(requests[board].planes);
    for (size_t i = 0; i < ranks.size(); ++i) ranks[i] = kEmptyRank | bytes[i] << 1;

    // The mask of this plane is all ones, so the counter can stand for it.
    std::fill_n(&ranks[size_t{8} * kFiftyMovePlane], 8, kEmptyRank);
    const float counter = requests[board].fifty_move_value;
    const __half coarse = __float2half_rn(counter / kCounterScale);
    staged_[board].counter = {__half_raw(coarse).x,
                              __half_raw(__float2half_rn(counter - kCounterScale * __half2float(coarse))).x};
  }
  gpu::check(
      cudaMemcpyAsync(uploaded_.data, staged_.data(), requests.size() * sizeof(Staged), cudaMemcpyHostToDevice, stream),
      "copying planes to the GPU");
}

void PlaneExpansion::enqueue(const LibrarySteps& steps, const LibrarySteps& aside, gpu::DeviceArray to,
                             int boards) const {
  aside.follow(steps);
  aside.blas().multiply({boards,
                         kRow,
                         kRow,
                         1,
                         {uploaded_ + size_t{kRow} * kInputPlanes, int64_t{kRow} * kRows},
                         {identity_, kRow},
                         {quotients_ + (kFiftyMovePlane * kColumns + kCounterColumn), kBoardStride}});
  gpu::Product rounding = to_quotients_.product(uploaded_, quotients_, boards * kRows);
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

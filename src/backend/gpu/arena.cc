#include "backend/gpu/arena.h"

#include <cuda_fp16.h>

#include <algorithm>
#include <cmath>
#include <cstring>
#include <deque>
#include <future>
#include <limits>

#include "platform/formatted.h"
#include "platform/rounding.h"

namespace torre::gpu {
namespace {

// The driver gives large allocations whole pages, and packs small ones.
constexpr size_t kPageBytes = size_t{2} << 20;
constexpr size_t kSmallestAllocation = 512;
constexpr size_t kPiecesAtOnce = 12;

struct Numbers {
  std::vector<float> floats;
  std::vector<__half> halves;
  bool overflowed = false;
};

Numbers prepare(const Arena::Piece& piece, Precision precision) {
  Numbers numbers{std::vector<float>(piece.count), std::vector<__half>(precision == Precision::fp16 ? piece.count : 0)};
  piece.fill(numbers.floats);
  for (size_t i = 0; i < numbers.halves.size(); ++i) {
    const bool fits = std::abs(numbers.floats[i]) <= kLargestHalf;
    numbers.halves[i] = __float2half_rn(fits ? numbers.floats[i] : std::numeric_limits<float>::quiet_NaN());
    numbers.overflowed |= !fits;
  }
  return numbers;
}

}  // namespace

void* Arena::zeroed_bytes(size_t bytes) {
  if (bytes == 0) return nullptr;
  device_bytes_ += round_up(bytes, bytes > kPageBytes / 2 ? kPageBytes : kSmallestAllocation);
  if (measuring()) return nullptr;
  void* memory = nullptr;
  check(cudaMalloc(&memory, bytes), formatted("allocating {} bytes on the GPU", bytes));
  device_.emplace_back(memory);
  check(cudaMemsetAsync(memory, 0, bytes, stream_), "clearing GPU memory");
  return memory;
}

DeviceArray Arena::upload(const std::vector<Piece>& pieces, Precision precision) {
  size_t count = 0;
  for (const Piece& piece : pieces) count += piece.count;
  const DeviceArray array = zeros(count, precision);
  if (measuring()) return array;

  const std::launch policy = pieces.size() > 1 ? std::launch::async : std::launch::deferred;
  std::deque<std::future<Numbers>> preparing;
  auto unstarted = pieces.begin();
  DeviceArray to = array;
  for (const Piece& piece : pieces) {
    while (unstarted != pieces.end() && preparing.size() < kPiecesAtOnce) {
      preparing.push_back(std::async(policy, prepare, std::cref(*unstarted++), precision));
    }
    const Numbers numbers = preparing.front().get();
    preparing.pop_front();
    overflowed_ |= numbers.overflowed;
    copy(to.data,
         precision == Precision::fp16 ? as_bytes(std::span(numbers.halves)) : as_bytes(std::span(numbers.floats)));
    to = to + piece.count;
  }
  return array;
}

DeviceArray Arena::upload(std::span<const float> values, size_t count, Precision precision) {
  return upload(count, precision, [&](std::span<float> to) { std::ranges::copy(values, to.begin()); });
}

void Arena::copy(void* to, std::span<const std::byte> from) {
  if (measuring()) return;
  // The runtime has taken its own copy of pageable memory by the time that this call returns.
  check(cudaMemcpyAsync(to, from.data(), from.size(), cudaMemcpyHostToDevice, stream_), "copying weights to the GPU");
}

void* Arena::pinned_bytes(size_t bytes) {
  void* memory = nullptr;
  check(cudaHostAlloc(&memory, bytes, cudaHostAllocMapped), formatted("pinning {} bytes of host memory", bytes));
  pinned_.emplace_back(memory);
  return std::memset(memory, 0, bytes);
}

}  // namespace torre::gpu

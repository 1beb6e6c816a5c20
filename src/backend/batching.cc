#include "backend/batching.h"

#include <algorithm>
#include <bit>

#include "platform/error.h"
#include "platform/formatted.h"
#include "platform/rounding.h"
#include "platform/units.h"

namespace torre {
namespace {

// Library kernels are loaded at their first use, and graphs take device memory too.
constexpr size_t kLibraryReserve = 192 * kMebibyte;
// Smaller chunks are a better bargain than fewer lanes than this, which would leave the GPU waiting for the host.
constexpr int kLanesWorthKeeping = 3;
constexpr int kSmallestUsefulChunk = 32;

}  // namespace

MemoryPlan fit_to_memory(size_t free_bytes, size_t weight_bytes, const std::function<size_t(int capacity)>& lane_bytes,
                         MemoryPlan wanted) {
  const size_t fixed = weight_bytes + kLibraryReserve;
  const size_t least = fixed + lane_bytes(1);
  if (least > free_bytes) {
    throw Error(
        formatted("the network needs {} MiB of GPU memory but {} MiB are free: close other programs that use the GPU, "
                  "or take a smaller network or --backend cpu",
                  divide_up(least, kMebibyte), free_bytes / kMebibyte));
  }
  for (int capacity = wanted.capacity;; capacity = divide_up(capacity, 2)) {
    const size_t room = (free_bytes - fixed) / lane_bytes(capacity);
    const int lanes = static_cast<int>(std::min<size_t>(room, wanted.lanes));
    const int enough = capacity > kSmallestUsefulChunk ? std::min(kLanesWorthKeeping, wanted.lanes) : 1;
    if (lanes >= enough) return {capacity, lanes};
  }
}

int even_chunk(int batch, int largest) { return divide_up(batch, divide_up(batch, largest)); }

int bucketed(int chunk, int steps, int capacity) {
  const int step = static_cast<int>(std::bit_floor(static_cast<unsigned>(chunk))) / steps;
  return std::min(round_up(chunk, std::max(step, 1)), capacity);
}

}  // namespace torre

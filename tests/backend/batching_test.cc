#include "backend/batching.h"

#include <gtest/gtest.h>

#include <random>
#include <set>

#include "platform/units.h"
#include "support/outcome.h"

namespace torre {
namespace {

size_t lane_bytes(int capacity) { return (8 + capacity) * kMebibyte; }

TEST(FitToMemory, ShrinksOnlyAsFarAsItMust) {
  std::mt19937 random(1);
  for (int trial = 0; trial < 1000; ++trial) {
    const size_t weights = random() % 1000 * kMebibyte;
    const size_t free_bytes = weights + (300 + random() % 6000) * kMebibyte;
    const MemoryPlan plan = fit_to_memory(free_bytes, weights, lane_bytes, {256, 16});
    ASSERT_GE(plan.lanes, 1);
    ASSERT_LT(weights + plan.lanes * lane_bytes(plan.capacity), free_bytes);
    ASSERT_TRUE(plan.capacity == 256 || free_bytes < weights + 4 * lane_bytes(256));
  }
}

TEST(FitToMemory, SaysNeededAgainstFree) {
  const std::string message =
      test::outcome_of([] { fit_to_memory(1000 * kMebibyte, 2000 * kMebibyte, lane_bytes, {256, 16}); });
  EXPECT_TRUE(message.starts_with("the network needs 2201 MiB of GPU memory but 1000 MiB are free")) << message;
}

TEST(Bucketed, FewSizesServeEveryChunkWithLittleWaste) {
  std::set<int> sizes;
  for (int chunk = 1; chunk <= 1000; ++chunk) {
    const int size = bucketed(chunk, 4, 1000);
    ASSERT_GE(size, chunk);
    ASSERT_LE(size, std::min(1000, chunk + chunk / 4));
    sizes.insert(size);
  }
  EXPECT_LE(sizes.size(), 36);
}

}  // namespace
}  // namespace torre

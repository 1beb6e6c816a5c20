// Every kernel that the plan could pick, forced in turn.

#include <gtest/gtest.h>

#include "backend/cuda/spread_layout.h"
#include "platform/formatted.h"
#include "support/overflows.h"
#include "support/samples.h"

namespace torre::test {
namespace {

namespace resident = cuda::resident;

constexpr int kHopperSharedBytes = 227 * 1024;
constexpr int kNarrowestInPanels = 192;

std::vector<std::string> sm90a_plans(int filters) {
  std::vector<std::string> plans;
  for (const resident::Variant variant : resident::kVariants) {
    for (int warpgroups = 1; filters % variant.slice == 0 && warpgroups <= variant.most_warpgroups(); ++warpgroups) {
      const int boards = warpgroups * variant.boards_per_warpgroup();
      if (!resident::SharedLayout(filters, variant, boards, false, kHopperSharedBytes).fits) continue;
      plans.push_back(formatted("kernels=resident{},slice={},boards={},max_batch=64",
                                variant.winograd ? "-winograd" : "", variant.slice, boards));
    }
  }
  if (filters >= kNarrowestInPanels && filters % 64 == 0) plans.emplace_back("kernels=winograd-sm90a,max_batch=64");
  if (filters >= kNarrowestInPanels) plans.emplace_back("kernels=fourier");
  return plans;
}

std::vector<std::string> portable_plans(int filters) {
  std::vector<std::string> plans;
  for (int boards = 1; boards <= cuda::portable::kMostBoards && filters <= cuda::portable::most_channels(boards);
       ++boards) {
    plans.push_back(formatted("kernels=resident-portable,boards={},shared_kib=99", boards));
  }
  // Less shared memory gives fewer workers.
  if (filters >= cuda::portable::kNarrowestSpread)
    plans.insert(plans.end(), {"kernels=spread", "kernels=spread,shared_kib=48"});
  return plans;
}

void expect_split_answers(const Network& network, const Samples& samples, const std::vector<Result>& expected) {
  Evaluator evaluator =
      evaluator_for(std::make_shared<const Network>(network), "cuda", "kernels=winograd-sm90a,max_batch=64");
  for (const size_t batch : {15, 51, 1}) EXPECT_TRUE(agree(samples.evaluate(evaluator, batch), expected, false));
}

void expect_reference_answers(int filters, const std::vector<std::string>& plans, bool split_too = false) {
  const Samples samples;
  const NetworkRecipe recipes[] = {{.blocks = 2, .filters = filters, .se_channels = 32},
                                   {.blocks = 1,
                                    .filters = filters - 5,
                                    .se_channels = 0,
                                    .policy = PolicyKind::classical,
                                    .activation = Activation::mish}};
  ASSERT_FALSE(plans.empty());
  for (const NetworkRecipe& recipe : recipes) {
    const auto network = shared_network(recipe);
    const std::vector<Result> expected = samples.reference(*network);
    for (const std::string& options : plans) {
      Evaluator evaluator = evaluator_for(network, "cuda-fp16", options);
      std::vector<size_t> batches = {15, 51, 1};
      // From one tile to a whole chunk, and a short last chunk.
      if (options == "kernels=fourier") batches.insert(batches.end(), {65, 129, 256, 300, 900});
      for (const size_t batch : batches)
        EXPECT_TRUE(agree(samples.evaluate(evaluator, batch), expected, true)) << options;
      EXPECT_EQ(evaluator.redone_in_fp32(), 0) << options;
    }
    if (split_too) expect_split_answers(*network, samples, expected);
  }
}

void expect_overflows_to_be_redone(int filters, const std::vector<std::string>& plans) {
  const Samples samples;
  std::vector<Network> networks = overflowing_networks(filters);
  networks.push_back(network_whose_relu_swallows_an_overflow(filters));
  for (const Network& network : networks) {
    const std::vector<Result> expected = samples.reference(network);
    for (const std::string& options : plans) {
      Evaluator evaluator = evaluator_for(std::make_shared<const Network>(network), "cuda-fp16", options);
      EXPECT_TRUE(agree(samples.evaluate(evaluator, samples.size()), expected, false)) << options;
      EXPECT_EQ(evaluator.redone_in_fp32(), samples.size()) << options;
    }
  }
}

class Sm90aKernels : public testing::TestWithParam<int> {};
class PortableKernels : public testing::TestWithParam<int> {};

TEST_P(Sm90aKernels, MatchTheReferenceInEveryVariant) {
  if (const auto obstacle = obstacle_to("cuda-fp16", "kernels=resident")) GTEST_SKIP() << *obstacle;
  expect_reference_answers(GetParam(), sm90a_plans(GetParam()), true);
}

TEST_P(PortableKernels, MatchTheReferenceInEveryVariant) {
  if (const auto obstacle = obstacle_to("cuda-fp16", "kernels=resident-portable")) GTEST_SKIP() << *obstacle;
  expect_reference_answers(GetParam(), portable_plans(GetParam()));
}

TEST(Sm90aTowers, NoticeOverflows) {
  if (const auto obstacle = obstacle_to("cuda-fp16", "kernels=resident")) GTEST_SKIP() << *obstacle;
  expect_overflows_to_be_redone(kNarrowestInPanels,
                                {"kernels=fourier", "kernels=winograd-sm90a", "kernels=resident-winograd"});
}

TEST(Sm90aSplit, KeepsItsAccuracyAtEveryScale) {
  if (const auto obstacle = obstacle_to("cuda", "kernels=winograd-sm90a")) GTEST_SKIP() << *obstacle;
  const Samples samples;
  const Network plain = seeded_network({.blocks = 2, .filters = kNarrowestInPanels});
  const std::vector<Result> expected = samples.reference(plain);
  for (const float factor : {1e-20F, 1e-7F, 3.F, 1e7F, 1e20F}) {
    SCOPED_TRACE(factor);
    Network network = plain;
    for (Block& block : network.blocks) scale_inside(block, factor);
    expect_split_answers(network, samples, expected);
  }
}

/// Such a squeeze runs in one block for a narrow tower, and in a launch of its own for a wide one.
TEST(Sm90aSplit, RunsAnExcitationTooWideForACluster) {
  if (const auto obstacle = obstacle_to("cuda", "kernels=winograd-sm90a")) GTEST_SKIP() << *obstacle;
  const Samples samples;
  for (const int filters : {256, 320}) {
    const Network network = seeded_network({.blocks = 1, .filters = filters, .se_channels = 300});
    expect_split_answers(network, samples, samples.reference(network));
  }
}

TEST(PortableTower, NoticesOverflows) {
  if (const auto obstacle = obstacle_to("cuda-fp16", "kernels=resident-portable")) GTEST_SKIP() << *obstacle;
  expect_overflows_to_be_redone(64, {"kernels=resident-portable"});
  expect_overflows_to_be_redone(cuda::portable::kNarrowestSpread, {"kernels=spread"});
}

INSTANTIATE_TEST_SUITE_P(, Sm90aKernels, testing::Values(32, 64, 96, 128, 160, 192, 224, 256, 320, 384, 448, 512),
                         testing::PrintToStringParamName());
INSTANTIATE_TEST_SUITE_P(, PortableKernels, testing::Values(32, 64, 96, 128, 160, 192, 224, 320, 384, 512),
                         testing::PrintToStringParamName());

}  // namespace
}  // namespace torre::test

// One suite for every backend. Those that cannot run here skip, and say why.

#include <gtest/gtest.h>

#include <algorithm>
#include <chrono>
#include <cstdlib>
#include <future>
#include <map>
#include <random>

#include "support/overflows.h"
#include "support/samples.h"

namespace torre::test {
namespace {

struct Candidate {
  const char* name;
  const char* backend;
  std::string options;
};

void PrintTo(const Candidate& candidate, std::ostream* out) { *out << candidate.backend << ' ' << candidate.options; }

// Widths on and off the padding, for each way to share out a transform, and every kind of head.
const NetworkRecipe kRecipes[] = {
    {.blocks = 1, .filters = 8, .se_channels = 0, .policy = PolicyKind::classical, .wdl = false, .moves_left = false},
    {.blocks = 3, .filters = 41, .se_channels = 5, .activation = Activation::mish},
    {.blocks = 2, .filters = 20, .se_channels = 17, .policy = PolicyKind::attention, .policy_encoders = 2},
    {.blocks = 3, .filters = 64, .se_channels = 8, .input_format = InputFormat::canonical_hectoplies},
    {.blocks = 2, .filters = 96, .se_channels = 0, .policy = PolicyKind::classical, .activation = Activation::mish},
    {.blocks = 2, .filters = 128, .se_channels = 70, .policy = PolicyKind::attention},
    {.blocks = 1, .filters = 288, .policy = PolicyKind::attention, .activation = Activation::mish},
    {.blocks = 1, .filters = 530, .se_channels = 300, .policy = PolicyKind::classical},
    {.blocks = 1, .filters = 1024, .policy = PolicyKind::classical},
};
const NetworkRecipe& kNarrow = kRecipes[3];

class EveryBackend : public testing::TestWithParam<Candidate> {
 protected:
  void SetUp() override {
    if (const auto obstacle = obstacle_to(GetParam().backend, GetParam().options)) GTEST_SKIP() << *obstacle;
  }

  static bool on_gpu() { return std::string_view(GetParam().backend) != "cpu"; }
  static bool fp16() { return std::string_view(GetParam().backend).ends_with("fp16"); }

  static Evaluator open(std::shared_ptr<const Network> network, const std::string& more_options = "") {
    return evaluator_for(std::move(network), GetParam().backend, GetParam().options + "," + more_options);
  }

  /// The reference is slow, so the backends share its answers.
  const std::vector<Result>& expected(const NetworkRecipe& recipe) const {
    static std::map<const NetworkRecipe*, std::vector<Result>> known;
    if (!known.contains(&recipe)) known[&recipe] = samples_.reference(seeded_network(recipe));
    return known[&recipe];
  }

  void expect_redone_rightly(Network network) const {
    const std::vector<Result> wanted = samples_.reference(network);
    Evaluator evaluator = open(std::make_shared<const Network>(std::move(network)));
    for (const size_t batch : {1, 150}) EXPECT_TRUE(agree(samples_.evaluate(evaluator, batch), wanted, false));
    EXPECT_EQ(evaluator.redone_in_fp32(), fp16() ? 151 : 0);
  }

  Samples samples_;
};

TEST_P(EveryBackend, MatchesTheReferenceAtEveryKindOfBatchSize) {
  for (const NetworkRecipe& recipe : kRecipes) {
    SCOPED_TRACE(testing::Message() << recipe.filters << " filters");
    Evaluator evaluator = open(shared_network(recipe));
    // Either side of tile, wave and chunk edges; then small after large.
    std::vector<size_t> batches = {1, 0, 9, 2};
    if (recipe.filters <= 64 || on_gpu()) batches = {1, 0, 7, 8, 9, 33, 64, 65, 133, 2};
    if (&recipe == &kNarrow) batches.insert(batches.end(), {132, 255, 256, 257, 528, 529, 1025, 2500, 3});
    for (const size_t batch : batches) {
      EXPECT_TRUE(agree(samples_.evaluate(evaluator, batch, batch), expected(recipe), fp16(), batch))
          << evaluator.plan(batch);
    }
    EXPECT_EQ(evaluator.redone_in_fp32(), 0);
  }
}

/// Small enough for a sanitizer.
TEST_P(EveryBackend, RunsEveryKindOfHead) {
  for (const NetworkRecipe& recipe : std::span(kRecipes).first(3)) {
    Evaluator evaluator = open(shared_network(recipe));
    EXPECT_TRUE(agree(samples_.evaluate(evaluator, samples_.size()), expected(recipe), fp16())) << recipe.filters;
  }
}

TEST_P(EveryBackend, RunsBlocksThatDifferInTheirSqueezeExcitation) {
  Network network = seeded_network({.blocks = 3, .filters = 32, .se_channels = 8});
  network.blocks[0].se.reset();
  network.blocks[2].se = seeded_network({.blocks = 3, .filters = 32, .se_channels = 19}).blocks[2].se;
  const std::vector<Result> wanted = samples_.reference(network);
  Evaluator evaluator = open(std::make_shared<const Network>(std::move(network)));
  EXPECT_TRUE(agree(samples_.evaluate(evaluator, 20), wanted, fp16()));
}

TEST_P(EveryBackend, DividesLogitsByTheTemperature) {
  EvaluatorOptions options{GetParam().backend, GetParam().options, HistoryFill::fen_only, 2.5F, {}};
  const auto network = shared_network(kNarrow);
  Evaluator evaluator(network, options);
  EXPECT_TRUE(agree(samples_.evaluate(evaluator, samples_.size()), samples_.reference(*network, 2.5F), fp16()));
}

TEST_P(EveryBackend, RepeatsItsAnswersBitForBit) {
  constexpr size_t kBatch = 300;
  Evaluator first = open(shared_network(kNarrow));
  Evaluator second = open(shared_network(kNarrow));
  const std::vector<Result> once = samples_.evaluate(first, kBatch);
  for (Evaluator* evaluator : {&first, &second, &first}) {
    EXPECT_TRUE(std::ranges::equal(samples_.evaluate(*evaluator, kBatch), once, identical));
  }
}

TEST_P(EveryBackend, CutsBatchesToMaxBatchAndSpreadsThemOverGpus) {
  Evaluator evaluator = open(shared_network(kNarrow), on_gpu() ? "gpu=0,0,max_batch=5" : "max_batch=5");
  EXPECT_EQ(evaluator.placements().size(), on_gpu() ? 2 : 1);
  for (const size_t batch : {1, 6, 101})
    EXPECT_TRUE(agree(samples_.evaluate(evaluator, batch), expected(kNarrow), fp16()));
}

TEST_P(EveryBackend, GivesTheFp32AnswersWhereFp16Overflows) {
  for (Network& network : overflowing_networks(64)) expect_redone_rightly(std::move(network));
}

TEST_P(EveryBackend, NoticesAnOverflowThatReluWouldSwallow) {
  expect_redone_rightly(network_whose_relu_swallows_an_overflow(64));
}

/// TORRE_SOAK_SECONDS makes this a long run.
TEST_P(EveryBackend, ServesManyCallersAtOnce) {
  const char* soak = std::getenv("TORRE_SOAK_SECONDS");
  const auto end =
      std::chrono::steady_clock::now() + std::chrono::duration<double>(soak != nullptr ? std::atof(soak) : 0.3);
  Evaluator evaluator = open(shared_network(kNarrow));
  const std::vector<Result>& wanted = expected(kNarrow);
  const auto call = [&](unsigned seed) {
    std::mt19937 random(seed);
    do {
      const size_t batch = random() % (on_gpu() && seed % 2 == 0 ? 1500 : 40);
      ASSERT_TRUE(agree(samples_.evaluate(evaluator, batch, seed), wanted, fp16(), seed));
    } while (std::chrono::steady_clock::now() < end);
  };
  std::vector<std::future<void>> callers(8);
  for (unsigned seed = 0; seed < callers.size(); ++seed) callers[seed] = std::async(std::launch::async, call, seed);
  for (std::future<void>& caller : callers) caller.get();
}

INSTANTIATE_TEST_SUITE_P(, EveryBackend,
                         testing::Values(Candidate{"cpu", "cpu", ""}, Candidate{"cuda", "cuda", ""},
                                         Candidate{"cuda_fp16", "cuda-fp16", ""},
                                         Candidate{"winograd", "cuda", "kernels=winograd"},
                                         Candidate{"winograd_fp16", "cuda-fp16", "kernels=winograd"},
                                         Candidate{"cudnn", "cudnn", ""}, Candidate{"cudnn_fp16", "cudnn-fp16", ""}),
                         [](const auto& info) { return info.param.name; });

}  // namespace
}  // namespace torre::test

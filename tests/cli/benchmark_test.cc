#include <gtest/gtest.h>

#include <array>
#include <atomic>
#include <chrono>
#include <limits>
#include <thread>

#include "cli/agreement.h"
#include "cli/benchmark_report.h"
#include "cli/timing.h"
#include "platform/error.h"

namespace torre::cli {
namespace {

struct Result {
  Evaluation evaluation{0.25F, {{0.5F, 0.25F, 0.25F}}, 40.0F};
  std::array<chess::Move, 2> moves{{{12, 28}, {11, 27}}};
  std::array<float, 2> policy{0.75F, 0.25F};

  Record record() const { return {chess::kStartPosition, moves, policy, evaluation}; }
};

TEST(Agreement, AllowsRoundingByPrecision) {
  Result rounded;
  rounded.evaluation.q += 0.01F;
  EXPECT_NO_THROW(require_agreement(rounded.record(), Result().record(), /*fp16=*/true));
  EXPECT_THROW(require_agreement(rounded.record(), Result().record(), /*fp16=*/false), Error);
}

TEST(Agreement, AWrongFigureOrNanFailsInEveryHead) {
  for (const float wrong : {-1.0F, std::numeric_limits<float>::quiet_NaN()}) {
    std::array<Result, 4> results;
    results[0].evaluation.q = wrong;
    results[1].evaluation.wdl = {0.5F, wrong, 0.25F};
    results[2].evaluation.moves_left = wrong;
    results[3].policy[1] = wrong;
    for (const Result& result : results) {
      EXPECT_THROW(require_agreement(result.record(), Result().record(), /*fp16=*/true), Error);
      EXPECT_THROW(require_agreement(Result().record(), result.record(), /*fp16=*/true), Error);
    }
  }
}

TEST(Timing, GivesQuantiles) {
  const Timing timing = summarise({5, 1, 3, 2, 4, 6}, 21);
  EXPECT_DOUBLE_EQ(timing.median, 3.5);
  EXPECT_DOUBLE_EQ(timing.p10, 1.5);
  EXPECT_DOUBLE_EQ(timing.p90, 5.5);
}

TEST(Timing, CountsEveryCallerButNotTheWarmUp) {
  std::array<std::atomic<int>, 3> calls{};
  const Timing timing = time_calls(3, 0.001, [&](int caller) {
    ++calls.at(caller);
    std::this_thread::sleep_for(std::chrono::milliseconds(2));
  });
  for (const std::atomic<int>& count : calls) EXPECT_EQ(count, 3);
  EXPECT_EQ(timing.calls, 6U);
  EXPECT_GE(timing.median, 0.002);
  EXPECT_GE(timing.elapsed, 0.004);
}

TEST(BenchmarkReport, NamesTheBestRowAndKeepsTextAsText) {
  BenchmarkReport report;
  report.network = "a \"b\"\xff";
  report.shape = "6x64";
  report.placements = {{"cuda", "A card", "fp32", {{"cuBLAS", "13.0"}}}};
  report.rows = {{1024, {2000, 1, 0.002, 0.001, 0.003}, "one, \"two\""}, {2048, {500, 1, 1, 1, 1}, "three"}};
  EXPECT_TRUE(table_heading(report).contains(", cuBLAS 13.0\n"));
  EXPECT_EQ(table_row(report.rows[0]), "  1024        2.000   100.0%    2,048,000  one, \"two\"\n");
  EXPECT_EQ(table_conclusion(report), "\nbest batch size: 1024, with 2,048,000 evaluations a second\n");
  EXPECT_NE(to_csv(report).find(R"(1024,1,2048000.0,2.0000,1.0000,3.0000,2000,"one, ""two""",6x64,cuda,fp32,"A card")"),
            std::string::npos);
  EXPECT_TRUE(to_json(report).contains("\"a \\\"b\\\"\xef\xbf\xbd\""));
}

}  // namespace
}  // namespace torre::cli

// Runs the built program through a POSIX shell, which finds it in $TORRE.

#include <gtest/gtest.h>
#include <sys/wait.h>

#include <algorithm>
#include <cstdlib>
#include <fstream>
#include <nlohmann/json.hpp>
#include <sstream>
#include <string>

#include "cli/progress.h"
#include "network/seeded.h"
#include "platform/formatted.h"
#include "support/network_file.h"

namespace torre {
namespace {

using Json = nlohmann::ordered_json;

struct Outcome {
  int status;
  std::string output;
  std::string errors;
};

std::string contents(const test::TemporaryFile& file) {
  std::ostringstream text;
  text << std::ifstream(file.path()).rdbuf();
  return text.str();
}

/// In `script`, $NET is a small network and `evaluate` is eval with it.
Outcome run(std::string_view script, std::string_view input = "") {
  static const test::TemporaryFile network(
      test::network_message(seeded_network({.blocks = 1, .filters = 8, .se_channels = 2})).serialise());
  const test::TemporaryFile in(input);
  const test::TemporaryFile out("");
  const test::TemporaryFile errors("");
  const std::string command = formatted(
      R"(NET='{}'; torre() {{ "$TORRE" "$@"; }}; evaluate() {{ torre eval -b cpu -w "$NET" "$@"; }}; ({}) <'{}' >'{}' 2>'{}')",
      network.path().string(), script, in.path().string(), out.path().string(), errors.path().string());
  const int status = std::system(command.c_str());
  return {WIFEXITED(status) ? WEXITSTATUS(status) : -1, contents(out), contents(errors)};
}

TEST(Program, WrongUsageIsStatus2) {
  for (const std::string_view script :
       {"torre", "torre evaluate", "torre eval", "evaluate --format json", "evaluate --threads 0",
        "evaluate --shard 3/2", "evaluate --shard 0/0", "evaluate --shard 1", "evaluate --summary --keep White",
        "evaluate --temperature 0", "evaluate --temperature nan", "evaluate -o speed=11",
        "torre benchmark -b abacus --shape 1x8", "torre benchmark --shape 20", "torre benchmark --shape 1x4",
        "torre benchmark --batch-sizes 1,0", "torre benchmark --seconds nan",
        "torre benchmark -w \"$NET\" --shape 1x8"}) {
    const Outcome outcome = run(script);
    EXPECT_EQ(outcome.status, 2) << script;
    EXPECT_EQ(outcome.output, "") << script;
    EXPECT_TRUE(outcome.errors.starts_with("torre: ")) << script;
  }
}

TEST(Program, DoctorReportsAndTestsWhatIsHere) {
  const Outcome json = run("torre doctor --format json");
  EXPECT_EQ(json.status, 0) << json.output;
  const Json report = Json::parse(json.output);
  EXPECT_EQ(report["cpu"]["self_tests"][0]["result"], "passed");
  EXPECT_EQ(report["modules"].size(), 2);

  const Outcome hidden = run("export CUDA_VISIBLE_DEVICES=; torre doctor");
  EXPECT_EQ(hidden.status, 0);
  EXPECT_TRUE(hidden.output.contains("auto            cpu: ")) << hidden.output;
}

TEST(Program, AMissingFileIsStatus1) {
  for (const std::string_view script : {"evaluate absent", "torre eval -w absent", "torre describe absent"}) {
    const Outcome outcome = run(script);
    EXPECT_EQ(outcome.status, 1) << script;
    EXPECT_TRUE(outcome.errors.contains("absent")) << outcome.errors;
  }
}

TEST(Program, HelpIsAResult) {
  const Outcome outcome = run("torre eval --help");
  EXPECT_EQ(outcome.status, 0);
  EXPECT_TRUE(outcome.output.contains("--history-fill"));
}

TEST(Describe, ReadsTheNetwork) {
  const Outcome outcome = run(R"(torre describe -w "$NET" --format json)");
  EXPECT_EQ(outcome.status, 0);
  EXPECT_EQ(Json::parse(outcome.output).at("filters"), 8);
}

Json record(std::string_view options) {
  return Json::parse(run(formatted("evaluate --format jsonl {}", options), "4k3/8/8/8/8/8/8/4K2R w K -").output);
}

TEST(Eval, ListsEveryMoveBestFirst) {
  const Json policy = record("").at("policy");
  EXPECT_EQ(policy.size(), 15U);
  double sum = 0;
  double previous = 1;
  for (const double probability : policy) {
    EXPECT_LE(probability, previous);
    previous = probability;
    sum += probability;
  }
  EXPECT_NEAR(sum, 1, 1e-5);
}

TEST(Eval, OptionsTakeEffect) {
  const Json plain = record("");
  const auto odds = [](const Json& json) {
    return json["policy"]["e1g1"].get<double>() / json["policy"]["h1h2"].get<double>();
  };
  EXPECT_NEAR(odds(record("--temperature 0.5")) / (odds(plain) * odds(plain)), 1, 1e-4);
  EXPECT_EQ(record("--chess960").at("policy").at("e1h1"), plain.at("policy").at("e1g1"));
  EXPECT_EQ(record("--top 2").at("policy").size(), 2U);
  EXPECT_NE(record("--history-fill no").at("q"), plain.at("q"));
}

TEST(Eval, ABadLineIsStatus3AndTheRestGoesOn) {
  const test::TemporaryFile file("startpos\r\nstartpos moves e2e5\r\n");
  const std::string name = file.path().string();
  const Outcome outcome =
      run(formatted("evaluate --format csv '{}' - | cut -c 1-3", name), "4k3/8/8/8/8/8/8/4K3 w - -");
  EXPECT_EQ(outcome.output, "fen\nrnb\n4k3\n");
  EXPECT_TRUE(outcome.errors.contains(name + ":2: move 1: e2e5 is not legal"));
  EXPECT_TRUE(outcome.errors.contains("records skipped: 1; positions scored: 2"));
  EXPECT_EQ(run("evaluate", "nonsense").status, 3);
}

TEST(Eval, SaysWhenThereIsNothingToScore) {
  const Outcome outcome = run("evaluate");
  EXPECT_EQ(outcome.status, 0);
  EXPECT_TRUE(outcome.errors.contains("the input holds no positions"));
}

TEST(Eval, StrictStopsAfterTheRecordsBeforeABadOne) {
  const Outcome outcome = run("evaluate --strict --format jsonl", "1. e4 *\n1. e5 *\n1. d4 *");
  EXPECT_EQ(outcome.status, 1);
  EXPECT_EQ(Json::parse(outcome.output).at("played"), "e2e4");
  EXPECT_TRUE(outcome.errors.contains("standard input:2: e5 is not legal"));
}

TEST(Eval, KeepsTagsOfAShard) {
  const Json json = Json::parse(
      run("evaluate --format jsonl --shard 2/2 --keep White,Black -", "1. e4 *\n[White \"A\"]\n1. d4 *").output);
  EXPECT_EQ(json.at("game"), 2);
  EXPECT_EQ(json.at("tags").dump(), R"({"White":"A","Black":null})");
}

TEST(Eval, SummarisesInEveryFormat) {
  const std::string only_move = "k7/8/1K6/8/8/8/8/8 b - - bm Kb8;";
  EXPECT_TRUE(run("evaluate --summary", only_move).output.contains(" 1   100.00%          0.0000  100.00%\n"));
  EXPECT_TRUE(run("evaluate --summary --format csv", only_move).output.ends_with("solve_rate\nepd,all,1,1,0,1\n"));
  EXPECT_EQ(Json::parse(run("evaluate --summary --format jsonl", only_move).output).at("solve_rate"), 1);
}

TEST(Eval, ProgressGivesRateAndTimeLeft) {
  Tally tally;
  tally.positions = 4'000'000;
  EXPECT_EQ(cli::progress_text(tally, 2000), "4,000,000 positions, 2,000/s");
  tally.share_done = 0.25;
  EXPECT_EQ(cli::progress_text(tally, 2000), "4,000,000 positions, 2,000/s, 25%, 1:40:00 left");
}

// A batch is more than a pipe holds, so once its first byte has arrived the signal meets a write that is half done.
TEST(Eval, ASignalLeavesOnlyWholeRecords) {
  const Outcome outcome = run(R"(pid=$(mktemp); yes startpos 2>/dev/null |
      sh -c 'echo $$ >"$0"; exec "$@"' "$pid" "$TORRE" eval -b cpu -w "$NET" --format jsonl --batch-size 3000 |
      { dd bs=1 count=1 2>/dev/null; kill $(cat "$pid"); kill $(cat "$pid"); rm "$pid"; cat; })");
  EXPECT_EQ(std::ranges::count(outcome.output, '\n') % 3000, 0);
  EXPECT_TRUE(outcome.output.ends_with("}}\n"));
}

TEST(Eval, AFullDiskIsAnError) {
  if (!std::filesystem::exists("/dev/full")) GTEST_SKIP() << "this system has no /dev/full";
  const Outcome outcome = run("evaluate --format jsonl >/dev/full", "startpos");
  EXPECT_EQ(outcome.status, 1);
  EXPECT_TRUE(outcome.errors.contains("cannot write the results"));
}

TEST(Eval, AClosedPipeIsAQuietEnd) {
  const Outcome outcome =
      run(R"(yes startpos 2>/dev/null | (evaluate --batch-size 50 --threads 2; echo "status $?" >&2) | head -n 1)");
  EXPECT_EQ(outcome.errors, run("evaluate", "startpos").errors + "status 0\n");
}

TEST(Benchmark, TimesEveryListedSize) {
  const Outcome outcome =
      run(R"(torre benchmark -b cpu -w "$NET" --format json --threads 2 --batch-sizes 3,300 --seconds 1e-6)");
  ASSERT_EQ(outcome.status, 0) << outcome.errors;
  const Json rows = Json::parse(outcome.output).at("rows");
  ASSERT_EQ(rows.size(), 2U);
  EXPECT_EQ(rows[1].at("batch"), 300);
  EXPECT_GT(rows[1].at("evals_per_second").get<double>(), 0);
}

TEST(Benchmark, SkipsHopelessDefaultSizesVisibly) {
  const Outcome outcome = run("torre benchmark -b cpu --shape 1x8 --seconds 1e-6");
  EXPECT_EQ(outcome.status, 0);
  EXPECT_TRUE(outcome.output.contains("1x8, untrained"));
  EXPECT_TRUE(outcome.output.contains("best batch size: 1,"));
  EXPECT_TRUE(outcome.errors.contains("--batch-sizes 4,16,"));
}

}  // namespace
}  // namespace torre

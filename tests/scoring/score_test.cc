#include "scoring/score.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <sstream>
#include <string>
#include <vector>

#include "chess/fen.h"
#include "chess/random_game.h"
#include "network/seeded.h"
#include "platform/error.h"
#include "scoring/batch_cutter.h"
#include "scoring/record_buffer.h"
#include "scoring/safe_text.h"

namespace torre {
namespace {

constexpr std::string_view kMate = "R3k3/8/4K3/8/8/8/8/8 b - - 0 1";
constexpr std::string_view kStalemate = "4k3/4P3/4K3/8/8/8/8/8 b - - 0 1";

std::shared_ptr<const Network> tiny_network(bool all_heads = true) {
  return std::make_shared<const Network>(
      seeded_network({.blocks = 1, .filters = 8, .se_channels = 0, .wdl = all_heads, .moves_left = all_heads}));
}

/// A made-up result, as `format` writes it. Under a task, the answer is to castle.
std::string written(const RecordFormat& format, const Evaluation& evaluation, Task task = Task::none,
                    const Origin& origin = {}, bool alone = false) {
  const chess::Position position = chess::parse_fen("4k3/P7/8/8/8/8/8/4K2R w K -");
  const chess::Move moves[] = {{7, 15}, chess::Move::castling(4, 7), {48, 56, chess::PieceType::queen}};
  const float policy[] = {1e-5F, 1e-5F, 0.99998F};
  const Sample sample{origin, {&position, 1}, {&moves[1], task == Task::none ? 0U : 1U}, task, 12};
  std::string text = format.header();
  format.append(text, {sample, {position, moves, policy, evaluation}, format.kept_text(origin), std::nullopt, alone});
  return text;
}

Listing top(size_t moves, std::vector<std::string> kept_names = {}) { return {moves, false, std::move(kept_names)}; }

constexpr Evaluation kAllHeads{1.0F / 3, {{0.5F, 0.375F, 0.125F}}, 41.5F};
constexpr Evaluation kValueOnly{-0.25F, std::nullopt, std::nullopt};

TEST(RecordFormat, JsonLines) {
  EXPECT_EQ(written(*jsonl_format({}), kAllHeads),
            R"({"fen": "4k3/P7/8/8/8/8/8/4K2R w K - 0 1", "q": 0.33333334, "wdl": [0.5, 0.375, 0.125], )"
            R"("moves_left": 41.5, "policy": {"a7a8q": 0.99998, "h1h2": 1e-05, "e1g1": 1e-05}})"
            "\n");
  EXPECT_TRUE(written(*jsonl_format(top(1)), kValueOnly)
                  .ends_with(R"("wdl": null, "moves_left": null, "policy": {"a7a8q": 0.99998}})"
                             "\n"));
}

TEST(RecordFormat, CsvKeepsItsColumns) {
  EXPECT_EQ(written(*csv_format(top(0)), kAllHeads),
            "fen,q,win,draw,loss,moves_left,game,ply,played,played_probability,played_rank\n"
            "4k3/P7/8/8/8/8/8/4K2R w K - 0 1,0.33333334,0.5,0.375,0.125,41.5,,,,,\n");
  EXPECT_TRUE(written(*csv_format({4, true, {}}), kValueOnly)
                  .ends_with("move_4,probability_4,game,ply,played,played_probability,played_rank\n"
                             "4k3/P7/8/8/8/8/8/4K2R w K - 0 1,-0.25,,,,,a7a8q,0.99998,h1h2,1e-05,e1h1,1e-05,,,,,,,\n"));
}

TEST(RecordFormat, TableLinesUp) {
  EXPECT_EQ(
      written(*table_format(*tiny_network(), top(2)), kAllHeads),
      "     q     win    draw    loss  plies left  best moves                  fen\n"
      "+0.333   50.0%   37.5%   12.5%        41.5  a7a8q 100.0%  h1h2    0.0%  4k3/P7/8/8/8/8/8/4K2R w K - 0 1\n");
  EXPECT_EQ(written(*table_format(*tiny_network(false), top(0)), kValueOnly),
            "     q  fen\n-0.250  4k3/P7/8/8/8/8/8/4K2R w K - 0 1\n");
}

TEST(RecordFormat, GivesTheMovePlayedAndKeptText) {
  const Listing listing = top(0, {"Diff", "q", "Site"});
  const Origin origin{7, {"+5", "=1+\"1\"\n\xff", std::nullopt}, ""};
  EXPECT_TRUE(written(*csv_format(listing), kValueOnly, Task::game, origin)
                  .ends_with(R"(played_rank,"Diff","input_q","Site")"
                             "\n"
                             R"(4k3/P7/8/8/8/8/8/4K2R w K - 0 1,-0.25,,,,,7,12,e1g1,1e-05,3,+5,"'=1+""1""\n\xff",)"
                             "\n"));
  EXPECT_TRUE(
      written(*jsonl_format(listing), kValueOnly, Task::game, origin)
          .ends_with(R"("game": 7, "ply": 12, "played": "e1g1", "played_probability": 1e-05, "played_rank": 3, )"
                     R"("tags": {"Diff": "+5", "q": "=1+\"1\"\n)"
                     "\xef\xbf\xbd\", \"Site\": null}}\n"));
  EXPECT_EQ(written(*table_format(*tiny_network(false), top(0, {"Diff"})), kValueOnly, Task::game, {7, {"+5"}, ""}),
            "   game  ply  played        rank       q  fen\n"
            "      7   12  e1g1    0.0%     3  -0.250  4k3/P7/8/8/8/8/8/4K2R w K - 0 1  Diff: +5\n");
}

TEST(RecordFormat, OnlyNumbersPassUnquoted) {
  for (const char* number : {"+5", "-0.25", "1.5E+03"}) EXPECT_EQ(csv_text(number), number);
  for (const std::string formula : {"+5+5", "-", "-1e", "+inf"}) EXPECT_EQ(csv_text(formula), "\"'" + formula + '"');
}

TEST(RecordFormat, ALonePositionGetsItsBoard) {
  const std::string text = written(*table_format(*tiny_network(false), {}), kValueOnly, Task::none, {}, true);
  EXPECT_NE(text.find("8  . . . . k . . .    a7a8q 100.0%  " + std::string(40, '#') +
                      "\n7  P . . . . . . .    h1h2    0.0%\n"),
            std::string::npos);
  EXPECT_TRUE(text.ends_with("1  . . . . K . . R\n   a b c d e f g h\n\nWhite to move: q -0.250\n"));
}

TEST(RecordBuffer, HoldsALongKeptTextOnceAndWritesItInEveryRecord) {
  const std::unique_ptr<RecordFormat> format = jsonl_format(top(0, {"Note"}));
  const Origin origin;
  const Sample sample{origin, {&chess::kStartPosition, 1}, {}};
  const Record record{chess::kStartPosition, {}, {}, kAllHeads};
  RecordBuffer buffer;
  std::string expected;
  std::vector<std::pair<size_t, size_t>> ends;  // of each game, in the buffer and in the expected text
  for (const std::string& note : {std::string(1024, '\1'), std::string("\1"), std::string(300, 'x'), std::string()}) {
    const std::string kept_text = format->kept_text({1, {note}, ""});
    const std::string_view carried = buffer.keep(kept_text);
    for (int ply = 0; ply < 200; ++ply) {
      buffer.append(*format, {sample, record, carried, std::nullopt});
      format->append(expected, {sample, record, kept_text, std::nullopt});
    }
    ends.emplace_back(buffer.end(), expected.size());
  }
  EXPECT_LT(buffer.end(), expected.size() / 5);

  std::string found;
  for (const auto& [place, size] : ends) {
    buffer.write_up_to(place, [&](std::string_view piece) {
      EXPECT_TRUE(piece.ends_with('\n'));
      EXPECT_LT(piece.size(), expected.size() / 4);
      found += piece;
    });
    EXPECT_EQ(found.size(), size);
  }
  EXPECT_TRUE(found == expected);
}

TEST(Summary, CountsByBandAndSolvesOnlyWholePuzzles) {
  Summary summary;
  const Verdict verdicts[] = {{Task::game, true, 1599, -1},         {Task::game, false, 1600, -2},
                              {Task::game, false, 0, -6},           {Task::puzzle, true, 900, -1},
                              {Task::puzzle_sequel, false, 900, 0}, {Task::puzzle_sequel, false, 900, 0},
                              {Task::puzzle, true, 900, -1},        {Task::puzzle_sequel, true, 900, 0}};
  for (const Verdict& verdict : verdicts) summary.add(verdict);
  const std::vector<SummaryRow> rows = summary.rows();
  std::string names;
  for (const SummaryRow& row : rows) names += row.rating + ' ';
  ASSERT_EQ(names, "all unrated 1500-1599 1600-1699 all 900-999 ");
  EXPECT_EQ(rows[0].accuracy, 1.0 / 3);
  EXPECT_EQ(rows[0].log_likelihood, -3);
  EXPECT_EQ(rows[0].solve_rate, std::nullopt);
  EXPECT_EQ(rows[2].accuracy, 1);
  EXPECT_EQ(rows[4].positions, 2U);
  EXPECT_EQ(rows[4].accuracy, 1);
  EXPECT_EQ(rows[4].solve_rate, 0.5);
}

TEST(BatchCutter, MakesBatchesOfOneSizeAcrossGames) {
  std::stringbuf source("1. e4 e5 2. d4 *\n1. e4 *\n*\n1. d4 d5 2. c4 c6 3. e3 e6 4. a3 *\n");
  Collection collection({"-"}, source);
  BatchCutter cutter(5);
  for (Excerpt excerpt; collection.next(1, excerpt);) {
    const auto samples = std::make_shared<Samples>();
    samples->parse(excerpt, {});
    cutter.add(samples, std::nullopt);
  }
  cutter.finish();
  std::string plies;
  for (; cutter.has_batch(); plies += ' ') {
    cutter.take().for_each([&](const Sample& sample) { plies += std::to_string(sample.ply); });
  }
  EXPECT_EQ(plies, "01200 12345 6 ");
}

class Score : public testing::Test {
 protected:
  static EvaluatorOptions on_cpu() {
    EvaluatorOptions options;
    options.backend = "cpu";
    return options;
  }

  /// The disk is full once `room` bytes have been written.
  Tally run(const std::string& input, int threads, size_t room = std::string::npos) {
    output_.clear();
    problems_.clear();
    std::stringbuf source(input);
    Collection collection({"-"}, source);
    const auto write = [&](std::string_view text) {
      if (output_.size() >= room) throw Error("full");
      output_ += text;
    };
    return score(collection, {.evaluator = evaluator_,
                              .format = format_.get(),
                              .kept_names = {},
                              .write = write,
                              .report_skipped = [&](std::string_view problem) { problems_.emplace_back(problem); },
                              .report_progress = [](const Tally&) {},
                              .batch_size = 7,
                              .threads = threads});
  }

  static std::string random_fens(int count) {
    std::string text;
    for (int seed = 0; seed < count; ++seed)
      text += chess::to_fen(chess::random_game(seed, seed % 50).current()) + '\n';
    return text;
  }

  std::shared_ptr<const Network> network_ = tiny_network();
  Evaluator evaluator_{network_, on_cpu()};
  std::unique_ptr<RecordFormat> format_ = jsonl_format({});
  std::string output_;
  std::vector<std::string> problems_;
};

TEST_F(Score, KeepsInputOrderForAnyThreadCount) {
  const std::string fens = random_fens(100);
  EXPECT_EQ(run(fens, 1).positions, 100U);
  const std::string alone = output_;
  std::istringstream inputs(fens);
  std::istringstream outputs(alone);
  for (std::string fen, record; std::getline(inputs, fen) && std::getline(outputs, record);) {
    ASSERT_TRUE(record.starts_with(R"({"fen": ")" + fen + '"')) << record;
  }
  for (const int threads : {2, 5, 32}) {
    run(fens, threads);
    EXPECT_EQ(output_, alone);
  }
}

TEST_F(Score, AGamesPositionsHaveTheirRealHistory) {
  const auto evaluation = [&](const std::string& input) {
    run(input, 2);
    const size_t start = output_.rfind("{\"fen\"");
    return output_.substr(start, output_.find('}', start) - start);
  };
  const std::string in_game = evaluation("1. Nf3 Nf6 2. Ng1 Ng8 3. Nf3 Nf6 4. Ng1 Ng8 5. e4");
  EXPECT_EQ(in_game, evaluation("startpos moves g1f3 g8f6 f3g1 f6g8 g1f3 g8f6 f3g1 f6g8"));
  EXPECT_NE(in_game, evaluation("startpos hmvc 8; fmvn 5;"));
}

TEST_F(Score, ASummaryAgreesWithTheRecords) {
  run("1. e4 *", 1);
  const double probability = std::stod(output_.substr(output_.find("\"e2e4\": ") + 8));
  format_.reset();
  const std::vector<SummaryRow> rows = run("[BlackElo \"1234\"]\n1. e4 e5 2. -- *", 3).summary.rows();
  ASSERT_EQ(rows.size(), 4U);
  EXPECT_NEAR(rows[1].log_likelihood.value(), std::log(probability), 1e-5);
  EXPECT_EQ(rows[2].rating, "1200-1299");
  EXPECT_EQ(rows[3].source, "other");
  EXPECT_EQ(output_, "");
}

TEST_F(Score, SkipsAndNamesBadLines) {
  const Tally tally = run("startpos\n\n4k3/8/8/8/8/8/8/4K3 w K -\n" + random_fens(20) + "startpos moves e2e5", 3);
  EXPECT_EQ(tally.positions, 21U);
  EXPECT_EQ(tally.skipped, 2U);
  ASSERT_EQ(problems_.size(), 2U);
  EXPECT_EQ(problems_[0], R"(standard input:3: castling "K": White has no rook for K)");
  EXPECT_TRUE(problems_[1].starts_with("standard input:24: move 1: e2e5"));
}

TEST_F(Score, StopsAtTheFirstFailure) {
  EXPECT_THROW(run(random_fens(100), 4, 1), Error);
  EXPECT_EQ(std::ranges::count(output_, '\n'), 7);
}

TEST_F(Score, FinishedGamesGetTheirTrueResultAndDisturbNoOther) {
  const chess::Position positions[] = {chess::parse_fen(kMate), chess::kStartPosition, chess::parse_fen(kStalemate)};
  Batch batch(*network_);
  batch.add(std::span(&positions[1], 1));
  batch.evaluate(evaluator_);
  const float start_q = batch[0].evaluation.q;

  batch.clear();
  for (const chess::Position& position : positions) batch.add(std::span(&position, 1));
  batch.evaluate(evaluator_);
  EXPECT_EQ(batch[0].evaluation.q, -1);
  EXPECT_EQ(batch[0].evaluation.moves_left, 0);
  EXPECT_TRUE(batch[0].policy.empty());
  EXPECT_EQ(batch[1].evaluation.q, start_q);
  EXPECT_EQ(batch[1].policy.size(), 20U);
  EXPECT_EQ(batch[2].evaluation.wdl, (std::array<float, 3>{0, 1, 0}));
}

}  // namespace
}  // namespace torre

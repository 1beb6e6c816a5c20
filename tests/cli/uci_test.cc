#include "chess/uci.h"

#include <gtest/gtest.h>

#include <map>
#include <random>

#include "cli/uci_engine.h"
#include "network/seeded.h"
#include "support/network_file.h"

namespace torre::cli {
namespace {

class Uci : public testing::Test {
 protected:
  Uci() {
    say("setoption name Backend value cpu");
    say("setoption name weightsfile value " + file_.path().string());
    say("isready");
  }

  std::string say(std::string_view line) {
    output_.clear();
    EXPECT_TRUE(engine_.handle(line));
    return output_;
  }

  /// Empty if the answer names no move.
  std::string move_after(std::string_view line) {
    const std::string answer = say(line);
    const size_t start = answer.find("bestmove ");
    return start == std::string::npos ? "" : answer.substr(start + 9, answer.size() - start - 10);
  }

  test::TemporaryFile file_{
      test::network_message(seeded_network({.blocks = 1, .filters = 16, .se_channels = 4})).serialise()};
  std::string output_;
  UciEngine engine_{{}, [this](std::string_view text) { output_ += text; }};
};

TEST_F(Uci, PlaysTheSameMoveWhateverTheLimits) {
  const std::string move = move_after("go nodes 1");
  EXPECT_NO_THROW(chess::parse_uci(chess::kStartPosition, move));
  for (const char* line : {"go", "go depth 99\r", "go wtime -5 btime x", "noise go"}) EXPECT_EQ(move_after(line), move);
  EXPECT_FALSE(engine_.handle("quit"));
}

TEST_F(Uci, HoldsItsMoveWhileInfiniteOrPondering) {
  const std::string move = move_after("go");
  EXPECT_EQ(move_after("go infinite"), "");
  EXPECT_EQ(say("isready"), "readyok\n");
  EXPECT_EQ(say("ponderhit"), "");
  EXPECT_EQ(move_after("stop"), move);
  EXPECT_EQ(say("stop"), "");
  for (const char* end : {"ponderhit", "stop"}) {
    EXPECT_EQ(move_after("go ponder wtime 1000"), "");
    EXPECT_EQ(move_after(end), move);
  }
}

TEST_F(Uci, KeepsToSearchmovesAndWritesCastlingAsAsked) {
  say("position fen r3k2r/8/8/8/8/8/8/R3K2R w KQkq - 0 1");
  EXPECT_EQ(move_after("go searchmoves e1e8 e1h1 nodes 1"), "e1g1");
  EXPECT_TRUE(output_.starts_with("info string e1e8 is not legal")) << output_;
  say("setoption name UCI_Chess960 value true");
  EXPECT_EQ(move_after("go searchmoves e1g1"), "e1h1");
}

TEST_F(Uci, HasNoMoveWithoutAPositionAGameOrANetwork) {
  EXPECT_TRUE(say("position startpos moves e2e4 e2e4").starts_with("info string move 2: "));
  EXPECT_EQ(move_after("go"), "0000");
  say("position startpos moves f2f3 e7e5 g2g4 d8h4");
  EXPECT_EQ(say("go"), "info depth 0 score mate 0\nbestmove 0000\n");
  say("position startpos");
  say("setoption name WeightsFile value no  such file");
  EXPECT_TRUE(say("isready").contains("no  such file"));
  EXPECT_TRUE(output_.ends_with("\nreadyok\n"));
  EXPECT_EQ(move_after("go"), "0000");
}

TEST_F(Uci, SamplesItsPolicyRepeatably) {
  constexpr int kDraws = 1000;
  const auto draws = [&](const std::string& seed) {
    say("setoption name Seed value " + seed);
    std::map<std::string, int> counts;
    for (int i = 0; i < kDraws; ++i) ++counts[move_after("go")];
    return counts;
  };
  say("setoption name Temperature value 1");
  const std::map<std::string, int> counts = draws("7");
  EXPECT_EQ(counts, draws("7"));
  EXPECT_NE(counts, draws("8"));
  say("setoption name MultiPV value 500");
  const std::string answer = say("go");
  for (const auto& [move, count] : counts) {
    EXPECT_NEAR(1.0 * count / kDraws, std::stod(answer.substr(answer.find(move) + move.size())), 0.05) << move;
  }
}

TEST_F(Uci, AnswersEveryBadLineAndChangesNothing) {
  const std::string before = say("go");
  for (const char* line :
       {"\x01\xff;", "setoption", "setoption name", "setoption name Threads value 2", "setoption name MultiPV value 0",
        "setoption name Temperature value nan", "setoption name HistoryFill value yes", "setoption name UCI_ShowWDL"}) {
    EXPECT_TRUE(say(line).starts_with("info string ")) << line;
  }
  EXPECT_EQ(say("go"), before);
}

TEST_F(Uci, PlaysOnlyLegalMovesAmidRandomLines) {
  const std::vector<std::string> words = {"go",   "go",   "stop",  "ponder", "ponderhit",   "infinite", "setoption",
                                          "name", "Seed", "value", "e2e4",   "searchmoves", "e7e5",     ";",
                                          "-1",   "uci",  "moves", "\xff",   "Temperature", "isready"};
  std::mt19937 random(1);
  int played = 0;
  for (int trial = 0; trial < 1000; ++trial) {
    std::string line;
    for (size_t count = random() % 6; count > 0; --count) line += words[random() % words.size()] + " ";
    const std::string move = move_after(line).substr(0, 4);
    if (move.empty()) continue;
    ++played;
    ASSERT_NO_THROW(chess::parse_uci(chess::kStartPosition, move)) << line;
  }
  EXPECT_GT(played, 50);
}

}  // namespace
}  // namespace torre::cli

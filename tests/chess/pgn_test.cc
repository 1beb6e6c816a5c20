#include "chess/pgn.h"

#include <gtest/gtest.h>

#include <sstream>
#include <string>
#include <vector>

#include "chess/legal_moves.h"
#include "chess/notation.h"
#include "chess/pgn_boundaries.h"
#include "chess/random_game.h"
#include "chess/san.h"
#include "platform/error.h"
#include "support/outcome.h"

namespace torre::chess {
namespace {

/// The move in UCI notation, or why it is refused.
std::string san(std::string_view fen, std::string_view text) {
  return test::outcome_of([&] { return to_uci(parse_san(parse_fen(fen), text)); });
}

TEST(San, ReadsEverySpelling) {
  constexpr std::string_view kFen = "1n2k3/P7/8/3pP3/8/1p6/2B5/R3K2R w KQ d6";
  const std::pair<const char*, const char*> cases[] = {
      {"e6", "e5e6"},     {"exd6", "e5d6"},   {"exd6e.p.", "e5d6"}, {"a8=Q+", "a7a8q"}, {"axb8N", "a7b8n"},
      {"a7a8r", "a7a8r"}, {"Bxb3!?", "c2b3"}, {"Bc2-d3", "c2d3"},   {"c2d3", "c2d3"},   {"O-O", "e1g1"},
      {"0-0-0#", "e1c1"}, {"e1g1", "e1g1"},   {"e1h1", "e1g1"},     {"--", "0000"},     {"Z0", "0000"}};
  for (const auto& [text, move] : cases) EXPECT_EQ(san(kFen, text), move) << text;
  for (const char* text : {"a8", "d6", "bxb3", "Kh1", "Kg1", "a8=K"}) {
    EXPECT_TRUE(san(kFen, text).contains("is not legal in")) << text;
  }
  for (const char* text : {"", "+", "Q", "=Q", "Sf3", "N@f3", "e9"}) {
    EXPECT_TRUE(san(kFen, text).contains("is not a move")) << text;
  }
}

TEST(San, APinnedPieceCausesNoAmbiguity) {
  EXPECT_TRUE(san("4k3/8/8/8/8/2N3N1/8/4K3 w - -", "Ne4").starts_with("Ne4 is ambiguous"));
  EXPECT_EQ(san("4k3/8/8/b7/8/2N3N1/8/4K3 w - -", "Ne4"), "g3e4");
}

TEST(San, NobodyPassesInCheck) { EXPECT_TRUE(san("4k3/8/8/b7/8/8/8/4K3 w - -", "--").starts_with("-- is not legal")); }

TEST(San, LongNotationGivesBackEveryLegalMove) {
  for (uint64_t seed = 0; seed < 200; ++seed) {
    const Position position = random_game(seed, static_cast<int>(seed)).current();
    for (const Move move : LegalMoves(position)) {
      const std::string long_form = "PNBRQK"[static_cast<int>(position.type_at(move.from()))] + to_uci(move);
      const std::string text = !move.is_castling() ? long_form : move.to() > move.from() ? "O-O" : "O-O-O";
      ASSERT_EQ(parse_san(position, text), move) << text << " in " << to_fen(position);
    }
  }
}

/// The main line in UCI notation, or the line and cause of the fault.
std::string main_line(const std::string& text) {
  PgnGame game;
  try {
    game.parse(text);
  } catch (const Error& error) {
    return std::to_string(game.lines_before_error() + 1) + ": " + error.what();
  }
  std::string moves;
  for (const Move move : game.moves()) moves += to_uci(move) + ' ';
  return moves;
}

TEST(Pgn, KeepsOnlyTheMainLine) {
  EXPECT_EQ(main_line("[Event \"?\"]\n\n{first (} 1.e4$1 {a ; b\n} 1...e5!?(1... c5 {)} (1...Xx)) ; Nc3 {\n% Nc3\n"
                      "2 Nf3 +- N 2. ... -- 3. Nxe5 1-0 {last}"),
            "e2e4 e7e5 g1f3 0000 f3e5 ");
}

TEST(Pgn, ANullMoveOnlyPassesTheTurn) {
  PgnGame game;
  game.parse("[FEN \"4k3/8/8/3pP3/8/8/8/R3K3 w Q d6 0 9\"] 9. Z0 Z0");
  EXPECT_EQ(to_fen(game.positions().back()), "4k3/8/8/3pP3/8/8/8/R3K3 w Q - 2 10");
}

TEST(Pgn, CastlesInChess960) {
  EXPECT_EQ(main_line("[Variant \"Chess960\"]\n[FEN \"rk6/8/8/8/8/8/8/6KR w Kq -\"]\n1. O-O O-O-O"), "g1h1 b8a8 ");
}

TEST(Pgn, ReadsTagsAsProgramsWriteThem) {
  PgnGame game;
  game.parse(R"([A "say \"]\" \\"][B "the "Rook" club" ])"
             "\n"
             R"([C "Cup \"])"
             "\n[D \"\"]");
  EXPECT_EQ(game.tag("a"), R"(say "]" \)");
  EXPECT_EQ(game.tag("B"), R"(the "Rook" club)");
  EXPECT_EQ(game.tag("C"), R"(Cup \)");
  EXPECT_EQ(game.tag("D"), "");
  EXPECT_EQ(game.tag("E"), std::nullopt);
}

TEST(Pgn, NamesTheLineAndCauseOfAFault) {
  const std::pair<std::string, std::string> cases[] = {
      {"[Event \"?\"]\n[Variant \"Atomic\"]\n1. e4", "2: the variant is \"Atomic\""},
      {"[Event \"?\"]\n[FEN \"8/8 w - -\"]", "2: board"},
      {"[Event \"?\n[Site \"?\"]", R"(1: "[Event \"?" is not a tag)"},
      {"1. e4\ne5\n2. Ke3", "3: Ke3 is not legal"},
      {"1. e4\n{ e5\n2. d4", "2: a comment opens"},
      {"1. e4\n(1. d4\n(1. c4) e5", "2: a variation opens"},
      {"1. e4 ) e5", "1: a ) closes no"},
      {"1. e4 1-0 1. d4", "1: \"d4\" follows the result"},
      {"1. e4 " + std::string(kMaxVariationDepth + 1, '('), "1: variations nest over 255"}};
  for (const auto& [text, fault] : cases) EXPECT_EQ(main_line(text).substr(0, fault.size()), fault);
}

TEST(Pgn, AGameHasALongestLength) {
  std::string text;
  for (size_t plies = 0; plies < kMaxPlies; plies += 4) text += "Nf3 Nf6 Ng1 Ng8 ";
  EXPECT_EQ(main_line(text).size(), 5 * kMaxPlies);
  EXPECT_EQ(main_line(text + "e4"), "1: the game is longer than 20000 plies");
}

/// The text with a bar before each game.
std::string marked(const std::string& text) {
  std::istringstream lines(text);
  PgnBoundaries boundaries;
  std::string result;
  for (std::string line; std::getline(lines, line); result += line + '\n') {
    if (const std::optional<size_t> start = boundaries.find_start(line)) line.insert(*start, 1, '|');
  }
  return result;
}

TEST(PgnBoundaries, FindEachGame) {
  for (const std::string expected : {
           "|[Event \"a\"]\n\n[Site \"b\"]\n\n1. e4 *\n\n|[White \"c\"]\n1. d4\n|[Event \"d\"]\n|[Event \"e\"]\n",
           "|[Event \"a\"]\n1. e4 {\n[%clk 0:01:00]\n[Site \"quoted\"] } 1-0\n\n1-0\n{after}\n",
           "|[Event \"a\"]\n1. e4 { never closed\n\n|[Event \"b\"]\n1. e4 ; {\n|[Site \"c\"]\n",
           "{ about the file }\n|1. e4 1-0\n\n|1. d4 ; good *\nd5 0-1 {resigns}\n|1. c4\n",
           "|[Event \"a\"]\n1. e4 1-0|[Event \"joined\"]\n[Site \"b\"]\n1. d4\n",
           "|[Event \"a\"] 1. e4 *\n|[White \"b\"] 1. d4 *\n",
       }) {
    std::string text = expected;
    std::erase(text, '|');
    EXPECT_EQ(marked(text), expected);
  }
}

}  // namespace
}  // namespace torre::chess

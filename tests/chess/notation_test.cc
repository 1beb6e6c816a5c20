#include "chess/notation.h"

#include <gtest/gtest.h>

#include <random>
#include <string>
#include <utility>

#include "chess/attacks.h"
#include "chess/legal_moves.h"
#include "chess/random_game.h"
#include "platform/error.h"
#include "support/outcome.h"

namespace torre::chess {
namespace {

std::string refusal(std::string_view fen, std::string_view moves = "") {
  return test::outcome_of([&] { game_of(fen, moves); });
}

TEST(Fen, ReadsTheStartInEverySpelling) {
  EXPECT_EQ(parse_fen(kStartFen), kStartPosition);
  EXPECT_EQ(parse_fen(" rnbqkbnr/pppppppp/8/8/8/8/PPPPPPPP/RNBQKBNR\tw  ahAH - "), kStartPosition);
  EXPECT_EQ(to_fen(kStartPosition), kStartFen);
}

TEST(Fen, NamesAFileOnlyForAnInnerRook) {
  EXPECT_EQ(to_fen(parse_fen("rr2k3/8/8/8/8/8/8/RR2K3 w Ab -")), "rr2k3/8/8/8/8/8/8/RR2K3 w Qb - 0 1");
  EXPECT_EQ(parse_fen("4k3/8/8/8/8/8/8/4K1RR w K -").castling_rooks, bit(7));
}

TEST(Fen, RefusesAndNamesTheField) {
  const std::pair<std::string_view, std::string_view> cases[] = {
      {"", "board: missing; a FEN has a board, a side to move, castling and en passant"},
      {"4k3/8/4K3 w - -", R"(board "4k3/8/4K3": only 3 of 8 ranks)"},
      {"4k3/8/8/8/8/8/8/4K3/8 w - -", "more than 8 ranks"},
      {"4k3/8/8/8/8/8/7/4K3 w - -", "rank 2 has 7 squares, not 8"},
      {"4k3pppp/8/8/8/8/8/8/4K3 w - -", "rank 8 has 12 squares, not 8"},
      {"4k3/8/8/8/8/8/8/4K2\x1b w - -", R"("\x1b" is neither a piece nor a digit from 1 to 8)"},
      {"8/8/8/8/8/8/8/4K3 w - -", "Black has 0 kings, not 1"},
      {"4k3/8/8/8/8/8/8/3KK3 w - -", "White has 2 kings, not 1"},
      {"4k2P/8/8/8/8/8/8/4K3 w - -", "a pawn cannot stand on h8"},
      {"4k3/8/8/8/8/8/PPPPPPPP/QQ2K3 w - -", "White has 8 pawns and 1 promoted pieces, but began with 8 pawns"},
      {"QQQQQQBk/Q5RB/Q6Q/Q6Q/Q6Q/Q6Q/Q6Q/KQQQQQQQ w - -", "23 promoted pieces, but began with 8 pawns"},
      {"4k3/8/8/8/8/8/8/4K3 white - -", R"(side to move "white": expected w or b)"},
      {"4k3/8/8/8/8/8/4R3/4K3 w - -", R"(side to move "w": Black is in check but not to move)"},
      {"8/8/8/8/8/8/4k3/4K3 b - -", "White is in check but not to move"},
      {"4k3/8/8/8/8/8/8/R3K3 w KQ -", R"(castling "KQ": White has no rook for K)"},
      {"4k3/8/8/8/8/8/8/R3K3 w E -", "White has no rook for E"},
      {"7r/4k3/8/8/8/8/8/4K3 w k -", "Black's king has left its first rank"},
      {"4k3/8/8/8/8/8/8/RR2K3 w AB -", "White has two rights on one wing"},
      {"4k3/8/8/8/8/8/8/4K3 w 0 1", R"(castling "0": expected -, or letters of KQkq or of rooks' files)"},
      {"4k3/8/8/8/4P3/8/8/4K3 w - e3", R"(en passant "e3": expected - or a square on rank 6)"},
      {"4k3/8/8/8/4P3/8/8/4K3 b - d3", "no pawn of White can just have passed that square"},
      {"4k3/8/8/8/4P3/8/4K3/8 b - e3", "no pawn of White can just have passed that square"},
      {"4k3/8/8/8/8/8/8/4K3 w - - -1 1", R"(halfmove clock "-1": expected a whole number from 0 to 65535)"},
      {"4k3/8/8/8/8/8/8/4K3 w - - 0 65536", R"(move number "65536": expected a whole number from 0 to 65535)"},
      {"4k3/8/8/8/8/8/8/4K3 w - - 0 1 2", R"(unexpected "2" after the FEN)"},
  };
  for (const auto& [fen, ending] : cases) EXPECT_TRUE(refusal(fen).ends_with(ending)) << refusal(fen);
}

TEST(Fen, DamagedTextIsRefusedOrGivesASoundPosition) {
  constexpr std::string_view kLetters = "pnbrqkPNBRQK1238/ -wabhH6\xff";
  std::mt19937_64 random(2);
  int accepted = 0;
  for (int trial = 0; trial < 4000; ++trial) {
    std::string fen = to_fen(random_game(trial, trial % 30).current());
    const size_t place = random() % fen.size();
    fen[place] = kLetters[random() % kLetters.size()];
    if (refusal(fen) != "accepted") continue;
    ++accepted;
    const Position position = parse_fen(fen);
    for (const Move move : LegalMoves(position)) ASSERT_EQ(refusal(to_fen(position.after(move))), "accepted") << fen;
  }
  EXPECT_GT(accepted, 400);
}

std::string respelt(std::string_view fen, std::string_view move, bool chess960 = false) {
  return to_uci(parse_uci(parse_fen(fen), move), chess960);
}

TEST(Uci, ReadsBothCastlingNotationsAndWritesTheRightOne) {
  constexpr std::string_view kStandard = "4k3/8/8/8/8/8/8/R3K2R w KQ -";
  EXPECT_EQ(respelt(kStandard, "e1h1"), "e1g1");
  EXPECT_EQ(respelt(kStandard, "e1c1"), "e1c1");
  EXPECT_EQ(respelt(kStandard, "e1c1", true), "e1a1");
  EXPECT_EQ(respelt("4k3/8/8/8/8/8/8/1R2K3 w Q -", "e1c1"), "e1b1");
  EXPECT_EQ(respelt("4k3/8/8/8/8/8/8/R1K5 w Q -", "c1a1"), "c1a1");
  EXPECT_FALSE(parse_uci(parse_fen("4k3/8/8/8/8/8/8/RK6 w Q -"), "b1c1").is_castling());
}

TEST(Uci, RefusesWhatIsNoLegalMove) {
  constexpr std::string_view kPromotion = "4k3/P7/8/8/8/8/8/R1K5 w Q - 0 1";
  EXPECT_EQ(respelt(kPromotion, "a7a8N"), "a7a8n");
  for (const std::string move : {"a7a8", "c1c1", "a1a2q", "e8e7"}) {
    EXPECT_EQ(refusal(kPromotion, move), move + " is not legal in " + std::string(kPromotion));
  }
  for (const std::string_view move : {"a8=Q", "a7a8k", "a1a2p", "0000", "a7a9q"}) {
    EXPECT_TRUE(refusal(kPromotion, move).ends_with("such as e2e4 or a7a8q")) << move;
  }
}

TEST(Notation, RoundTripsThroughRandomGames) {
  const Position shuffled = parse_fen("rk4r1/pppppppp/8/8/8/8/PPPPPPPP/RK4R1 w KQkq -");
  for (uint64_t seed = 0; seed < 20; ++seed) {
    const Game game = random_game(seed, 150, seed % 2 == 0 ? kStartPosition : shuffled);
    for (Position position : game.positions()) {
      position.is_repetition = false;
      ASSERT_EQ(parse_fen(to_fen(position)), position);
      for (const Move move : LegalMoves(position)) {
        ASSERT_EQ(parse_uci(position, to_uci(move, seed % 4 < 2)), move);
        ASSERT_EQ(checkers(position.after(move), position.side_to_move), 0U);
      }
    }
  }
}

}  // namespace
}  // namespace torre::chess

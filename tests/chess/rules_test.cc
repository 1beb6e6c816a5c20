#include <gtest/gtest.h>

#include <algorithm>
#include <bit>
#include <iterator>
#include <random>
#include <set>
#include <string>
#include <vector>

#include "chess/attacks.h"
#include "chess/notation.h"
#include "chess/perft.h"
#include "chess/random_game.h"

namespace torre::chess {
namespace {

Bitboard walk(Square from, int files, int ranks, Bitboard occupied) {
  Bitboard reached = 0;
  for (int file = file_of(from) + files, rank = rank_of(from) + ranks;
       file >= 0 && file < 8 && rank >= 0 && rank < 8 && (reached & occupied) == 0; file += files, rank += ranks) {
    reached |= bit(square_at(file, rank));
  }
  return reached;
}

TEST(Attacks, SlidersStopAtTheFirstBlocker) {
  std::mt19937_64 random(1);
  for (int trial = 0; trial < 6400; ++trial) {
    const Square from = trial % 64;
    const Bitboard half = random();
    const Bitboard all = half & random();
    const auto line = [&](int files, int ranks) {
      return walk(from, files, ranks, all) | walk(from, -files, -ranks, all);
    };
    ASSERT_EQ(rook_attacks(from, all), line(1, 0) | line(0, 1));
    ASSERT_EQ(bishop_attacks(from, all), line(1, 1) | line(1, -1));
  }
}

TEST(Bitboard, MirrorsMoveEachSquare) {
  for (Square square = 0; square < 64; ++square) {
    EXPECT_EQ(mirror_files(bit(square)), bit(square ^ 7));
    EXPECT_EQ(mirror_ranks(bit(square)), bit(square ^ 56));
    EXPECT_EQ(mirror_antidiagonal(bit(square)), bit(square_at(7 - rank_of(square), 7 - file_of(square))));
  }
}

TEST(LegalMoves, MatchWellKnownPerftCounts) {
  EXPECT_EQ(perft(kStartPosition, 4), 197281U);
  EXPECT_EQ(perft(parse_fen("r3k2r/p1ppqpb1/bn2pnp1/3PN3/1p2P3/2N2Q1p/PPPBBPPP/R3K2R w KQkq -"), 4), 4085603U);
  EXPECT_EQ(perft(parse_fen("8/2p5/3p4/KP5r/1R3p1k/8/4P1P1/8 w - -"), 4), 43238U);
  EXPECT_EQ(perft(parse_fen("rnbq1k1r/pp1Pbppp/2p5/8/2B5/8/PPP1NnPP/RNBQK2R w KQ -"), 3), 62379U);
  EXPECT_EQ(perft(parse_fen("bqnb1rkr/pp3ppp/3ppn2/2p5/5P2/P2P4/NPP1P1PP/BQ1BNRKR w HFhf -"), 4), 326672U);
  EXPECT_EQ(perft(parse_fen("R6R/3Q4/1Q4Q1/4Q3/2Q4Q/Q4Q2/pp1Q4/kBNN1KB1 w - -"), 1), 218U);
}

TEST(LegalMoves, FromOneSquareAreThoseOfTheWholeList) {
  for (int seed = 0; seed < 30; ++seed) {
    const Game game = random_game(seed, 150);
    for (const Position& position : game.positions()) {
      for (Square from = 0; from < 64; ++from) {
        const LegalMoves all(position);
        std::vector<Move> expected;
        std::ranges::copy_if(all, std::back_inserter(expected), [&](Move move) { return move.from() == from; });
        ASSERT_TRUE(std::ranges::equal(LegalMoves(position, bit(from)), expected)) << to_fen(position) << ' ' << from;
      }
    }
  }
}

bool can_play(std::string_view fen, std::string_view text) {
  bool found = false;
  for (const Move move : LegalMoves(parse_fen(fen))) found = found || to_uci(move) == text;
  return found;
}

TEST(LegalMoves, EnPassantMayEndACheckButNotUncoverOne) {
  EXPECT_TRUE(can_play("8/8/8/2k5/3Pp3/8/8/4K3 b - d3", "e4d3"));
  EXPECT_FALSE(can_play("8/8/8/8/k2Pp2R/8/8/4K3 b - d3", "e4d3"));
}

TEST(LegalMoves, CastlingMayNotUncoverTheKing) {
  EXPECT_TRUE(can_play("4k3/8/8/8/8/8/8/nRK5 w Q -", "c1b1"));
  EXPECT_FALSE(can_play("4k3/8/8/8/8/8/8/rRK5 w Q -", "c1b1"));
}

std::string fen_after(std::string_view fen, std::string_view moves) { return to_fen(game_of(fen, moves).current()); }

TEST(Position, MarksEnPassantOnlyBesideAnEnemyPawn) {
  EXPECT_EQ(fen_after(kStartFen, "e2e4"), "rnbqkbnr/pppppppp/8/8/4P3/8/PPPP1PPP/RNBQKBNR b KQkq - 0 1");
  EXPECT_EQ(fen_after("8/8/8/8/k3p2R/8/3P4/4K3 w - - 9 20", "d2d4"), "8/8/8/8/k2Pp2R/8/8/4K3 b - d3 0 20");
  EXPECT_EQ(fen_after("4k3/8/8/7p/8/8/P7/4K3 w - -", "a2a4"), "4k3/8/8/7p/P7/8/8/4K3 b - - 0 1");
}

TEST(Position, KeepsRightsAndCounters) {
  constexpr std::string_view kRooks = "r3k2r/8/8/8/8/8/8/R3K2R w KQkq - 5 9";
  EXPECT_EQ(fen_after(kRooks, "e1g1 e8c8"), "2kr3r/8/8/8/8/8/8/R4RK1 w - - 7 10");
  EXPECT_EQ(fen_after(kRooks, "a1a8"), "R3k2r/8/8/8/8/8/8/4K2R b Kk - 0 9");
  EXPECT_EQ(fen_after("4k3/8/8/8/8/8/8/5KR1 w K -", "f1g1"), "4k3/8/8/8/8/8/8/5RK1 b - - 1 1");
  EXPECT_EQ(fen_after("4k3/8/8/8/8/8/8/4K3 b - - 65535 65535", "e8e7"), "8/4k3/8/8/8/8/8/4K3 w - - 65535 65535");
}

std::string repetitions(std::string_view fen, std::string_view moves) {
  const Game game = game_of(fen, moves);
  std::string marks;
  for (const Position& position : game.positions()) marks += position.is_repetition ? 'R' : '.';
  return marks;
}

TEST(Game, RepetitionsNeedTheSameSideRightsAndMark) {
  EXPECT_EQ(repetitions(kStartFen, "g1f3 g8f6 f3g1 f6g8 g1f3 b8c6"), "....RR.");
  EXPECT_EQ(repetitions("4k3/8/8/8/8/8/8/4K2R w K -", "h1h2 e8e7 h2h1 e7e8 h1h2"), ".....R");
  EXPECT_EQ(repetitions("4k3/8/8/8/4P3/8/8/4K3 b - e3", "e8e7 e1e2 e7e8 e2e1"), ".....");
  EXPECT_EQ(repetitions("4k3/8/8/8/8/8/8/4K3 w - - 50 60", "e1e2 e8e7 e2d1 e7e8 d1e1"), "......");
}

TEST(RandomGame, DependsOnItsSeedAloneAndLooksLikeChess) {
  constexpr int kGames = 50;
  std::set<std::string> endings;
  size_t moves = 0;
  int pieces = 0;
  for (uint64_t seed = 0; seed < kGames; ++seed) {
    const Game game = random_game(seed, 40);
    EXPECT_EQ(game.current(), random_game(seed, 40).current());
    endings.insert(to_fen(game.current()));
    moves += LegalMoves(game.current()).size();
    pieces += std::popcount(game.current().occupied());
  }
  EXPECT_EQ(endings.size(), size_t{kGames});
  EXPECT_NEAR(static_cast<double>(moves) / kGames, 33, 6);
  EXPECT_NEAR(static_cast<double>(pieces) / kGames, 22, 4);
}

TEST(RandomGame, StopsShortOfTheEnd) {
  for (uint64_t seed = 0; seed < 50; ++seed) EXPECT_FALSE(LegalMoves(random_game(seed, 400).current()).empty());
}

}  // namespace
}  // namespace torre::chess

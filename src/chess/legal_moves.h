#pragma once

#include <array>
#include <cstddef>

#include "chess/position.h"

namespace torre::chess {

/// The legal moves of a position, in a fixed order. It converts to std::span<const Move>.
class LegalMoves {
 public:
  explicit LegalMoves(const Position& position) : LegalMoves(position, ~Bitboard{0}) {}

  /// Only those that start on one of these squares. Castling is the king's move.
  LegalMoves(const Position& position, Bitboard origins);

  const Move* begin() const { return moves_.data(); }
  const Move* end() const { return moves_.data() + size_; }
  size_t size() const { return size_; }
  bool empty() const { return size_ == 0; }
  Move operator[](size_t index) const { return moves_[index]; }

 private:
  /// The record is 218, but this bound needs no proof: the most material that parse_fen() allows, each piece with as
  /// many moves as on an empty board.
  static constexpr size_t kCapacity = 9 * 27 + 2 * 14 + 2 * 13 + 2 * 8 + 8;

  std::array<Move, kCapacity> moves_;
  size_t size_;
};

}  // namespace torre::chess

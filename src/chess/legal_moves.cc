#include "chess/legal_moves.h"

#include "chess/attacks.h"

namespace torre::chess {
namespace {

/// Writes only legal moves, so none is ever made and taken back. The colour is a template argument because it turns
/// the pawns' shifts into constants.
template <Color Us>
class Generator {
 public:
  Generator(const Position& position, Bitboard origins, Move* output)
      : position_(position),
        movers_(position.pieces(Us) & origins),
        occupied_(position.occupied()),
        king_(position.king(Us)),
        output_(output) {}

  /// Returns the end of the moves written.
  Move* generate() {
    const bool king_moves = (movers_ & bit(king_)) != 0;
    const Bitboard checking = attackers(position_, kThem, king_, occupied_);
    if (checking == 0) {
      add_moves_that_respect_pins(~position_.pieces(Us));
      if (king_moves) add_castling();
    } else if (!has_several(checking)) {
      add_moves_that_respect_pins(checking | between(king_, lowest(checking)));
    }
    if (position_.has_en_passant()) add_en_passant();
    if (king_moves) add_king_steps();
    return output_;
  }

 private:
  static constexpr Color kThem = opponent(Us);
  static constexpr int kStep = pawn_step(Us);

  void add_moves_that_respect_pins(Bitboard targets) {
    Bitboard unpinned = movers_;
    for (Bitboard pinners = sliding_attackers(position_, kThem, king_, position_.pieces(kThem)); pinners != 0;) {
      const Square pinner = pop_lowest(pinners);
      const Bitboard line = between(king_, pinner);
      const Bitboard shield = line & occupied_;
      if ((shield & movers_) == 0 || has_several(shield)) continue;
      unpinned ^= shield;
      add_moves(shield, targets & (line | bit(pinner)));
    }
    add_moves(unpinned, targets);
  }

  /// All but the king's moves and en passant.
  void add_moves(Bitboard movers, Bitboard targets) {
    const Bitboard pawns = movers & position_.pieces(PieceType::pawn);
    const Bitboard pushes = pawn_pushes(Us, pawns) & ~occupied_;
    const Bitboard double_pushes = pawn_pushes(Us, pushes) & ~occupied_ & rank_mask(Us == Color::white ? 3 : 4);
    const Bitboard victims = targets & position_.pieces(kThem);
    add_pawn_moves(pushes & targets, kStep);
    add_pawn_moves(double_pushes & targets, 2 * kStep);
    add_pawn_moves(pawn_attacks_west(Us, pawns) & victims, kStep - 1);
    add_pawn_moves(pawn_attacks_east(Us, pawns) & victims, kStep + 1);

    const Bitboard queens = position_.pieces(PieceType::queen);
    for (Bitboard knights = movers & position_.pieces(PieceType::knight); knights != 0;) {
      const Square from = pop_lowest(knights);
      add_piece_moves(from, knight_attacks(from) & targets);
    }
    for (Bitboard sliders = movers & (position_.pieces(PieceType::bishop) | queens); sliders != 0;) {
      const Square from = pop_lowest(sliders);
      add_piece_moves(from, bishop_attacks(from, occupied_) & targets);
    }
    for (Bitboard sliders = movers & (position_.pieces(PieceType::rook) | queens); sliders != 0;) {
      const Square from = pop_lowest(sliders);
      add_piece_moves(from, rook_attacks(from, occupied_) & targets);
    }
  }

  void add_piece_moves(Square from, Bitboard destinations) {
    while (destinations != 0) add(Move(from, pop_lowest(destinations)));
  }

  void add_pawn_moves(Bitboard destinations, int step) {
    constexpr Bitboard kLastRank = rank_mask(home_rank(kThem));
    for (Bitboard plain = destinations & ~kLastRank; plain != 0;) {
      const Square to = pop_lowest(plain);
      add(Move(to - step, to));
    }
    for (Bitboard promotions = destinations & kLastRank; promotions != 0;) {
      const Square to = pop_lowest(promotions);
      for (const PieceType piece : {PieceType::queen, PieceType::rook, PieceType::bishop, PieceType::knight}) {
        add(Move(to - step, to, piece));
      }
    }
  }

  /// Three squares change at once, so checks and pins are judged on the board as it will be.
  void add_en_passant() {
    const Square to = position_.en_passant;
    const Bitboard victim = bit(to - kStep);
    for (Bitboard pawns = pawn_attacks(kThem, bit(to)) & movers_ & position_.pieces(PieceType::pawn); pawns != 0;) {
      const Square from = pop_lowest(pawns);
      const Bitboard occupied = occupied_ ^ bit(from) ^ bit(to) ^ victim;
      if ((attackers(position_, kThem, king_, occupied) & ~victim) == 0) add(Move(from, to));
    }
  }

  void add_king_steps() {
    for (Bitboard steps = king_attacks(king_) & ~position_.pieces(Us); steps != 0;) {
      const Square to = pop_lowest(steps);
      if (attackers(position_, kThem, to, occupied_ ^ bit(king_)) == 0) add(Move(king_, to));
    }
  }

  void add_castling() {
    for (Bitboard rooks = position_.castling_rooks & position_.pieces(Us); rooks != 0;) {
      const Move move = Move::castling(king_, pop_lowest(rooks));
      // In Chess960 the rook may be all that shields the king's destination, so it is lifted too.
      const Bitboard others = occupied_ ^ bit(king_) ^ bit(move.to());
      const Bitboard king_path = between(king_, move.castled_king()) | bit(move.castled_king());
      const Bitboard rook_path = between(move.to(), move.castled_rook()) | bit(move.castled_rook());
      if (((king_path | rook_path) & others) == 0 && !any_attacked(king_path, others)) add(move);
    }
  }

  bool any_attacked(Bitboard squares, Bitboard occupied) const {
    while (squares != 0) {
      if (attackers(position_, kThem, pop_lowest(squares), occupied) != 0) return true;
    }
    return false;
  }

  void add(Move move) { *output_++ = move; }

  const Position& position_;
  Bitboard movers_;
  Bitboard occupied_;
  Square king_;
  Move* output_;
};

}  // namespace

LegalMoves::LegalMoves(const Position& position, Bitboard origins) {
  const Move* end = position.side_to_move == Color::white
                        ? Generator<Color::white>(position, origins, moves_.data()).generate()
                        : Generator<Color::black>(position, origins, moves_.data()).generate();
  size_ = static_cast<size_t>(end - moves_.data());
}

}  // namespace torre::chess

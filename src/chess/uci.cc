#include "chess/uci.h"

#include <optional>

#include "chess/fen.h"
#include "chess/legal_moves.h"
#include "chess/text.h"
#include "platform/error.h"
#include "platform/formatted.h"

namespace torre::chess {
namespace {

std::optional<Move> parse_coordinates(std::string_view text) {
  if (text.size() != 4 && text.size() != 5) return std::nullopt;
  const std::optional<Square> from = parse_square(text.substr(0, 2));
  const std::optional<Square> to = parse_square(text.substr(2, 2));
  if (!from || !to) return std::nullopt;
  if (text.size() == 4) return Move(*from, *to);
  const size_t piece = kPieceLetters.find(to_lower(text[4]));
  if (piece < static_cast<size_t>(PieceType::knight) || piece > static_cast<size_t>(PieceType::queen)) {
    return std::nullopt;
  }
  return Move(*from, *to, static_cast<PieceType>(piece));
}

/// A king that castles by one square or none cannot be told from one that steps or stays.
bool spells_castling(Move written, Move castling) {
  const int distance = castling.castled_king() - castling.from();
  return written == Move(castling.from(), castling.to()) ||
         (written == Move(castling.from(), castling.castled_king()) && (distance > 1 || distance < -1));
}

bool is_standard_castling(Move move) {
  return move.is_castling() && file_letter(move.from()) == 'e' && (bit(move.to()) & (kFileA | kFileH)) != 0;
}

}  // namespace

Move parse_uci(const Position& position, std::string_view text) {
  const std::optional<Move> written = parse_coordinates(text);
  if (!written) throw Error(formatted("{} is not a move in UCI notation, such as e2e4 or a7a8q", quote(text)));
  for (const Move move : LegalMoves(position, bit(written->from()))) {
    if (move.is_castling() ? spells_castling(*written, move) : move == *written) return move;
  }
  throw Error(formatted("{} is not legal in {}", text, to_fen(position)));
}

std::string to_uci(Move move, bool chess960) {
  if (move == kNullMove) return "0000";
  const Square to = !chess960 && is_standard_castling(move) ? move.castled_king() : move.to();
  std::string text{file_letter(move.from()), rank_digit(move.from()), file_letter(to), rank_digit(to)};
  if (move.is_promotion()) text += kPieceLetters[static_cast<size_t>(move.promotion())];
  return text;
}

}  // namespace torre::chess

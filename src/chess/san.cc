#include "chess/san.h"

#include <algorithm>
#include <optional>
#include <string>

#include "chess/attacks.h"
#include "chess/fen.h"
#include "chess/legal_moves.h"
#include "chess/text.h"
#include "chess/uci.h"
#include "platform/error.h"
#include "platform/formatted.h"

namespace torre::chess {
namespace {

/// What the text of a move other than castling says.
struct Description {
  std::optional<PieceType> piece;
  Bitboard origins = ~Bitboard{0};
  Square to = 0;
  PieceType promotion = PieceType::pawn;
};

std::optional<Description> describe(std::string_view text) {
  Description description;
  if (text.size() < 2) return std::nullopt;
  if (const std::optional<PieceType> promotion = is_letter(text.back()) ? piece_named(text.back()) : std::nullopt) {
    description.promotion = *promotion;
    text.remove_suffix(text[text.size() - 2] == '=' ? 2 : 1);
  }
  const std::optional<Square> to = text.size() < 2 ? std::nullopt : parse_square(text.substr(text.size() - 2));
  if (!to) return std::nullopt;
  description.to = *to;
  text.remove_suffix(2);
  if (text.ends_with('x') || text.ends_with('-') || text.ends_with(':')) text.remove_suffix(1);

  const auto take_between = [&](char first, char last) {
    const int index = !text.empty() && text.front() >= first && text.front() <= last ? text.front() - first : -1;
    if (index >= 0) text.remove_prefix(1);
    return index;
  };
  if (const int letter = take_between('A', 'Z'); letter >= 0) {
    description.piece = piece_named(static_cast<char>('A' + letter));
    if (!description.piece) return std::nullopt;
  }
  const int file = take_between('a', 'h');
  const int rank = take_between('1', '8');
  if (file >= 0) description.origins &= kFileA << file;
  if (rank >= 0) description.origins &= rank_mask(rank);
  if (file < 0 && description.piece.value_or(PieceType::pawn) == PieceType::pawn) {
    description.origins &= kFileA << file_of(*to);
  }
  return text.empty() ? std::optional(description) : std::nullopt;
}

[[noreturn]] void refuse(const Position& position, std::string_view text, std::string_view cause) {
  throw Error(formatted("{} is {} in {}", text, cause, to_fen(position)));
}

template <typename Predicate>
Move only_legal_move(const Position& position, std::string_view text, Bitboard origins, Predicate fits) {
  Move found = kNullMove;
  for (const Move move : LegalMoves(position, origins)) {
    if (!fits(move)) continue;
    if (found != kNullMove) refuse(position, text, "ambiguous");
    found = move;
  }
  if (found == kNullMove) refuse(position, text, "not legal");
  return found;
}

}  // namespace

Move parse_san(const Position& position, std::string_view text) {
  const std::string_view written = text;
  const auto is_mark = [](char letter) { return letter == '+' || letter == '#' || letter == '!' || letter == '?'; };
  while (!text.empty() && is_mark(text.back())) text.remove_suffix(1);
  if (text.ends_with("e.p.")) text.remove_suffix(4);

  if (const std::optional<Description> described = describe(text)) {
    if (!described->piece && !has_several(described->origins) && described->origins != 0) {
      return parse_uci(position, to_uci(Move(lowest(described->origins), described->to, described->promotion)));
    }
    const Bitboard movers = described->origins & position.pieces(described->piece.value_or(PieceType::pawn));
    return only_legal_move(position, text, movers, [&](Move move) {
      return move.to() == described->to && !move.is_castling() && move.promotion() == described->promotion;
    });
  }
  const bool is_short = text == "O-O" || text == "0-0" || text == "o-o";
  if (is_short || text == "O-O-O" || text == "0-0-0" || text == "o-o-o") {
    return only_legal_move(position, text, position.pieces(PieceType::king),
                           [&](Move move) { return move.is_castling() && (move.to() > move.from()) == is_short; });
  }
  if (text == "--" || text == "Z0" || text == "0000") {
    if (in_check(position)) refuse(position, text, "not legal");
    return kNullMove;
  }
  throw Error(formatted("{} is not a move, such as e4, Nxf3 or O-O", quote(written)));
}

}  // namespace torre::chess

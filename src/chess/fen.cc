#include "chess/fen.h"

#include <algorithm>
#include <array>
#include <bit>
#include <charconv>
#include <format>

#include "chess/attacks.h"
#include "chess/text.h"
#include "platform/error.h"
#include "platform/formatted.h"

namespace torre::chess {
namespace {

struct Field {
  std::string_view name;
  std::string_view text;

  template <typename... Arguments>
  [[noreturn]] void refuse(std::format_string<Arguments...> cause, Arguments&&... arguments) const {
    throw Error(formatted("{} {}: {}", name, quote(text), formatted(cause, std::forward<Arguments>(arguments)...)));
  }
};

Field take_field(std::string_view name, std::string_view& text) {
  const std::string_view word = take_word(text);
  if (word.empty()) {
    throw Error(formatted("{}: missing; a FEN has a board, a side to move, castling and en passant", name));
  }
  return {name, word};
}

/// A word processor turns a hyphen between spaces into an en dash.
bool is_dash(const Field& field) { return field.text == "-" || field.text == "–"; }

std::string_view name_of(Color color) { return color == Color::white ? "White" : "Black"; }
Color color_of(char letter) { return is_upper(letter) ? Color::white : Color::black; }

void read_board(const Field& field, Position& position) {
  int rank = 7;
  int file = 0;
  const auto require_whole_rank = [&] {
    if (file != 8) field.refuse("rank {} has {} squares, not 8", rank + 1, file);
  };
  for (const char letter : field.text) {
    if (letter == '/') {
      require_whole_rank();
      if (--rank < 0) field.refuse("more than 8 ranks");
      file = 0;
    } else if (letter >= '1' && letter <= '8') {
      file += letter - '0';
    } else {
      const std::optional<PieceType> type = piece_named(letter);
      if (!type) field.refuse("{} is neither a piece nor a digit from 1 to 8", quote({&letter, 1}));
      if (file < 8) position.toggle(color_of(letter), *type, bit(square_at(file, rank)));
      ++file;
    }
  }
  if (rank > 0) field.refuse("only {} of 8 ranks", 8 - rank);
  require_whole_rank();
}

/// Besides ruling out nonsense, this bounds the number of legal moves.
void check_material(const Field& field, const Position& position, Color color) {
  const auto count = [&](PieceType type) { return std::popcount(position.pieces(color, type)); };
  const auto beyond = [&](PieceType type, int initial) { return std::max(0, count(type) - initial); };
  if (count(PieceType::king) != 1) field.refuse("{} has {} kings, not 1", name_of(color), count(PieceType::king));
  const int pawns = count(PieceType::pawn);
  const int promoted = beyond(PieceType::knight, 2) + beyond(PieceType::bishop, 2) + beyond(PieceType::rook, 2) +
                       beyond(PieceType::queen, 1);
  if (pawns + promoted > 8) {
    field.refuse("{} has {} pawns and {} promoted pieces, but began with 8 pawns", name_of(color), pawns, promoted);
  }
  if (const Bitboard stray = position.pieces(color, PieceType::pawn) & (rank_mask(0) | rank_mask(7)); stray != 0) {
    field.refuse("a pawn cannot stand on {}{}", file_letter(lowest(stray)), rank_digit(lowest(stray)));
  }
}

void read_side_to_move(const Field& field, Position& position) {
  if (field.text != "w" && field.text != "b") field.refuse("expected w or b");
  position.side_to_move = field.text == "w" ? Color::white : Color::black;
  const Color waiting = opponent(position.side_to_move);
  if (checkers(position, waiting) != 0) field.refuse("{} is in check but not to move", name_of(waiting));
}

/// The squares of the king's rank towards the h-file (short) or the a-file.
Bitboard wing(Square king, bool is_short) {
  return rank_mask(rank_of(king)) & (is_short ? ~Bitboard{1} << king : bit(king) - 1);
}

Square outermost(Bitboard rooks, bool is_short) { return is_short ? highest(rooks) : lowest(rooks); }

void read_castling(const Field& field, Position& position) {
  if (is_dash(field)) return;
  for (const char letter : field.text) {
    const char right = to_lower(letter);
    const bool names_file = right >= 'a' && right <= 'h';
    if (!names_file && right != 'k' && right != 'q') field.refuse("expected -, or letters of KQkq or of rooks' files");
    const Color color = color_of(letter);
    const Square king = position.king(color);
    if (rank_of(king) != home_rank(color)) field.refuse("{}'s king has left its first rank", name_of(color));

    const bool is_short = names_file ? right > file_letter(king) : right == 'k';
    const Bitboard side = wing(king, is_short);
    const Bitboard rooks =
        position.pieces(color, PieceType::rook) & side & (names_file ? kFileA << (right - 'a') : side);
    if (rooks == 0) field.refuse("{} has no rook for {}", name_of(color), letter);
    if ((position.castling_rooks & side) != 0) field.refuse("{} has two rights on one wing", name_of(color));
    position.castling_rooks |= bit(outermost(rooks, is_short));
  }
}

void read_en_passant(const Field& field, Position& position) {
  if (is_dash(field)) return;
  const Color mover = opponent(position.side_to_move);
  const int rank = mover == Color::white ? 2 : 5;
  const std::optional<Square> passed = parse_square(field.text);
  if (!passed || rank_of(*passed) != rank) field.refuse("expected - or a square on rank {}", rank + 1);
  const bool arrived = (position.pieces(mover, PieceType::pawn) & bit(*passed + pawn_step(mover))) != 0;
  const bool path_is_clear = (position.occupied() & (bit(*passed) | bit(*passed - pawn_step(mover)))) == 0;
  if (!arrived || !path_is_clear) field.refuse("no pawn of {} can just have passed that square", name_of(mover));
  position.en_passant = static_cast<uint8_t>(*passed);
}

/// Whatever else may follow the fourth field starts with a letter or a semicolon.
bool counter_follows(std::string_view text) {
  skip_blanks(text);
  return !text.empty() && (is_digit(text.front()) || text.front() == '-' || text.front() == '+');
}

char* write_board(char* out, const Position& position) {
  std::array<char, 64> letters{};
  for (int type = 0; type < kPieceTypes; ++type) {
    for (const Color color : {Color::white, Color::black}) {
      for (Bitboard squares = position.by_type[type] & position.pieces(color); squares != 0;) {
        letters[pop_lowest(squares)] = in_case_of(color, kPieceLetters[type]);
      }
    }
  }
  for (int rank = 7; rank >= 0; --rank) {
    Square next = square_at(0, rank);
    const auto skip_to = [&](Square square) {
      if (square > next) *out++ = static_cast<char>('0' + square - next);
      next = square + 1;
    };
    for (Bitboard squares = position.occupied() & rank_mask(rank); squares != 0;) {
      const Square square = pop_lowest(squares);
      skip_to(square);
      *out++ = letters[square];
    }
    skip_to(square_at(8, rank));
    if (rank > 0) *out++ = '/';
  }
  return out;
}

char* write_castling(char* out, const Position& position) {
  if (position.castling_rooks == 0) *out++ = '-';
  for (const Color color : {Color::white, Color::black}) {
    for (const bool is_short : {true, false}) {
      const Bitboard rooks = position.pieces(color, PieceType::rook) & wing(position.king(color), is_short);
      if ((rooks & position.castling_rooks) == 0) continue;
      const Square rook = lowest(rooks & position.castling_rooks);
      const char wing_letter = is_short ? 'k' : 'q';
      *out++ = in_case_of(color, rook == outermost(rooks, is_short) ? wing_letter : file_letter(rook));
    }
  }
  return out;
}

}  // namespace

uint16_t parse_counter(std::string_view field, std::string_view text) {
  const std::optional<uint16_t> value = parse_number<uint16_t>(text);
  if (!value) Field{field, text}.refuse("expected a whole number from 0 to 65535");
  return *value;
}

Position take_fen(std::string_view& text) {
  Position position;
  const Field board = take_field("board", text);
  read_board(board, position);
  check_material(board, position, Color::white);
  check_material(board, position, Color::black);
  read_side_to_move(take_field("side to move", text), position);
  read_castling(take_field("castling", text), position);
  read_en_passant(take_field("en passant", text), position);
  if (counter_follows(text)) position.halfmove_clock = parse_counter("halfmove clock", take_word(text));
  if (counter_follows(text)) position.fullmove_number = parse_counter("move number", take_word(text));
  return position;
}

Position parse_fen(std::string_view text) {
  const Position position = take_fen(text);
  skip_blanks(text);
  if (!text.empty()) throw Error(formatted("unexpected {} after the FEN", quote(text)));
  return position;
}

void append_fen(std::string& text, const Position& position) {
  constexpr int kCounterDigits = 5;
  std::array<char, 96> buffer;  // 71 for the board, 22 for the rest
  char* out = write_board(buffer.data(), position);
  out = std::copy_n(position.side_to_move == Color::white ? " w " : " b ", 3, out);
  out = write_castling(out, position);
  *out++ = ' ';
  if (position.has_en_passant()) {
    *out++ = file_letter(position.en_passant);
    *out++ = rank_digit(position.en_passant);
  } else {
    *out++ = '-';
  }
  for (const uint16_t counter : {position.halfmove_clock, position.fullmove_number}) {
    *out++ = ' ';
    out = std::to_chars(out, out + kCounterDigits, counter).ptr;
  }
  text.append(buffer.data(), static_cast<size_t>(out - buffer.data()));
}

std::string to_fen(const Position& position) {
  std::string text;
  append_fen(text, position);
  return text;
}

}  // namespace torre::chess

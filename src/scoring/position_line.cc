#include "scoring/position_line.h"

#include <algorithm>

#include "chess/fen.h"
#include "chess/text.h"
#include "chess/uci.h"
#include "platform/error.h"
#include "platform/formatted.h"

namespace torre {
namespace {

using chess::quote;
using chess::skip_blanks;
using chess::take_word;

bool take_keyword(std::string_view& text, std::string_view keyword) {
  std::string_view rest = text;
  skip_blanks(rest);
  // The first test spares every line a walk along its whole board.
  if (!rest.starts_with(keyword) || take_word(rest) != keyword) return false;
  text = rest;
  return true;
}

void skip_string(std::string_view& text) {
  const size_t closing = text.find('"', 1);
  if (closing == std::string_view::npos) throw Error(formatted("EPD operand {}: no closing quote", quote(text)));
  text.remove_prefix(closing + 1);
}

bool starts_with_keyword(std::string_view text, std::string_view keyword) { return take_keyword(text, keyword); }

/// Stops at a semicolon, at the word "moves" or at the end of the line.
std::string_view take_operands(std::string_view& text) {
  skip_blanks(text);
  const std::string_view start = text;
  for (; !text.empty() && text.front() != ';' && !starts_with_keyword(text, "moves"); skip_blanks(text)) {
    if (text.front() == '"') {
      skip_string(text);
    } else {
      take_word(text);
    }
  }
  const std::string_view operands = chess::trimmed(start.substr(0, start.size() - text.size()));
  const bool is_one_string = operands.starts_with('"') && operands.find('"', 1) == operands.size() - 1;
  return is_one_string ? operands.substr(1, operands.size() - 2) : operands;
}

/// Reads up to the end of the line or past the word "moves".
void take_operations(std::string_view& text, std::vector<EpdOperation>& operations) {
  skip_blanks(text);
  if (text.empty() || take_keyword(text, "moves")) return;
  // Otherwise a forgotten or misspelt "moves" would pass for an operation, and the wrong position be evaluated.
  if (!text.contains(';')) {
    throw Error(
        formatted("after the position: expected \"moves\" or EPD operations that end in \";\", not {}", quote(text)));
  }
  for (; !text.empty() && !take_keyword(text, "moves"); skip_blanks(text)) {
    if (text.front() == ';') {
      text.remove_prefix(1);
    } else {
      const std::string_view opcode = text.front() == '"' ? "" : take_word(text);
      operations.push_back({opcode, take_operands(text)});
    }
  }
}

void take_introduction(std::string_view& line) {
  for (const std::string_view keyword : {"position", "fen", "epd"}) take_keyword(line, keyword);
}

void play_moves(std::string_view text, chess::Game& game) {
  int number = 1;
  try {
    for (std::string_view word = take_word(text); !word.empty(); word = take_word(text), ++number) {
      game.play(chess::parse_uci(game.current(), word));
    }
  } catch (const Error& error) {
    throw Error(formatted("move {}: {}", number, error.what()));
  }
  if (!text.empty()) throw Error(formatted("after the moves: unexpected {}", quote(text)));
}

}  // namespace

bool holds_position(std::string_view line) {
  skip_blanks(line);
  return !line.empty() && line.front() != '#' && !line.starts_with("id ") && !line.starts_with("perft ");
}

bool looks_like_position(std::string_view line) {
  take_introduction(line);
  const std::string_view word = take_word(line);
  return word == "startpos" ||
         (std::ranges::count(word, '/') > 2 && word.find_first_of("#%,:") == std::string_view::npos);
}

void parse_position_line(std::string_view line, chess::Game& game, std::vector<EpdOperation>& operations) {
  take_introduction(line);
  chess::Position first = take_keyword(line, "startpos") ? chess::kStartPosition : chess::take_fen(line);
  operations.clear();
  take_operations(line, operations);
  for (const auto& [opcode, operands] : operations) {
    if (opcode == "hmvc") first.halfmove_clock = chess::parse_counter(opcode, operands);
    if (opcode == "fmvn") first.fullmove_number = chess::parse_counter(opcode, operands);
  }
  game.restart(first);
  play_moves(line, game);
}

}  // namespace torre

#pragma once

// The words that chess notations share.

#include <algorithm>
#include <charconv>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include "chess/position.h"

namespace torre::chess {

/// In the order of PieceType.
inline constexpr std::string_view kPieceLetters = "pnbrqk";

constexpr char file_letter(Square square) { return static_cast<char>('a' + file_of(square)); }
constexpr char rank_digit(Square square) { return static_cast<char>('1' + rank_of(square)); }

constexpr std::optional<Square> parse_square(std::string_view text) {
  if (text.size() != 2 || text[0] < 'a' || text[0] > 'h' || text[1] < '1' || text[1] > '8') return std::nullopt;
  return square_at(text[0] - 'a', text[1] - '1');
}

constexpr bool is_digit(char letter) { return letter >= '0' && letter <= '9'; }
constexpr bool is_upper(char letter) { return letter >= 'A' && letter <= 'Z'; }
constexpr char to_lower(char letter) { return is_upper(letter) ? static_cast<char>(letter - 'A' + 'a') : letter; }
constexpr bool is_letter(char letter) { return to_lower(letter) >= 'a' && to_lower(letter) <= 'z'; }
constexpr bool is_alphanumeric(char letter) { return is_letter(letter) || is_digit(letter); }

/// The letter may be of either case.
constexpr std::optional<PieceType> piece_named(char letter) {
  const auto* found = std::find(kPieceLetters.data(), kPieceLetters.data() + kPieceTypes, to_lower(letter));
  if (found == kPieceLetters.data() + kPieceTypes) return std::nullopt;
  return static_cast<PieceType>(found - kPieceLetters.data());
}

/// Takes a lower-case letter. White's are written in upper case.
constexpr char in_case_of(Color color, char letter) {
  return color == Color::white ? static_cast<char>(letter - 'a' + 'A') : letter;
}

/// Zero bytes count, because some programs write a C string's terminator at the end of each line.
constexpr bool is_blank(char letter) { return letter == ' ' || (letter >= '\t' && letter <= '\r') || letter == '\0'; }

constexpr void skip_blanks(std::string_view& text) {
  while (!text.empty() && is_blank(text.front())) text.remove_prefix(1);
}

constexpr std::string_view trimmed(std::string_view text) {
  skip_blanks(text);
  while (!text.empty() && is_blank(text.back())) text.remove_suffix(1);
  return text;
}

/// Removes the longest start of `text` whose letters all belong, and returns it.
template <typename Predicate>
constexpr std::string_view take_while(std::string_view& text, Predicate belongs) {
  size_t length = 0;
  while (length < text.size() && belongs(text[length])) ++length;
  const std::string_view taken = text.substr(0, length);
  text.remove_prefix(length);
  return taken;
}

/// Removes the next word from `text` and returns it. A word ends at a blank or before a semicolon, so it is empty at
/// a semicolon and at the end of the text.
constexpr std::string_view take_word(std::string_view& text) {
  skip_blanks(text);
  return take_while(text, [](char letter) { return !is_blank(letter) && letter != ';'; });
}

/// Nothing unless all of `text` is a number of this type.
template <typename Number>
std::optional<Number> parse_number(std::string_view text) {
  Number number{};
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  return error == std::errc() && end == text.data() + text.size() ? std::optional(number) : std::nullopt;
}

/// Reads such text as 20x256.
template <typename Number>
std::optional<std::pair<Number, Number>> parse_number_pair(std::string_view text, char separator) {
  const size_t middle = text.find(separator);
  if (middle == std::string_view::npos) return std::nullopt;
  const std::optional<Number> first = parse_number<Number>(text.substr(0, middle));
  const std::optional<Number> second = parse_number<Number>(text.substr(middle + 1));
  return first && second ? std::optional(std::pair(*first, *second)) : std::nullopt;
}

/// Compares names of tags and columns, in which letter case, spaces, hyphens and underscores do not count.
bool same_name(std::string_view first, std::string_view second);

/// Text from a web page has no-break spaces (U+00A0) where it shows plain ones.
void make_spaces_plain(std::string& text);

/// In quotes, with control characters and stray bytes escaped as in \n, \xe9 and \u202e.
std::string string_literal(std::string_view text);

/// Someone's text, fit for a message: a string literal, cut short.
std::string quote(std::string_view text);

}  // namespace torre::chess

#include "scoring/safe_text.h"

#include <nlohmann/json.hpp>

#include "chess/text.h"

namespace torre {
namespace {

bool is_number(std::string_view text) {
  const auto take_signed_digits = [&] {
    if (text.starts_with('+') || text.starts_with('-')) text.remove_prefix(1);
    return !chess::take_while(text, chess::is_digit).empty();
  };
  if (!take_signed_digits()) return false;
  if (text.starts_with('.')) {
    text.remove_prefix(1);
    chess::take_while(text, chess::is_digit);
  }
  if (text.starts_with('e') || text.starts_with('E')) {
    text.remove_prefix(1);
    if (!take_signed_digits()) return false;
  }
  return text.empty();
}

}  // namespace

std::string printable(std::string_view text) {
  // The literal's quotes, and its escapes of quotes and backslashes, are taken off again.
  const std::string literal = chess::string_literal(text);
  std::string line;
  for (size_t i = 1; i + 1 < literal.size(); ++i) {
    if (literal[i] == '\\' && (literal[i + 1] == '\\' || literal[i + 1] == '"')) ++i;
    line += literal[i];
  }
  return line;
}

std::string csv_text(std::string_view text) {
  if (is_number(text)) return std::string(text);
  const std::string line = printable(text);
  const size_t formula = line.find_first_of("=+-@");
  std::string field = formula != std::string::npos && formula == line.find_first_not_of(' ') ? "\"'" : "\"";
  for (const char letter : line) field.append(letter == '"' ? 2 : 1, letter);
  return field + '"';
}

std::string json_text(std::string_view text) {
  return nlohmann::json(text).dump(-1, ' ', false, nlohmann::json::error_handler_t::replace);
}

}  // namespace torre

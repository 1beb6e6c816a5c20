#include "chess/text.h"

#include <utility>

#include "platform/formatted.h"

namespace torre::chess {

bool same_name(std::string_view first, std::string_view second) {
  const auto joins_words = [](char letter) { return letter == ' ' || letter == '-' || letter == '_'; };
  for (;; first.remove_prefix(1), second.remove_prefix(1)) {
    take_while(first, joins_words);
    take_while(second, joins_words);
    if (first.empty() || second.empty()) return first.empty() && second.empty();
    if (to_lower(first.front()) != to_lower(second.front())) return false;
  }
}

void make_spaces_plain(std::string& text) {
  constexpr std::string_view kNoBreakSpace = "\xc2\xa0";
  size_t end = std::min(text.find(kNoBreakSpace), text.size());
  for (std::string_view rest = std::string_view(text).substr(end); !rest.empty();) {
    const bool is_space = rest.starts_with(kNoBreakSpace);
    text[end++] = is_space ? ' ' : rest.front();
    rest.remove_prefix(is_space ? kNoBreakSpace.size() : 1);
  }
  text.resize(end);
}

std::string string_literal(std::string_view text) {
  // The library knows what needs an escape, but puts braces round the digits: \x{e9} for a stray byte, \u{1b}
  // otherwise.
  const std::string braced = formatted("{:?}", text);
  std::string literal;
  for (std::string_view rest = braced; !rest.empty();) {
    if (rest.starts_with("\\x{") || rest.starts_with("\\u{")) {
      const std::string_view digits = rest.substr(3, rest.find('}') - 3);
      const auto [letter, width] = digits.size() <= 2   ? std::pair('x', 2)
                                   : digits.size() <= 4 ? std::pair('u', 4)
                                                        : std::pair('U', 8);
      literal += formatted("\\{}{:0>{}}", letter, digits, width);
      rest.remove_prefix(digits.size() + 4);
    } else {
      const size_t length = rest.starts_with('\\') ? 2 : std::min(rest.find('\\'), rest.size());
      literal += rest.substr(0, length);
      rest.remove_prefix(length);
    }
  }
  return literal;
}

std::string quote(std::string_view text) {
  constexpr size_t kLongest = 80;
  return string_literal(text.substr(0, kLongest)) + (text.size() > kLongest ? "..." : "");
}

}  // namespace torre::chess

#include "chess/text.h"

#include <fmt/format.h>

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

std::string quote(std::string_view text) {
  constexpr size_t kLongest = 80;
  return fmt::format("{:?}{}", text.substr(0, kLongest), text.size() > kLongest ? "..." : "");
}

}  // namespace torre::chess

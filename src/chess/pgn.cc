#include "chess/pgn.h"

#include <algorithm>
#include <array>

#include "chess/fen.h"
#include "chess/san.h"
#include "chess/text.h"
#include "platform/error.h"
#include "platform/formatted.h"

namespace torre::chess {
namespace {

constexpr size_t kNowhere = std::string_view::npos;
constexpr std::string_view kEllipsis = "…";

bool is_plain_chess(std::string_view variant) {
  constexpr std::array<std::string_view, 10> kNames = {"",
                                                       "?",
                                                       "standard",
                                                       "chess",
                                                       "normal",
                                                       "classical",
                                                       "from position",
                                                       "chess960",
                                                       "fischerandom",
                                                       "fischer random"};
  return std::ranges::any_of(kNames, [&](std::string_view name) { return same_name(name, variant); });
}

bool is_escape(std::string_view text, size_t index) {
  return text[index] == '\\' && index + 1 < text.size() && (text[index + 1] == '"' || text[index + 1] == '\\');
}

/// Programs forget to escape quotes and backslashes, so a value ends only at a quote that a bracket follows, and at an
/// escaped one if the line has no other.
size_t closing_quote(std::string_view text) {
  size_t escaped = kNowhere;
  for (size_t i = 0; i < text.size() && text[i] != '\n'; ++i) {
    const bool follows_backslash = is_escape(text, i);
    if (follows_backslash) ++i;
    if (text[i] != '"') continue;
    std::string_view after = text.substr(i + 1);
    skip_blanks(after);
    if (!after.starts_with(']')) continue;
    if (!follows_backslash) return i;
    escaped = i;
  }
  return escaped;
}

bool continues_word(char letter) {
  return !is_blank(letter) && letter != '{' && letter != '(' && letter != ')' && letter != ';' && letter != '$';
}

std::string_view without_move_number(std::string_view word) {
  std::string_view rest = word;
  take_while(rest, is_digit);
  if (rest.empty()) return word == "0000" ? word : rest;
  const size_t after_digits = rest.size();
  take_while(rest, [](char letter) { return letter == '.'; });
  if (rest.starts_with(kEllipsis)) rest.remove_prefix(kEllipsis.size());
  return rest.size() == after_digits ? word : rest;
}

/// Such as +-, !? or N for a novelty.
bool is_annotation(std::string_view word) {
  return word == "N" || word == "e.p." || (word != "--" && std::ranges::none_of(word, is_alphanumeric));
}

}  // namespace

bool is_game_result(std::string_view word) {
  // Books and web pages have the last four.
  static constexpr std::array<std::string_view, 9> kResults = {"1-0", "0-1", "1/2-1/2", "*",  "1/2",
                                                               "1–0", "0–1", "½–½",     "½-½"};
  return std::ranges::find(kResults, word) != kResults.end();
}

void PgnGame::parse(std::string_view text) {
  text_ = unread_ = text;
  ended_ = false;
  tags_.clear();
  moves_.clear();
  for (skip_blanks(unread_); !unread_.empty(); skip_blanks(unread_)) {
    place_ = unread_.data();
    if (unread_.front() == '[') {
      read_tag();
    } else if (!skip_comment()) {
      break;
    }
  }
  set_up();
  read_moves();
}

size_t PgnGame::lines_before_error() const { return static_cast<size_t>(std::count(text_.data(), place_, '\n')); }

const PgnGame::Tag* PgnGame::find_tag(std::string_view name) const {
  const auto found = std::ranges::find_if(tags_, [&](const Tag& tag) { return same_name(tag.name, name); });
  return found == tags_.end() ? nullptr : &*found;
}

std::optional<std::string> PgnGame::tag(std::string_view name) const {
  const Tag* found = find_tag(name);
  if (found == nullptr) return std::nullopt;
  std::string value;
  for (size_t i = 0; i < found->escaped_value.size(); ++i) {
    if (is_escape(found->escaped_value, i)) ++i;
    value += found->escaped_value[i];
  }
  return value;
}

void PgnGame::read_tag() {
  std::string_view rest = unread_.substr(1);
  const std::string_view name =
      trimmed(take_while(rest, [](char letter) { return letter != '"' && letter != ']' && letter != '\n'; }));
  const size_t length = rest.starts_with('"') ? closing_quote(rest.substr(1)) : kNowhere;
  if (length == kNowhere) {
    const std::string_view line = unread_.substr(0, unread_.find('\n'));
    throw Error(formatted("{} is not a tag, such as [White \"Name\"]", quote(line)));
  }
  tags_.push_back({name, rest.substr(1, length)});
  unread_ = rest.substr(rest.find(']', length + 1) + 1);
}

void PgnGame::set_up() {
  if (const Tag* variant = find_tag("Variant"); variant != nullptr && !is_plain_chess(variant->escaped_value)) {
    place_ = variant->name.data();
    throw Error(formatted("the variant is {}; only chess and Chess960 are read", quote(variant->escaped_value)));
  }
  game_.restart(kStartPosition);
  if (const Tag* fen = find_tag("FEN"); fen != nullptr && !fen->escaped_value.empty()) {
    place_ = fen->name.data();
    game_.restart(parse_fen(fen->escaped_value));
  }
}

bool PgnGame::skip_comment() {
  const bool starts_line = unread_.data() == text_.data() || *(unread_.data() - 1) == '\n';
  if (unread_.front() == '{') {
    const size_t closing = unread_.find('}');
    if (closing == kNowhere) throw Error("a comment opens here and has no closing }");
    unread_.remove_prefix(closing + 1);
  } else if (unread_.front() == ';' || (unread_.front() == '%' && starts_line)) {
    unread_.remove_prefix(std::min(unread_.find('\n'), unread_.size()));
  } else {
    return false;
  }
  return true;
}

void PgnGame::read_moves() {
  int depth = 0;
  const char* outermost_variation = nullptr;
  for (skip_blanks(unread_); !unread_.empty(); skip_blanks(unread_)) {
    place_ = unread_.data();
    if (skip_comment()) continue;
    const char first = unread_.front();
    if (continues_word(first)) {
      const std::string_view word = take_while(unread_, continues_word);
      if (depth == 0) read_word(word);
      continue;
    }
    unread_.remove_prefix(1);
    if (first == '$') {
      take_while(unread_, is_digit);
    } else if (first == '(') {
      if (depth == 0) outermost_variation = place_;
      if (++depth > kMaxVariationDepth) throw Error(formatted("variations nest over {} deep", kMaxVariationDepth));
    } else if (--depth < 0) {
      throw Error("a ) closes no variation");
    }
  }
  place_ = outermost_variation;
  if (depth > 0) throw Error("a variation opens here and has no closing )");
}

void PgnGame::read_word(std::string_view word) {
  if (is_game_result(word)) {
    ended_ = true;
    return;
  }
  word = without_move_number(word);
  if (is_annotation(word)) return;
  if (ended_) throw Error(formatted("{} follows the result; start each game on a new line", quote(word)));
  const Move move = parse_san(game_.current(), word);
  game_.play(move);
  moves_.push_back(move);
}

}  // namespace torre::chess

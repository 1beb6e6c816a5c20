#include "scoring/samples.h"

#include <algorithm>
#include <cmath>

#include "chess/attacks.h"
#include "chess/legal_moves.h"
#include "chess/pgn.h"
#include "chess/san.h"
#include "chess/text.h"
#include "network/encode.h"
#include "platform/error.h"
#include "platform/formatted.h"
#include "scoring/position_line.h"

namespace torre {
namespace {

using chess::Move;
using chess::Position;

/// Spreadsheets and data frames write 1500 as 1500.0 or 1.5E+03.
std::optional<uint16_t> parse_rating(std::string_view text) {
  constexpr double kHighest = 9999;
  const double rating = chess::parse_number<double>(chess::trimmed(text)).value_or(-1);
  if (!(rating >= 0 && rating <= kHighest && rating == std::floor(rating))) return std::nullopt;
  return static_cast<uint16_t>(rating);
}

bool is_mate(const Position& position) { return chess::in_check(position) && chess::LegalMoves(position).empty(); }

/// As on Lichess, any mate is as good as the one in the solution.
std::vector<Move> puzzle_answers(const Position& position, Move solution) {
  if (!is_mate(position.after(solution))) return {solution};
  std::vector<Move> mates;
  for (const Move move : chess::LegalMoves(position)) {
    if (is_mate(position.after(move))) mates.push_back(move);
  }
  return mates;
}

Move parse_real_move(const Position& position, std::string_view field, std::string_view text) try {
  const Move move = chess::parse_san(position, text);
  if (move == chess::kNullMove) throw Error("a null move is no answer");
  return move;
} catch (const Error& error) {
  throw Error(formatted("{}: {}", field, error.what()));
}

/// Nothing if there is neither bm nor am.
std::vector<Move> best_moves(const Position& position, std::span<const EpdOperation> operations) {
  std::vector<Move> best;
  std::vector<Move> avoided;
  for (auto [opcode, operands] : operations) {
    if (opcode != "bm" && opcode != "am") continue;
    std::vector<Move>& listed = opcode == "bm" ? best : avoided;
    for (std::string_view word; !(word = chess::take_word(operands)).empty();) {
      if (word.ends_with(',')) word.remove_suffix(1);
      const Move move = parse_real_move(position, opcode, word);
      if (std::ranges::find(listed, move) == listed.end()) listed.push_back(move);
    }
  }
  if (!best.empty() || avoided.empty()) return best;
  for (const Move move : chess::LegalMoves(position)) {
    if (std::ranges::find(avoided, move) == avoided.end()) best.push_back(move);
  }
  return best;
}

}  // namespace

/// Each add_ function does all that can fail before it adds a sample.
class Samples::Parser {
 public:
  Parser(Samples& samples, const Excerpt& excerpt, const SampleOptions& options)
      : samples_(samples), excerpt_(excerpt), options_(options) {
    if (excerpt.notation == Notation::csv) find_columns();
  }

  void add(const Excerpt::Item& item, std::string_view text) {
    samples_.origins_.emplace_back().number = item.number;
    uint64_t line = item.line;
    try {
      if (item.kind != RawRecord::Kind::text) throw Error(std::string(text));
      if (excerpt_.notation == Notation::pgn) return add_game(text, line);
      if (excerpt_.notation == Notation::csv) return add_row(text);
      add_line(text);
    } catch (const Error& error) {
      samples_.origins_.back().problem = formatted("{}:{}: {}", excerpt_.source, line, error.what());
      add_sample(0, 0, Task::none, {}, 0);
    }
  }

 private:
  void find_columns() {
    const CsvHeader& header = excerpt_.csv_header;
    fen_column_ = *header.column("FEN");
    if (header.column("PuzzleId")) solution_column_ = header.column("Moves");
    if (solution_column_ && options_.for_summary) rating_column_ = header.column("Rating");
    for (const std::string& name : options_.kept_names) {
      const std::optional<size_t> column = header.column(name);
      if (!column) throw Error(formatted("{}: has no column {} to keep", excerpt_.source, chess::quote(name)));
      kept_columns_.push_back(*column);
    }
  }

  /// Moves `line` on to the place of a fault.
  void add_game(std::string_view text, uint64_t& line) {
    try {
      pgn_.parse(text);
    } catch (const Error&) {
      line += pgn_.lines_before_error();
      throw;
    }
    for (const std::string& name : options_.kept_names) keep(pgn_.tag(name));
    const uint16_t white = player_rating("WhiteElo");
    const uint16_t black = player_rating("BlackElo");
    const size_t first = store(pgn_.positions());
    for (size_t ply = 0; ply < pgn_.moves().size(); ++ply) {
      const bool white_moves = pgn_.positions()[ply].side_to_move == chess::Color::white;
      const auto played = pgn_.moves().subspan(ply, pgn_.moves()[ply] == chess::kNullMove ? 0 : 1);
      add_sample(first, ply + 1, Task::game, played, white_moves ? white : black);
    }
  }

  uint16_t player_rating(std::string_view tag) const {
    return options_.for_summary ? parse_rating(pgn_.tag(tag).value_or("")).value_or(0) : 0;
  }

  void add_line(std::string_view text) {
    parse_position_line(text, game_, operations_);
    for (const std::string& name : options_.kept_names) {
      const auto found = std::ranges::find_if(
          operations_, [&](const EpdOperation& operation) { return chess::same_name(operation.opcode, name); });
      keep(found == operations_.end() ? std::nullopt : std::optional(std::string(found->operands)));
    }
    add_position();
  }

  void add_position() {
    // The operations are about the position before any moves.
    const auto best = game_.positions().size() == 1 ? best_moves(game_.current(), operations_) : std::vector<Move>();
    const std::span<const Position> history = relevant_history(game_.positions());
    add_sample(store(history), history.size(), best.empty() ? Task::none : Task::best_move, best, 0);
  }

  void add_row(std::string_view text) {
    const CsvHeader& header = excerpt_.csv_header;
    split_csv_row(text, header.separator, fields_);
    // A stray separator moves values into other columns, so only empty fields may be left over.
    while (fields_.size() > header.names.size() && fields_.back().empty()) fields_.pop_back();
    if (fields_.size() > header.names.size()) refuse_row_length();
    if (field(fen_column_).empty()) throw Error("the row has nothing in its FEN column");
    parse_position_line(field(fen_column_), game_, operations_);
    for (const size_t column : kept_columns_) keep(field(column));
    if (solution_column_) return add_puzzle(field(*solution_column_));
    add_position();
  }

  const std::string& field(size_t column) const {
    if (column >= fields_.size()) refuse_row_length();
    return fields_[column];
  }

  [[noreturn]] void refuse_row_length() const {
    throw Error(formatted("the row has {} fields and the header {}", fields_.size(), excerpt_.csv_header.names.size()));
  }

  /// The first move is the opponent's.
  void add_puzzle(std::string_view solution) {
    const size_t lead_in = game_.positions().size();
    std::vector<Move> moves;
    for (std::string_view word; !(word = chess::take_word(solution)).empty();) {
      game_.play(moves.emplace_back(parse_real_move(game_.current(), "Moves", word)));
    }
    if (moves.size() < 2) throw Error("Moves: a puzzle needs the opponent's move and an answer");
    const uint16_t rating = puzzle_rating();
    const size_t first = store(game_.positions());
    for (size_t ply = 1; ply < (options_.for_summary ? moves.size() : 2); ply += 2) {
      add_sample(first, lead_in + ply, ply == 1 ? Task::puzzle : Task::puzzle_sequel,
                 puzzle_answers(game_.positions()[lead_in + ply - 1], moves[ply]), rating);
    }
  }

  uint16_t puzzle_rating() const {
    if (!rating_column_ || field(*rating_column_).empty()) return 0;
    if (const std::optional<uint16_t> rating = parse_rating(field(*rating_column_))) return *rating;
    throw Error(formatted("Rating {}: expected a whole number such as 1500", chess::quote(field(*rating_column_))));
  }

  void keep(std::optional<std::string> value) {
    std::vector<std::optional<std::string>>& kept = samples_.origins_.back().kept;
    if (value && value->size() > kMaxKeptBytes) {
      throw Error(formatted("{} is longer than the {} bytes that can be kept",
                            chess::quote(options_.kept_names[kept.size()]), kMaxKeptBytes));
    }
    kept.push_back(std::move(value));
  }

  /// Returns the place of the first.
  size_t store(std::span<const Position> positions) {
    samples_.positions_.append_range(positions);
    return samples_.positions_.size() - positions.size();
  }

  void add_sample(size_t first_position, size_t positions, Task task, std::span<const Move> answers, uint16_t rating) {
    samples_.entries_.push_back({static_cast<uint32_t>(samples_.origins_.size() - 1),
                                 static_cast<uint32_t>(first_position), static_cast<uint32_t>(samples_.answers_.size()),
                                 static_cast<uint16_t>(positions), static_cast<uint16_t>(answers.size()), rating,
                                 task});
    for (const Move move : answers) samples_.answers_.push_back(move);
  }

  Samples& samples_;
  const Excerpt& excerpt_;
  const SampleOptions& options_;
  size_t fen_column_ = 0;
  std::optional<size_t> solution_column_;
  std::optional<size_t> rating_column_;
  std::vector<size_t> kept_columns_;

  chess::PgnGame pgn_;
  chess::Game game_;
  std::vector<EpdOperation> operations_;
  std::vector<std::string> fields_;
};

void Samples::parse(const Excerpt& excerpt, const SampleOptions& options) {
  origins_.clear();
  entries_.clear();
  positions_.clear();
  answers_.clear();
  Parser parser(*this, excerpt, options);
  std::string_view rest = excerpt.text;
  for (const Excerpt::Item& item : excerpt.items) {
    parser.add(item, rest.substr(0, item.length));
    rest.remove_prefix(item.length);
  }
}

Sample Samples::operator[](size_t index) const {
  const Entry& entry = entries_[index];
  return {origins_[entry.origin],
          std::span(positions_).subspan(entry.first_position, entry.position_count),
          std::span(answers_).subspan(entry.first_answer, entry.answer_count),
          entry.task,
          static_cast<uint16_t>(entry.task == Task::game ? entry.position_count - 1 : 0),
          entry.rating};
}

}  // namespace torre

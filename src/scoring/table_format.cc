
#include <cmath>
#include <utility>

#include "chess/fen.h"
#include "chess/text.h"
#include "chess/uci.h"
#include "platform/formatted.h"
#include "scoring/ranking.h"
#include "scoring/record_format.h"
#include "scoring/safe_text.h"

namespace torre {
namespace {

constexpr size_t kMovesBesideBoard = 8;
constexpr float kBarWidth = 40;
constexpr std::string_view kEmptyRank = "                  ";

/// Positions come under the same heading if they have the same columns.
int section_of(Task task) { return task == Task::none ? 0 : task == Task::game ? 1 : 2; }

std::string_view ending(const Record& record) { return record.evaluation.q < 0 ? "checkmate" : "stalemate"; }

std::string drawn_rank(const chess::Position& position, int rank) {
  std::string text = std::to_string(rank + 1) + ' ';
  for (int file = 0; file < 8; ++file) {
    const chess::Square square = chess::square_at(file, rank);
    const bool white = (position.pieces(chess::Color::white) & chess::bit(square)) != 0;
    const char letter = chess::in_case_of(white ? chess::Color::white : chess::Color::black,
                                          chess::kPieceLetters[static_cast<size_t>(position.type_at(square))]);
    (text += ' ') += (position.occupied() & chess::bit(square)) != 0 ? letter : '.';
  }
  return text;
}

class TableFormat : public RecordFormat {
 public:
  TableFormat(const Network& network, Listing listing, bool always_boards)
      : has_wdl_(network.has_wdl()),
        has_moves_left_(network.moves_left.has_value()),
        always_boards_(always_boards),
        columns_(listing.top.value_or(kDefaultListedMoves)),
        listing_(std::move(listing)) {}

  std::string kept_text(const Origin& origin) const override {
    std::string text;
    for (size_t i = 0; i < origin.kept.size(); ++i) {
      if (origin.kept[i]) text += printable(formatted("  {}: {}", listing_.kept_names[i], *origin.kept[i]));
    }
    return text;
  }

  void append(std::string& text, const Row& row) const override {
    if (always_boards_ || row.is_whole_input) return append_board(text, row);
    const Task task = row.sample.task;
    if (!row.task_before || section_of(*row.task_before) != section_of(task)) append_heading(text, task);
    append_task(text, row);

    const Evaluation& evaluation = row.record.evaluation;
    text += formatted("{:+.3f}", evaluation.q);
    if (evaluation.wdl) {
      for (const float chance : *evaluation.wdl) text += formatted("{:7.1f}%", 100 * chance);
    }
    if (evaluation.moves_left) text += formatted("{:12.1f}", *evaluation.moves_left);

    const size_t moves_end = text.size() + moves_width();
    const Ranking ranking(row.record, columns_);
    for (size_t place = 0; place < ranking.size(); ++place) (text += "  ") += move_text(ranking[place]);
    if (row.record.moves.empty() && columns_ > 0) (text += "  ") += ending(row.record);
    text.resize(moves_end + 2, ' ');
    chess::append_fen(text, row.record.position);
    text.append(row.kept_text) += '\n';
  }

 private:
  size_t moves_width() const { return columns_ * std::string_view("  e7e8q 100.0%").size(); }

  std::string move_text(const RankedMove& ranked) const {
    return formatted("{:5}{:6.1f}%", chess::to_uci(ranked.move, listing_.chess960), 100 * ranked.probability);
  }

  void append_heading(std::string& text, Task task) const {
    if (task == Task::game) text += "   game  ply  ";
    if (task != Task::none) text += task == Task::game ? "played        rank  " : "solution      rank  ";
    text += formatted("     q{}{}{:{}}  fen\n", has_wdl_ ? "     win    draw    loss" : "",
                      has_moves_left_ ? "  plies left" : "", columns_ > 0 ? "  best moves" : "", moves_width());
  }

  void append_task(std::string& text, const Row& row) const {
    if (row.sample.task == Task::none) return;
    if (row.sample.task == Task::game) text += formatted("{:7}{:5}  ", row.sample.origin.number, row.sample.ply);
    const std::optional<RankedMove> played = likeliest_of(row.record, row.sample.answers);
    text += played ? formatted("{}{:6}  ", move_text(*played), played->rank) : formatted("{:20}", "0000");
  }

  void append_board(std::string& text, const Row& row) const {
    const Record& record = row.record;
    const Ranking ranking(record, listing_.top.value_or(kMovesBesideBoard));
    text.append(chess::to_fen(record.position)).append(row.kept_text) += "\n\n";
    for (size_t line = 0; line <= 8 || line < ranking.size(); ++line) {
      if (line < 8) text += drawn_rank(record.position, 7 - static_cast<int>(line));
      if (line >= 8) text += line == 8 ? "   a b c d e f g h" : kEmptyRank;
      if (line == 0 && record.moves.empty()) (text += "    ") += ending(record);
      if (line < ranking.size()) {
        (text += "    ") += move_text(ranking[line]);
        const auto bar = static_cast<size_t>(std::lround(kBarWidth * ranking[line].probability));
        if (bar > 0) text.append("  ").append(bar, '#');
      }
      text += '\n';
    }

    const Evaluation& evaluation = record.evaluation;
    const bool white_moves = record.position.side_to_move == chess::Color::white;
    text += formatted("\n{} to move: q {:+.3f}", white_moves ? "White" : "Black", evaluation.q);
    if (const auto& wdl = evaluation.wdl) {
      text += formatted(", win {:.1f}%, draw {:.1f}%, loss {:.1f}%", 100 * (*wdl)[0], 100 * (*wdl)[1], 100 * (*wdl)[2]);
    }
    if (evaluation.moves_left) text += formatted(", {:.1f} plies left", *evaluation.moves_left);
    if (const std::optional<RankedMove> played = likeliest_of(record, row.sample.answers)) {
      text += formatted("\n{}: {}, rank {}", row.sample.task == Task::game ? "played" : "solution", move_text(*played),
                        played->rank);
    }
    text += '\n';
  }

  bool has_wdl_;
  bool has_moves_left_;
  bool always_boards_;
  size_t columns_;
  Listing listing_;
};

}  // namespace

std::unique_ptr<RecordFormat> table_format(const Network& network, Listing listing, bool always_boards) {
  return std::make_unique<TableFormat>(network, std::move(listing), always_boards);
}

}  // namespace torre

#include "scoring/record_format.h"

#include <array>
#include <charconv>
#include <utility>

#include "chess/fen.h"
#include "chess/uci.h"
#include "platform/formatted.h"
#include "scoring/ranking.h"
#include "scoring/safe_text.h"

// Apart from the kept values, a record holds only numbers and our own spelling of FENs and moves, which need no quoting
// or escaping.

namespace torre {
namespace {

template <typename Number>
void append_number(std::string& text, std::string_view before, Number number) {
  std::array<char, 24> digits;
  const char* end = std::to_chars(digits.data(), digits.data() + digits.size(), number).ptr;
  text.append(before).append(digits.data(), static_cast<size_t>(end - digits.data()));
}

class CsvFormat : public RecordFormat {
 public:
  explicit CsvFormat(Listing listing)
      : columns_(listing.top.value_or(kDefaultListedMoves)), listing_(std::move(listing)) {}

  std::string header() const override {
    std::string own = ",fen,q,win,draw,loss,moves_left";
    for (size_t rank = 1; rank <= columns_; ++rank) own += formatted(",move_{0},probability_{0}", rank);
    own += ",game,ply,played,played_probability,played_rank,";
    std::string text = own.substr(1, own.size() - 2);
    for (const std::string& name : listing_.kept_names) {
      const bool is_taken = own.contains(',' + name + ',');
      (text += ',') += csv_text(is_taken ? "input_" + name : name);
    }
    return text + '\n';
  }

  std::string kept_text(const Origin& origin) const override {
    std::string text;
    for (const std::optional<std::string>& value : origin.kept) (text += ',') += value ? csv_text(*value) : "";
    return text;
  }

  void append(std::string& text, const Row& row) const override {
    const Evaluation& evaluation = row.record.evaluation;
    chess::append_fen(text, row.record.position);
    append_number(text, ",", evaluation.q);
    if (evaluation.wdl) {
      for (const float chance : *evaluation.wdl) append_number(text, ",", chance);
    } else {
      text += ",,,";
    }
    text += ',';
    if (evaluation.moves_left) append_number(text, "", *evaluation.moves_left);
    const Ranking ranking(row.record, columns_);
    for (size_t place = 0; place < ranking.size(); ++place) append_move(text, ranking[place]);
    text.append(2 * (columns_ - ranking.size()), ',');
    append_task(text, row);
    text.append(row.kept_text) += '\n';
  }

 private:
  void append_move(std::string& text, const RankedMove& ranked) const {
    (text += ',') += chess::to_uci(ranked.move, listing_.chess960);
    append_number(text, ",", ranked.probability);
  }

  void append_task(std::string& text, const Row& row) const {
    if (row.sample.task == Task::game) {
      append_number(text, ",", row.sample.origin.number);
      append_number(text, ",", row.sample.ply);
    } else {
      text += ",,";
    }
    if (const std::optional<RankedMove> played = likeliest_of(row.record, row.sample.answers)) {
      append_move(text, *played);
      append_number(text, ",", played->rank);
    } else {
      text += row.sample.task == Task::game ? ",0000,," : ",,,";
    }
  }

  size_t columns_;
  Listing listing_;
};

class JsonlFormat : public RecordFormat {
 public:
  explicit JsonlFormat(Listing listing) : listing_(std::move(listing)) {
    for (const std::string& name : listing_.kept_names) keys_.push_back(json_text(name) + ": ");
  }

  std::string kept_text(const Origin& origin) const override {
    std::string text;
    for (size_t i = 0; i < keys_.size(); ++i) {
      text.append(i == 0 ? R"(, "tags": {)" : ", ").append(keys_[i]);
      text += origin.kept[i] ? json_text(*origin.kept[i]) : "null";
    }
    return keys_.empty() ? text : text + '}';
  }

  void append(std::string& text, const Row& row) const override {
    const Evaluation& evaluation = row.record.evaluation;
    text += R"({"fen": ")";
    chess::append_fen(text, row.record.position);
    append_number(text, R"(", "q": )", evaluation.q);
    text += R"(, "wdl": )";
    if (evaluation.wdl) {
      for (size_t i = 0; i < 3; ++i) append_number(text, i == 0 ? "[" : ", ", (*evaluation.wdl)[i]);
    }
    text += evaluation.wdl ? "]" : "null";
    text += R"(, "moves_left": )";
    if (evaluation.moves_left) {
      append_number(text, "", *evaluation.moves_left);
    } else {
      text += "null";
    }
    text += R"(, "policy": {)";
    const Ranking ranking(row.record, listing_.top.value_or(kMaxMoves));
    for (size_t place = 0; place < ranking.size(); ++place) {
      const RankedMove ranked = ranking[place];
      text.append(place == 0 ? "\"" : ", \"").append(chess::to_uci(ranked.move, listing_.chess960));
      append_number(text, "\": ", ranked.probability);
    }
    text += '}';
    append_task(text, row);
    text.append(row.kept_text) += "}\n";
  }

 private:
  void append_task(std::string& text, const Row& row) const {
    if (row.sample.task == Task::game) {
      append_number(text, R"(, "game": )", row.sample.origin.number);
      append_number(text, R"(, "ply": )", row.sample.ply);
    }
    if (const std::optional<RankedMove> played = likeliest_of(row.record, row.sample.answers)) {
      text.append(R"(, "played": ")").append(chess::to_uci(played->move, listing_.chess960));
      append_number(text, R"(", "played_probability": )", played->probability);
      append_number(text, R"(, "played_rank": )", played->rank);
    } else if (row.sample.task == Task::game) {
      text += R"(, "played": "0000", "played_probability": null, "played_rank": null)";
    }
  }

  Listing listing_;
  std::vector<std::string> keys_;
};

}  // namespace

std::unique_ptr<RecordFormat> csv_format(Listing listing) { return std::make_unique<CsvFormat>(std::move(listing)); }

std::unique_ptr<RecordFormat> jsonl_format(Listing listing) {
  return std::make_unique<JsonlFormat>(std::move(listing));
}

}  // namespace torre

#include "scoring/record_reader.h"

#include <algorithm>
#include <utility>

#include "chess/text.h"
#include "platform/formatted.h"
#include "scoring/position_line.h"

namespace torre {
namespace {

/// Past this, one message for the file serves better than one for each of its lines.
constexpr int kMostForeignLines = 20;
constexpr std::string_view kNotations = "PGN, a FEN, EPD or a CSV header with a FEN column";

/// A line that was cut may hold anything in its lost part.
bool is_too_long(std::string_view text) { return text.size() > kMaxRecordBytes; }

/// A comment in any notation, or the line that tells Excel the separator.
bool is_preamble(std::string_view line) {
  return !holds_position(line) || line.starts_with('%') || line.starts_with(';') || line.starts_with("sep=");
}

bool is_empty_row(std::string_view row, char separator) {
  return std::ranges::all_of(row, [=](char letter) { return letter == separator || chess::is_blank(letter); });
}

}  // namespace

std::optional<RawRecord> RecordReader::next() {
  if (notation_ == Notation::unknown) find_notation();
  if (!untold_.empty()) {
    const RawRecord fault{RawRecord::Kind::file_fault, untold_.front().number, text_ = untold_.front().fault};
    untold_.pop_front();
    return fault;
  }
  std::optional<RawRecord> record;
  if (notation_ == Notation::lines) record = next_position_line();
  if (notation_ == Notation::csv) record = next_row();
  if (notation_ == Notation::pgn) record = next_game();
  if (record || !lines_.damage() || std::exchange(damage_told_, true)) return record;
  text_ = *lines_.damage() + "; the records before this line were read, so download it again for the rest";
  return RawRecord{RawRecord::Kind::file_fault, lines_.lines_read() + 1, text_};
}

std::optional<Line> RecordReader::next_line() { return held_ ? std::exchange(held_, std::nullopt) : lines_.next(); }

void RecordReader::find_notation() {
  while (const std::optional<Line> line = lines_.next()) {
    const std::string_view text = line->text;
    if (line->number == 1 && (text.starts_with("\xff\xfe") || text.starts_with("\xfe\xff"))) {
      throw Error("it is UTF-16 text; save it as UTF-8");
    }
    if (chess::looks_like_pgn(text) || looks_like_position(text)) {
      notation_ = chess::looks_like_pgn(text) ? Notation::pgn : Notation::lines;
      held_ = line;
      return;
    }
    // A header may start like a comment, with an unnamed column or one named "#".
    if (std::optional<CsvHeader> header = text.starts_with("# ") ? std::nullopt : CsvHeader::recognise(text)) {
      csv_header_ = std::move(*header);
      csv_header_line_ = text;
      notation_ = Notation::csv;
      std::erase_if(untold_, [](const ForeignLine& above) { return above.may_be_title; });
      return;
    }
    if (!is_too_long(text) && is_preamble(text)) continue;
    add_foreign_line(*line);
    if (is_dialogue_) return;
  }
}

void RecordReader::add_foreign_line(const Line& line) {
  if (++foreign_lines_ > kMostForeignLines) throw Error(formatted("it does not start with {}", kNotations));
  // A row with a board in it is data, as when sorting has moved the header down.
  constexpr int kSlashesOfBoard = 7;
  untold_.push_back({line.number, formatted("expected {}, not {}", kNotations, chess::quote(line.text)),
                     std::ranges::count(line.text, '/') < kSlashesOfBoard});
}

std::optional<RawRecord> RecordReader::next_position_line() {
  while (const std::optional<Line> line = next_line()) {
    if (is_too_long(line->text) || holds_position(line->text)) return checked(line->number, line->text);
  }
  return std::nullopt;
}

std::optional<RawRecord> RecordReader::next_row() {
  const char separator = csv_header_.separator;
  // Joining files repeats the header.
  const auto is_no_record = [&](std::string_view row) {
    return is_empty_row(row, separator) || row == csv_header_line_;
  };
  std::optional<Line> line = next_line();
  while (line && !is_too_long(line->text) && is_no_record(line->text)) line = next_line();
  if (!line) return std::nullopt;
  const uint64_t first_line = line->number;
  text_ = line->text;
  for (bool open = ends_inside_quotes(text_, separator, false); open && !is_too_long(text_) && (line = next_line());) {
    (text_ += '\n') += line->text;
    open = ends_inside_quotes(line->text, separator, true);
  }
  return checked(first_line, text_);
}

std::optional<RawRecord> RecordReader::next_game() {
  text_.clear();
  std::optional<uint64_t> first_line;
  if (const std::optional<Line> start = std::exchange(game_start_, std::nullopt)) {
    first_line = start->number;
    gather(start->text);
  }
  while (const std::optional<Line> line = next_line()) {
    const std::optional<size_t> start = boundaries_.find_start(line->text);
    if (start && first_line) {
      if (*start > 0) gather(line->text.substr(0, *start));
      game_start_ = {line->number, line->text.substr(*start)};
      return checked(*first_line, text_);
    }
    if (start) first_line = line->number;
    if (first_line) gather(line->text);
  }
  if (!first_line || (lines_.damage() && !boundaries_.game_is_whole())) return std::nullopt;
  return checked(*first_line, text_);
}

void RecordReader::gather(std::string_view text) {
  if (!is_too_long(text_)) (text_ += text) += '\n';
}

RawRecord RecordReader::checked(uint64_t line, std::string_view text) {
  if (!is_too_long(text)) return {RawRecord::Kind::text, line, text};
  text_ = formatted("the record is longer than {} bytes; skipped to line {}", kMaxRecordBytes, lines_.lines_read());
  return {RawRecord::Kind::refused, line, text_};
}

}  // namespace torre

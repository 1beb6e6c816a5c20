#pragma once

#include <cstdint>
#include <deque>
#include <optional>
#include <string>
#include <string_view>

#include "chess/pgn_boundaries.h"
#include "scoring/csv.h"
#include "scoring/line_reader.h"

namespace torre {

enum class Notation { unknown, lines, pgn, csv };

/// A game, a CSV row or a line, not yet parsed.
struct RawRecord {
  enum class Kind {
    text,
    refused,     // the text is the reason
    file_fault,  // the same, for something that is no record and so has no number
  };

  Kind kind = Kind::text;
  uint64_t line = 0;  // its first
  std::string_view text;
};

/// Cuts one file into records. The first line that belongs to a notation decides for the whole file.
class RecordReader {
 public:
  /// Lines of no notation are faults unless a CSV header follows, which makes them its title. A dialogue cannot wait
  /// to see, so there they are always faults.
  RecordReader(ByteSource& source, bool is_dialogue) : lines_(source), is_dialogue_(is_dialogue) {}

  /// The text is valid until the next call. Throws Error if the file cannot be read or holds something else.
  std::optional<RawRecord> next();

  Notation notation() const { return notation_; }
  const CsvHeader& csv_header() const { return csv_header_; }

 private:
  struct ForeignLine {
    uint64_t number;
    std::string fault;
    bool may_be_title;
  };

  std::optional<Line> next_line();
  void find_notation();
  void add_foreign_line(const Line& line);
  std::optional<RawRecord> next_position_line();
  std::optional<RawRecord> next_row();
  std::optional<RawRecord> next_game();
  void gather(std::string_view text);
  RawRecord checked(uint64_t line, std::string_view text);

  LineReader lines_;
  bool is_dialogue_;
  std::optional<Line> held_;  // read, and not yet used
  Notation notation_ = Notation::unknown;
  CsvHeader csv_header_;
  std::string csv_header_line_;
  chess::PgnBoundaries boundaries_;
  std::optional<Line> game_start_;  // the line that ended the game before
  std::string text_;
  std::deque<ForeignLine> untold_;
  int foreign_lines_ = 0;
  bool damage_told_ = false;
};

}  // namespace torre

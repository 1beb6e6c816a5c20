#include "scoring/csv.h"

#include <algorithm>

#include "chess/text.h"
#include "platform/error.h"

namespace torre {
namespace {

/// Reads a field and stops at the separator or the end. Returns whether its quote is still open there. As in
/// spreadsheets, only a quote at the start of a field is special.
bool take_field(std::string_view& row, char separator, bool quoted, std::string& field) {
  field.clear();
  if (!quoted) {
    chess::take_while(row, [](char letter) { return letter == ' '; });
    quoted = row.starts_with('"');
    if (quoted) row.remove_prefix(1);
  }
  while (quoted) {
    field += chess::take_while(row, [](char letter) { return letter != '"'; });
    if (row.empty()) return true;
    quoted = row.starts_with("\"\"");
    if (quoted) field += '"';
    row.remove_prefix(quoted ? 2 : 1);
  }
  field += chess::trimmed(chess::take_while(row, [=](char letter) { return letter != separator; }));
  return false;
}

}  // namespace

bool ends_inside_quotes(std::string_view line, char separator, bool starts_inside) {
  if (!line.contains('"')) return starts_inside;
  std::string field;
  bool inside = take_field(line, separator, starts_inside, field);
  while (!line.empty()) {
    line.remove_prefix(1);
    inside = take_field(line, separator, false, field);
  }
  return inside;
}

void split_csv_row(std::string_view row, char separator, std::vector<std::string>& fields) {
  for (size_t count = 1;; ++count, row.remove_prefix(1)) {
    if (count > kMaxCsvColumns) throw Error("a row has more than " + std::to_string(kMaxCsvColumns) + " columns");
    if (fields.size() < count) fields.emplace_back();
    if (take_field(row, separator, false, fields[count - 1])) {
      throw Error("a quote is not closed, and took in " + std::to_string(std::ranges::count(fields[count - 1], '\n')) +
                  " more lines");
    }
    if (row.empty()) return fields.resize(count);
  }
}

std::optional<CsvHeader> CsvHeader::recognise(std::string_view line) {
  for (const char separator : {',', ';', '\t'}) {
    if (ends_inside_quotes(line, separator, false)) continue;
    CsvHeader header{separator, {}};
    split_csv_row(line, separator, header.names);
    if (header.column("FEN")) return header;
  }
  return std::nullopt;
}

std::optional<size_t> CsvHeader::column(std::string_view name) const {
  const auto found = std::ranges::find_if(
      names, [&](const std::string& other) { return chess::same_name(chess::trimmed(other), name); });
  return found == names.end() ? std::nullopt : std::optional(static_cast<size_t>(found - names.begin()));
}

}  // namespace torre

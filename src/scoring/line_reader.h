#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "scoring/byte_source.h"

namespace torre {

/// The limit for a line, and for a game or CSV row of several lines.
inline constexpr size_t kMaxRecordBytes = size_t{1} << 20;

struct Line {
  uint64_t number = 0;    // from 1
  std::string_view text;  // without its line end; one that is too long is cut to kMaxRecordBytes + 1
};

/// Cuts bytes into lines that end in LF, CRLF or CR, in bounded memory, and makes their spaces plain. It never waits
/// for more than the line in hand.
class LineReader {
 public:
  explicit LineReader(ByteSource& source) : source_(source) {}

  /// The text is valid until the next call. A damaged archive ends after its last whole line.
  std::optional<Line> next();

  uint64_t lines_read() const { return number_; }

  /// Why the lines ended early, if they did.
  const std::optional<std::string>& damage() const { return damage_; }

 private:
  /// Returns false at the end of the source.
  bool refill();

  ByteSource& source_;
  std::string_view unread_;
  std::string line_;
  uint64_t number_ = 0;
  bool after_carriage_return_ = false;
  std::optional<std::string> damage_;
};

}  // namespace torre

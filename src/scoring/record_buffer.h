#pragma once

#include <cstddef>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "scoring/record_format.h"

namespace torre {

/// The records of one batch, waiting to be written. Every position of a game repeats its kept text, so a long one is
/// stored once and joins its records only on their way out. clear() keeps the memory.
class RecordBuffer {
 public:
  void clear();

  /// Sets the kept text of the rows that follow, and returns what they must carry for it.
  std::string_view keep(std::string kept_text);

  void append(const RecordFormat& format, const Row& row);

  /// The place after the last record.
  size_t end() const { return text_.size(); }

  /// Hands over the records before `place` that have not been written yet, in pieces that are whole records.
  void write_up_to(size_t place, const std::function<void(std::string_view)>& write);

 private:
  /// A record with a mark in place of its kept text.
  struct Marked {
    size_t end;
    size_t long_text;
  };

  std::string text_;
  std::string carried_;
  std::vector<std::string> long_texts_;
  std::vector<Marked> marked_;
  size_t written_ = 0;
  size_t marked_written_ = 0;
};

}  // namespace torre

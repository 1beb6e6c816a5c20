#include "scoring/record_buffer.h"

#include <utility>

namespace torre {
namespace {

/// Shorter ones are copied into their records at once, which all workers can do while only one can write.
constexpr size_t kLongText = 256;
constexpr size_t kPieceBytes = size_t{256} << 10;

/// No format writes a control character other than the line end.
constexpr std::string_view kMark = "\x01";

}  // namespace

void RecordBuffer::clear() {
  text_.clear();
  carried_.clear();
  long_texts_.clear();
  marked_.clear();
  written_ = marked_written_ = 0;
}

std::string_view RecordBuffer::keep(std::string kept_text) {
  if (kept_text.size() >= kLongText) long_texts_.push_back(std::exchange(kept_text, std::string(kMark)));
  return carried_ = std::move(kept_text);
}

void RecordBuffer::append(const RecordFormat& format, const Row& row) {
  format.append(text_, row);
  if (row.kept_text == kMark) marked_.push_back({text_.size(), long_texts_.size() - 1});
}

void RecordBuffer::write_up_to(size_t place, const std::function<void(std::string_view)>& write) {
  const auto take_up_to = [&](size_t end) {
    const size_t begin = std::exchange(written_, end);
    return std::string_view(text_).substr(begin, end - begin);
  };
  std::string piece;
  for (; marked_written_ < marked_.size() && marked_[marked_written_].end <= place; ++marked_written_) {
    const Marked& marked = marked_[marked_written_];
    const std::string_view records = take_up_to(marked.end);
    const size_t mark = records.find(kMark);
    piece.append(records.substr(0, mark))
        .append(long_texts_[marked.long_text])
        .append(records.substr(mark + kMark.size()));
    if (piece.size() < kPieceBytes) continue;
    write(piece);
    piece.clear();
  }
  if (!piece.empty()) write(piece);
  if (place > written_) write(take_up_to(place));
}

}  // namespace torre

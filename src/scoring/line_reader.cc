#include "scoring/line_reader.h"

#include <algorithm>
#include <utility>

#include "chess/text.h"

namespace torre {
namespace {

/// Two vectorised searches beat one loop. They look only this far, or a file without LF would be searched to the end
/// of the buffer for each of its lines.
constexpr size_t kSearchBytes = 1024;

}  // namespace

bool LineReader::refill() {
  try {
    if (!damage_) unread_ = source_.read();
  } catch (const DamagedArchive& error) {
    damage_ = error.what();
  }
  return !unread_.empty();
}

std::optional<Line> LineReader::next() {
  line_.clear();
  bool ended = false;
  while (!ended && (!unread_.empty() || refill())) {
    if (std::exchange(after_carriage_return_, false) && unread_.starts_with('\n')) unread_.remove_prefix(1);
    const std::string_view searched = unread_.substr(0, kSearchBytes);
    std::string_view piece = searched.substr(0, searched.find('\n'));
    piece = piece.substr(0, piece.find('\r'));
    line_.append(piece.substr(0, kMaxRecordBytes + 1 - line_.size()));
    ended = piece.size() < searched.size();
    after_carriage_return_ = ended && searched[piece.size()] == '\r';
    unread_.remove_prefix(ended ? piece.size() + 1 : piece.size());
  }
  if (!ended && (line_.empty() || damage_)) return std::nullopt;

  // A line that was cut must stay too long.
  if (line_.size() > kMaxRecordBytes) return Line{++number_, line_};
  chess::make_spaces_plain(line_);
  // Joining files leaves byte-order marks at the start of later lines too.
  constexpr std::string_view kByteOrderMark = "\xef\xbb\xbf";
  std::string_view text = line_;
  if (text.starts_with(kByteOrderMark)) text.remove_prefix(kByteOrderMark.size());
  return Line{++number_, text};
}

}  // namespace torre

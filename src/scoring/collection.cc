#include "scoring/collection.h"

#include <cerrno>
#include <fstream>
#include <system_error>
#include <utility>

#include "platform/error.h"
#include "platform/formatted.h"

namespace torre {
namespace {

/// Each three bytes of moves may become a position of 80, so this is what bounds a worker's memory.
constexpr size_t kExcerptBytes = size_t{256} << 10;
constexpr size_t kTypicalPlies = 64;

bool is_standard_input(const std::filesystem::path& path) { return path == "-"; }

[[noreturn]] void refuse(const std::string& name, const std::string& cause) {
  throw Error(formatted("{}: cannot be read: {}", name, cause));
}

}  // namespace

struct Collection::OpenFile {
  OpenFile(const std::filesystem::path& path, std::streambuf& standard_input, bool is_dialogue)
      : bytes(is_standard_input(path) ? standard_input : file), records(bytes, is_dialogue && is_standard_input(path)) {
    if (!is_standard_input(path) && file.open(path, std::ios::in | std::ios::binary) == nullptr) {
      throw Error(std::generic_category().message(errno));
    }
  }

  std::filebuf file;
  ByteSource bytes;
  RecordReader records;
};

Collection::Collection(std::vector<std::filesystem::path> files, std::streambuf& standard_input, Shard shard,
                       bool is_dialogue)
    : files_(std::move(files)), standard_input_(standard_input), shard_(shard), is_dialogue_(is_dialogue) {
  // Nothing is opened yet: that would use up a named pipe.
  for (const std::filesystem::path& path : files_) {
    std::error_code error;
    if (!is_standard_input(path) && std::filesystem::is_directory(path, error)) {
      error = std::make_error_code(std::errc::is_a_directory);
    }
    if (error) refuse(path.string(), error.message());
    const uintmax_t size = std::filesystem::file_size(path, error);
    if (error || is_standard_input(path)) total_bytes_.reset();
    if (total_bytes_) *total_bytes_ += size;
  }
}

Collection::~Collection() = default;

void Collection::read(size_t positions, Excerpt& excerpt) {
  RecordReader& records = file_->records;
  std::optional<RawRecord> record;
  for (size_t expected = 0; expected < positions && excerpt.text.size() < kExcerptBytes && (record = records.next());) {
    const bool is_fault = record->kind == RawRecord::Kind::file_fault;
    if (!is_fault && ++records_ % shard_.count != shard_.index % shard_.count) continue;
    excerpt.text += record->text;
    excerpt.items.push_back({record->kind, record->line, records_, record->text.size()});
    expected += records.notation() == Notation::pgn ? kTypicalPlies : 1;
  }
  excerpt.notation = records.notation();
  excerpt.csv_header = records.csv_header();
  const uint64_t bytes_read = bytes_of_closed_files_ + file_->bytes.file_bytes_used();
  if (total_bytes_ > 0U) excerpt.share_read = static_cast<double>(bytes_read) / static_cast<double>(*total_bytes_);
  if (!record) {
    bytes_of_closed_files_ = bytes_read;
    file_.reset();
  }
}

bool Collection::next(size_t positions, Excerpt& excerpt) {
  excerpt.text.clear();
  excerpt.items.clear();
  while (excerpt.items.empty() && (file_ || opened_ < files_.size())) {
    const std::filesystem::path& path = files_[file_ ? opened_ - 1 : opened_++];
    excerpt.source = is_standard_input(path) ? "standard input" : path.string();
    try {
      if (!file_) file_ = std::make_unique<OpenFile>(path, standard_input_, is_dialogue_);
      read(positions, excerpt);
    } catch (const Error& error) {
      refuse(excerpt.source, error.what());
    }
  }
  return !excerpt.items.empty();
}

}  // namespace torre

#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <memory>
#include <optional>
#include <streambuf>
#include <string>
#include <vector>

#include "scoring/record_reader.h"

namespace torre {

/// One of `count` parts of a collection: the records whose number leaves the same remainder as `index`.
struct Shard {
  uint64_t index = 0;
  uint64_t count = 1;
};

/// A run of whole records of one file, not yet parsed. Cutting one is cheap and happens in input order; parsing is the
/// costly part, and any thread may do it.
struct Excerpt {
  struct Item {
    RawRecord::Kind kind;
    uint64_t line;
    uint64_t number;  // from 1, through all files and all shards
    size_t length;
  };

  std::string source;
  Notation notation = Notation::unknown;
  CsvHeader csv_header;
  std::string text;  // the items, one after another
  std::vector<Item> items;
  std::optional<double> share_read;  // of the whole collection, if its size is known
};

/// Files of games or positions, read one after another.
class Collection {
 public:
  /// "-" stands for `standard_input`. Throws Error at once if a file is missing, not hours into the work. In a
  /// dialogue, whoever writes to `standard_input` waits for the answer to each line.
  Collection(std::vector<std::filesystem::path> files, std::streambuf& standard_input, Shard shard = {},
             bool is_dialogue = false);
  ~Collection();

  /// Cuts records with about this many positions, or fewer at the end of a file or if they are very long. Where the
  /// cuts fall depends on the input alone. Returns false when nothing is left; throws Error if a file cannot be read.
  bool next(size_t positions, Excerpt& excerpt);

 private:
  struct OpenFile;

  void read(size_t positions, Excerpt& excerpt);

  std::vector<std::filesystem::path> files_;
  std::streambuf& standard_input_;
  Shard shard_;
  bool is_dialogue_;
  size_t opened_ = 0;
  std::unique_ptr<OpenFile> file_;  // none between files
  uint64_t records_ = 0;
  std::optional<uint64_t> total_bytes_ = 0;
  uint64_t bytes_of_closed_files_ = 0;
};

}  // namespace torre

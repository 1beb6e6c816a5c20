#pragma once

#include <cstddef>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "network/network.h"
#include "scoring/batch.h"
#include "scoring/samples.h"

namespace torre {

inline constexpr size_t kDefaultListedMoves = 3;

struct Listing {
  std::optional<size_t> top;  // how many of the likeliest moves; each format has its default
  bool chess960 = false;      // castling as the king taking its rook
  std::vector<std::string> kept_names;
};

/// All that a format is told about one position.
struct Row {
  const Sample& sample;
  const Record& record;
  std::string_view kept_text;  // written once and as it is; see RecordFormat::kept_text()
  std::optional<Task> task_before;
  bool is_whole_input = false;
};

/// Turns records into lines of text. Any number of threads may share one.
class RecordFormat {
 public:
  virtual ~RecordFormat() = default;

  /// What comes first, even if there are no records.
  virtual std::string header() const { return {}; }

  /// The kept values as they will be written, so that they are escaped once for a whole game.
  virtual std::string kept_text(const Origin& origin) const = 0;

  virtual void append(std::string& text, const Row& row) const = 0;
};

/// For people. It has columns only for the heads that the network has, and draws the board for a lone position, or for
/// every position under `always_boards`.
std::unique_ptr<RecordFormat> table_format(const Network& network, Listing listing, bool always_boards = false);

/// These two give numbers with enough digits to restore the float.
std::unique_ptr<RecordFormat> csv_format(Listing listing);
std::unique_ptr<RecordFormat> jsonl_format(Listing listing);

}  // namespace torre

#pragma once

// Results as arrays, for callers that compute with them instead of printing them.

#include <cstddef>
#include <cstdint>
#include <exception>
#include <filesystem>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "evaluator/evaluator.h"
#include "scoring/collection.h"
#include "scoring/samples.h"

namespace torre {

/// The results of one batch, with an entry for each position. kNullMove stands for no move. Where Chess960's notation
/// is asked for, castling is a plain move of the king onto its rook.
struct Columns {
  std::vector<float> q;
  std::vector<float> wdl;         // three for each position, if the network has them
  std::vector<float> moves_left;  // if the network has them
  std::vector<chess::Move> best_moves;
  std::vector<uint16_t> move_counts;
  std::vector<chess::Move> moves;    // the legal moves of one position after another
  std::vector<float> probabilities;  // for each of `moves`

  // Only from a file.
  std::vector<uint64_t> records;
  std::vector<int32_t> plies;
  std::vector<chess::Move> played;
  std::vector<float> played_probabilities;       // NaN for no move
  std::string fens;                              // a line each
  std::vector<std::optional<std::string>> kept;  // Origin::kept of one record with positions after another
  std::vector<std::string> skipped;              // the reason for each bad record
};

struct Workers {
  Evaluator& evaluator;
  int threads = 1;
  std::function<void()> between_batches;  // runs on the calling thread, and may throw to end the work
};

/// Evaluates lines that parse_position_line() reads, each with a flag for Chess960's notation. Batches are cut by input
/// order alone. Throws an Error that names the first bad line.
std::vector<Columns> evaluate_lines(const Workers& workers, std::span<const std::string_view> lines,
                                    std::span<const char> chess960);

/// Evaluates a file piece by piece.
class ColumnReader {
 public:
  /// The arguments are those of Collection and SampleOptions.
  ColumnReader(const std::filesystem::path& file, std::streambuf& standard_input, Shard shard,
               std::vector<std::string> kept_names, bool chess960);

  /// Whole records with about this many positions; nothing at the end. If the file fails, all that came before is
  /// returned first, and the next call throws.
  std::vector<Columns> next(const Workers& workers, size_t positions);

 private:
  Collection collection_;
  SampleOptions options_;
  bool chess960_;
  std::exception_ptr failure_;
};

}  // namespace torre

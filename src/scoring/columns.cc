#include "scoring/columns.h"

#include <algorithm>
#include <atomic>
#include <limits>
#include <utility>

#include "chess/fen.h"
#include "chess/text.h"
#include "platform/error.h"
#include "platform/formatted.h"
#include "platform/rounding.h"
#include "scoring/batch.h"
#include "scoring/parallel.h"
#include "scoring/position_line.h"
#include "scoring/ranking.h"
#include "scoring/score.h"

namespace torre {
namespace {

chess::Move spelt(chess::Move move, bool chess960) {
  return chess960 && move.is_castling() ? chess::Move(move.from(), move.to()) : move;
}

template <typename Predicate>
Columns columns_of(const Batch& batch, Predicate is_chess960) {
  Columns columns;
  size_t moves = 0;
  for (size_t i = 0; i < batch.size(); ++i) moves += batch[i].moves.size();
  columns.moves.reserve(moves);
  columns.probabilities.reserve(moves);
  for (size_t i = 0; i < batch.size(); ++i) {
    const Record record = batch[i];
    const auto& [q, wdl, moves_left] = record.evaluation;
    const bool chess960 = is_chess960(i);
    columns.q.push_back(q);
    if (wdl) columns.wdl.append_range(*wdl);
    if (moves_left) columns.moves_left.push_back(*moves_left);
    const auto best = std::ranges::max_element(record.policy) - record.policy.begin();
    columns.best_moves.push_back(record.moves.empty() ? chess::kNullMove : spelt(record.moves[best], chess960));
    columns.move_counts.push_back(static_cast<uint16_t>(record.moves.size()));
    for (const chess::Move move : record.moves) columns.moves.push_back(spelt(move, chess960));
    columns.probabilities.append_range(record.policy);
  }
  return columns;
}

/// A worker's memory, used again for each of its batches.
struct Scratch {
  Batch batch;
  Samples samples = {};
  std::vector<chess::Position> positions = {};
};

/// Some workers parse while others wait for the backend, which so always has work. Throws the first failure in input
/// order.
std::vector<Columns> make_parts(const Workers& workers, size_t count,
                                const std::function<Columns(size_t, Scratch&)>& make_part) {
  std::vector<Columns> parts(count);
  std::vector<std::exception_ptr> failures(count);
  std::atomic<size_t> next = 0;
  run_in_parallel(static_cast<int>(std::clamp<size_t>(count, 1, workers.threads)), [&](int worker) {
    Scratch scratch{Batch(workers.evaluator.network())};
    for (size_t part = next++; part < count; part = next++) {
      try {
        parts[part] = make_part(part, scratch);
        if (worker == 0 && next < count) workers.between_batches();
      } catch (const Error&) {
        failures[part] = std::current_exception();
        next = count;
      } catch (...) {
        next = count;
        throw;
      }
    }
  });
  for (const std::exception_ptr& failure : failures) {
    if (failure) std::rethrow_exception(failure);
  }
  return parts;
}

/// `first` is the place of the first line among all.
void fill_batch(std::span<const std::string_view> lines, size_t first, Scratch& scratch) {
  chess::Game game;
  std::vector<EpdOperation> operations;
  std::vector<size_t> ends;
  scratch.positions.clear();
  for (std::string line; const std::string_view given : lines) {
    chess::make_spaces_plain(line = given);
    try {
      parse_position_line(line, game, operations);
    } catch (const Error& error) {
      throw Error(formatted("position {}: {}", first + ends.size(), error.what()));
    }
    const std::span<const chess::Position> history = relevant_history(game.positions());
    scratch.positions.append_range(history);
    ends.push_back(scratch.positions.size());
  }
  scratch.batch.clear();
  for (size_t begin = 0; const size_t end : ends) {
    scratch.batch.borrow(std::span(scratch.positions).subspan(begin, end - begin));
    begin = end;
  }
}

Columns evaluate_samples(const Samples& samples, Evaluator& evaluator, Batch& batch, bool chess960) {
  batch.clear();
  for (size_t i = 0; i < samples.size(); ++i) {
    if (!samples[i].is_skipped()) batch.borrow(samples[i].history);
  }
  batch.evaluate(evaluator);

  Columns columns = columns_of(batch, [&](size_t) { return chess960; });
  const Origin* origin = nullptr;
  for (size_t i = 0; i < samples.size(); ++i) {
    const Sample sample = samples[i];
    if (sample.is_skipped()) {
      columns.skipped.push_back(sample.origin.problem);
      continue;
    }
    if (std::exchange(origin, &sample.origin) != &sample.origin) {
      columns.kept.append_range(origin->kept);
    }
    const Record record = batch[columns.records.size()];
    const std::optional<RankedMove> played = likeliest_of(record, sample.answers);
    columns.records.push_back(sample.origin.number);
    columns.plies.push_back(sample.ply);
    columns.played.push_back(played ? spelt(played->move, chess960) : chess::kNullMove);
    columns.played_probabilities.push_back(played ? played->probability : std::numeric_limits<float>::quiet_NaN());
    chess::append_fen(columns.fens, record.position);
    columns.fens += '\n';
  }
  return columns;
}

}  // namespace

std::vector<Columns> evaluate_lines(const Workers& workers, std::span<const std::string_view> lines,
                                    std::span<const char> chess960) {
  if (chess960.size() != lines.size()) throw UsageError("each line needs its flag for Chess960");
  const size_t size = default_batch_size(workers.evaluator);
  return make_parts(workers, divide_up(lines.size(), size), [&](size_t part, Scratch& scratch) {
    const size_t first = part * size;
    fill_batch(lines.subspan(first, std::min(size, lines.size() - first)), first, scratch);
    scratch.batch.evaluate(workers.evaluator);
    return columns_of(scratch.batch, [&](size_t i) { return chess960[first + i] != 0; });
  });
}

ColumnReader::ColumnReader(const std::filesystem::path& file, std::streambuf& standard_input, Shard shard,
                           std::vector<std::string> kept_names, bool chess960)
    : collection_({file}, standard_input, shard), options_{std::move(kept_names)}, chess960_(chess960) {}

std::vector<Columns> ColumnReader::next(const Workers& workers, size_t positions) {
  const size_t count = divide_up(positions, default_batch_size(workers.evaluator));
  std::vector<Excerpt> excerpts;
  try {
    for (Excerpt excerpt; !failure_ && excerpts.size() < count && collection_.next(positions / count, excerpt);) {
      excerpts.push_back(std::exchange(excerpt, {}));
    }
  } catch (const Error&) {
    failure_ = std::current_exception();
  }
  if (failure_ && excerpts.empty()) std::rethrow_exception(failure_);
  return make_parts(workers, excerpts.size(), [&](size_t part, Scratch& scratch) {
    scratch.samples.parse(excerpts[part], options_);
    return evaluate_samples(scratch.samples, workers.evaluator, scratch.batch, chess960_);
  });
}

}  // namespace torre

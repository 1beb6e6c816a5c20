#include "scoring/batch.h"

#include "chess/attacks.h"
#include "chess/legal_moves.h"
#include "network/encode.h"

namespace torre {
namespace {

Evaluation finished_game(const Network& network, const std::array<float, 3>& wdl) {
  Evaluation evaluation;
  evaluation.q = wdl[0] - wdl[2];
  if (network.has_wdl()) evaluation.wdl = wdl;
  if (network.moves_left) evaluation.moves_left = 0;
  return evaluation;
}

}  // namespace

Batch::Batch(const Network& network)
    : mated_(finished_game(network, {0, 0, 1})), stalemated_(finished_game(network, {0, 1, 0})) {}

void Batch::clear() {
  entries_.clear();
  copied_histories_.clear();
  moves_.clear();
  queries_.clear();
  query_count_ = 0;
}

void Batch::add(std::span<const chess::Position> history) {
  history = relevant_history(history);
  borrow(copied_histories_.emplace_back(history.begin(), history.end()));
}

void Batch::borrow(std::span<const chess::Position> history) {
  const chess::LegalMoves moves(history.back());
  entries_.push_back({history, moves_.size(), moves.size(), query_count_});
  moves_.append_range(moves);
  if (!moves.empty()) ++query_count_;
  queries_.clear();
}

void Batch::make_queries() {
  policy_.resize(moves_.size());
  evaluations_.resize(query_count_);
  for (const Entry& entry : entries_) {
    if (entry.move_count == 0) continue;
    queries_.push_back({entry.history, std::span(moves_).subspan(entry.first_move, entry.move_count),
                        std::span(policy_).subspan(entry.first_move, entry.move_count)});
  }
}

void Batch::evaluate(Evaluator& evaluator, size_t first, size_t count) {
  if (queries_.empty()) make_queries();
  const size_t begin = queries_before(first);
  const size_t queries = queries_before(first + count) - begin;
  evaluator.evaluate(std::span(queries_).subspan(begin, queries), std::span(evaluations_).subspan(begin, queries));
}

Record Batch::operator[](size_t index) const {
  const Entry& entry = entries_[index];
  const chess::Position& position = entry.history.back();
  if (entry.move_count == 0) return {position, {}, {}, chess::in_check(position) ? mated_ : stalemated_};
  const Query& query = queries_[entry.query];
  return {position, query.moves, query.policy, evaluations_[entry.query]};
}

}  // namespace torre

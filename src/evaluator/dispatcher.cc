#include "evaluator/dispatcher.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>

#include "platform/error.h"
#include "platform/formatted.h"
#include "platform/prefetch.h"
#include "platform/rounding.h"

namespace torre {
namespace {

constexpr size_t kSmallestShare = 16;  // a second GPU is not worth waking for less
constexpr size_t kLargestShare = size_t{1} << 20;
// Overflowed positions run in chunks of one size, so that an answer does not depend on how many others overflowed.
constexpr int kRedoChunk = 64;

// Pinned records and callers' positions miss the cache, so they are asked for a few places ahead.
constexpr ptrdiff_t kAhead = 3;
constexpr size_t kUsualRequestBytes = 1024;
constexpr size_t kUsualAnswerBytes = 192;
constexpr size_t kUsualHistory = 8;

void prepare_to_encode(const Query& query, Request& request) {
  const auto history = query.history.last(std::min(query.history.size(), kUsualHistory));
  prefetch(history.data(), history.size_bytes());
  prefetch(query.moves.data(), query.moves.size_bytes());
  prefetch_for_writing(&request, kUsualRequestBytes);
}

void prepare_to_encode(const PlaneQuery& query, Request& request) {
  prefetch(query.planes.data(), query.planes.size_bytes());
  prefetch_for_writing(&request, kUsualRequestBytes);
}

template <typename AnyQuery>
void require_room(const AnyQuery& query) {
  if (query.policy.size() < query.moves.size()) {
    throw UsageError(
        formatted("a query has {} moves but room for {} probabilities", query.moves.size(), query.policy.size()));
  }
}

/// Backends trust a request, and would read outside their tables for a bad one.
void require_valid(const PlaneQuery& query, size_t place) {
  constexpr float kHighestCounter = std::numeric_limits<uint16_t>::max();
  const auto refuse = [&](const std::string& cause) { throw UsageError(formatted("query {}: {}", place, cause)); };
  if (query.planes.size() != kInputPlanes) {
    refuse(formatted("expected {} planes, found {}", kInputPlanes, query.planes.size()));
  }
  if (query.planes[kFiftyMovePlane] != ~uint64_t{0}) {
    refuse(formatted("plane {} must be all ones; give its value as fifty_move_value", kFiftyMovePlane));
  }
  if (!(query.fifty_move_value >= 0 && query.fifty_move_value <= kHighestCounter)) {
    refuse(formatted("fifty_move_value must be from 0 to {}, not {}", kHighestCounter, query.fifty_move_value));
  }
  if (query.moves.size() > kMaxMoves) {
    refuse(formatted("it has {} moves, but at most {} are possible", query.moves.size(), kMaxMoves));
  }
  for (const uint16_t index : query.moves) {
    if (index >= kPolicyMoves) refuse(formatted("policy index {} is not below {}", index, kPolicyMoves));
  }
  require_room(query);
}

int chunk_for(const Backend& backend, size_t share) {
  return backend.chunk_for(static_cast<int>(std::min(share, kLargestShare)));
}

}  // namespace

/// The chunks of one call that are running, oldest first.
template <typename AnyQuery>
class Dispatcher::Flights {
 public:
  Flights(const Dispatcher& dispatcher, std::span<const AnyQuery> queries, std::span<Evaluation> evaluations,
          int devices)
      : dispatcher_(dispatcher),
        queries_(queries),
        evaluations_(evaluations),
        limit_(std::min(kPerDevice * devices, kMost)) {}

  void start(LanePool& pool, size_t first, int count, int chunk) {
    if (running_ == limit_) finish_oldest();
    LanePool::Lease lane = pool.try_take();
    while (!lane && running_ > 0) {
      finish_oldest();
      lane = pool.try_take();
    }
    if (!lane) lane = pool.take();

    const std::span<Request> requests = lane->requests();
    for (int i = 0; i < count; ++i) {
      if (i + kAhead < count) prepare_to_encode(queries_[first + i + kAhead], requests[i + kAhead]);
      dispatcher_.write_request(queries_[first + i], requests[i]);
    }
    lane->submit(count, chunk);
    flights_[(oldest_ + running_++) % kMost] = {std::move(lane), first};
  }

  /// Returns the places in the batch whose answers overflowed.
  std::vector<size_t> finish() {
    while (running_ > 0) finish_oldest();
    return std::move(overflowed_);
  }

 private:
  static constexpr int kPerDevice = 4;
  static constexpr int kMost = 32;

  struct Flight {
    LanePool::Lease lane;
    size_t first = 0;
  };

  void finish_oldest() {
    const Flight flight = std::move(flights_[oldest_]);
    oldest_ = (oldest_ + 1) % kMost;
    --running_;
    size_t place = flight.first;
    const std::span<const Answer> answers = flight.lane->wait();
    for (const Answer& answer : answers) {
      if (&answers.back() - &answer >= 2 * kAhead) prefetch(&answer + 2 * kAhead, kUsualAnswerBytes);
      evaluations_[place] = dispatcher_.read_answer(answer, queries_[place]);
      if (std::isnan(answer.q)) overflowed_.push_back(place);
      ++place;
    }
  }

  const Dispatcher& dispatcher_;
  std::span<const AnyQuery> queries_;
  std::span<Evaluation> evaluations_;
  int limit_;
  std::array<Flight, kMost> flights_{};
  int oldest_ = 0;
  int running_ = 0;
  std::vector<size_t> overflowed_;
};

Dispatcher::Dispatcher(std::shared_ptr<const Network> network, const EvaluatorOptions& options,
                       std::vector<std::unique_ptr<Backend>> backends,
                       std::function<std::unique_ptr<Backend>()> open_fp32)
    : network_(std::move(network)),
      history_fill_(options.history_fill),
      inverse_temperature_(1 / options.temperature),
      open_fp32_(std::move(open_fp32)) {
  for (auto& backend : backends) pools_.push_back(std::make_unique<LanePool>(std::move(backend)));
}

void Dispatcher::evaluate(std::span<const Query> queries, std::span<Evaluation> evaluations) {
  run(queries, evaluations);
}

void Dispatcher::evaluate_planes(std::span<const PlaneQuery> queries, std::span<Evaluation> evaluations) {
  for (size_t place = 0; place < queries.size(); ++place) require_valid(queries[place], place);
  run(queries, evaluations);
}

template <typename AnyQuery>
void Dispatcher::run(std::span<const AnyQuery> queries, std::span<Evaluation> evaluations) {
  if (evaluations.size() != queries.size()) {
    throw UsageError(formatted("{} queries need as many evaluations, not {}", queries.size(), evaluations.size()));
  }
  if (queries.empty()) return;

  // Every device gets an equal share, and chunks are dealt in turn so that all start at once. Small batches rotate
  // among the devices.
  const int devices = devices_for(queries.size());
  const size_t share = divide_up(queries.size(), static_cast<size_t>(devices));
  const size_t first_pool = devices == std::ssize(pools_) ? 0 : next_pool_.fetch_add(devices);
  Flights<AnyQuery> flights(*this, queries, evaluations, devices);
  for (size_t round = 0, started = 0; started < queries.size(); ++round) {
    for (int device = 0; device < devices; ++device) {
      LanePool& pool = *pools_[(first_pool + device) % pools_.size()];
      const int chunk = chunk_for(pool.backend(), share);
      const size_t step = share <= static_cast<size_t>(chunk) ? pool.backend().piece_of(chunk) : chunk;
      const size_t first = device * share + round * step;
      const size_t end = std::min({first + step, (device + 1) * share, queries.size()});
      if (first >= end) continue;
      flights.start(pool, first, static_cast<int>(end - first), chunk);
      started += end - first;
    }
  }
  if (const std::vector<size_t> overflowed = flights.finish(); !overflowed.empty()) {
    redo(overflowed, queries, evaluations);
  }
}

std::string Dispatcher::plan(int batch) const {
  const int devices = devices_for(batch);
  const int share = divide_up(std::max(batch, 1), devices);
  const Backend& backend = pools_.front()->backend();
  const int chunk = chunk_for(backend, share);
  std::string text = backend.plan(chunk);
  if (chunk < share) text += formatted(", {} chunks of {}", divide_up(share, chunk), chunk);
  if (devices > 1) text += formatted(", on each of {} GPUs", devices);
  return text;
}

int Dispatcher::devices_for(size_t batch) const {
  return static_cast<int>(std::clamp(batch / kSmallestShare, size_t{1}, pools_.size()));
}

template <typename AnyQuery>
void Dispatcher::redo(std::span<const size_t> overflowed, std::span<const AnyQuery> queries,
                      std::span<Evaluation> evaluations) {
  const auto out_of_range = [&] {
    return Error(formatted("{}: the network's numbers leave the range of fp32, so it cannot be a trained one",
                           network_->provenance.source));
  };
  if (!open_fp32_) throw out_of_range();
  LanePool& pool = fp32_pool();
  const int chunk = std::min(kRedoChunk, pool.backend().capacity());
  const LanePool::Lease lane = pool.take();
  redone_ += overflowed.size();
  while (!overflowed.empty()) {
    const int count = static_cast<int>(std::min<size_t>(chunk, overflowed.size()));
    for (int i = 0; i < count; ++i) write_request(queries[overflowed[i]], lane->requests()[i]);
    lane->submit(count, chunk);
    const std::span<const Answer> answers = lane->wait();
    for (int i = 0; i < count; ++i) {
      if (std::isnan(answers[i].q)) throw out_of_range();
      evaluations[overflowed[i]] = read_answer(answers[i], queries[overflowed[i]]);
    }
    overflowed = overflowed.subspan(count);
  }
}

LanePool& Dispatcher::fp32_pool() {
  const std::lock_guard lock(fp32_mutex_);
  if (!fp32_pool_) fp32_pool_ = std::make_unique<LanePool>(open_fp32_());
  return *fp32_pool_;
}

void Dispatcher::write_request(const Query& query, Request& request) const {
  require_room(query);
  encode(query.history, query.moves, network_->input_format, history_fill_, request);
  request.inverse_temperature = inverse_temperature_;
}

void Dispatcher::write_request(const PlaneQuery& query, Request& request) const {
  std::ranges::copy(query.planes, request.planes);
  std::ranges::copy(query.moves, request.moves);
  request.move_count = static_cast<int32_t>(query.moves.size());
  request.fifty_move_value = query.fifty_move_value;
  request.inverse_temperature = inverse_temperature_;
}

template <typename AnyQuery>
Evaluation Dispatcher::read_answer(const Answer& answer, const AnyQuery& query) const {
  std::copy_n(answer.policy, query.moves.size(), query.policy.begin());
  Evaluation evaluation;
  evaluation.q = answer.q;
  if (network_->has_wdl()) evaluation.wdl = std::to_array(answer.wdl);
  if (network_->moves_left) evaluation.moves_left = answer.moves_left;
  return evaluation;
}

}  // namespace torre

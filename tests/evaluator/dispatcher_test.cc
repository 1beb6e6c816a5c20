#include "evaluator/dispatcher.h"

#include <gtest/gtest.h>

#include <future>
#include <random>

#include "evaluator/stand_in_backend.h"
#include "support/samples.h"

namespace torre::test {
namespace {

Dispatcher dispatcher_for(std::span<StandIn> states, std::function<std::unique_ptr<Backend>()> open_fp32 = {}) {
  std::vector<std::unique_ptr<Backend>> backends;
  for (StandIn& state : states) backends.push_back(std::make_unique<StandInBackend>(state));
  return {shared_network({.blocks = 1, .filters = 8, .se_channels = 0}), {}, std::move(backends), std::move(open_fp32)};
}

/// Query i has the fifty-move value `first` + i and one move of its own, so a misplaced answer shows.
struct Numbered {
  explicit Numbered(int size, int first = 1) : moves(size), policy(size, NAN), evaluations(size, {NAN, {}, {}}) {
    for (int i = 0; i < size; ++i) {
      moves[i] = static_cast<uint16_t>((first + i) % kPolicyMoves);
      queries.push_back({planes, static_cast<float>(first + i), {&moves[i], 1}, {&policy[i], 1}});
    }
  }

  bool is_answered_by(Dispatcher& dispatcher) {
    dispatcher.evaluate_planes(queries, evaluations);
    for (size_t i = 0; i < queries.size(); ++i) {
      if (evaluations[i].q != queries[i].fifty_move_value || policy[i] != static_cast<float>(moves[i])) return false;
    }
    return true;
  }

  std::vector<uint64_t> planes = std::vector<uint64_t>(kInputPlanes, ~uint64_t{0});
  std::vector<uint16_t> moves;
  std::vector<float> policy;
  std::vector<Evaluation> evaluations;
  std::vector<PlaneQuery> queries;
};

TEST(Dispatcher, AnswersEachQueryOnceWhateverTheBackends) {
  std::mt19937 random(1);
  for (int trial = 0; trial < 100; ++trial) {
    std::vector<StandIn> states(1 + random() % 10);
    for (StandIn& state : states) {
      state.chunk = static_cast<int>(1 + random() % 40);
      state.max_lanes = static_cast<int>(1 + random() % 6);
    }
    Dispatcher dispatcher = dispatcher_for(states);
    int unanswered = 0;
    for (int call = 0; call < 4; ++call) {
      const int size = static_cast<int>(random() % 400);
      ASSERT_TRUE(Numbered(size).is_answered_by(dispatcher)) << "trial " << trial;
      unanswered += size;
    }
    for (const StandIn& state : states) unanswered -= state.positions;
    ASSERT_EQ(unanswered, 0) << "trial " << trial;
  }
}

TEST(Dispatcher, SharesLargeBatchesAndRotatesSmallOnes) {
  StandIn states[] = {{.chunk = 7}, {.chunk = 64}};
  Dispatcher dispatcher = dispatcher_for(states);
  for (const int size : {200, 1, 1}) EXPECT_TRUE(Numbered(size).is_answered_by(dispatcher));
  for (const StandIn& state : states) EXPECT_EQ(state.positions, 101);
}

TEST(Dispatcher, ServesManyCallersWithFewLanes) {
  StandIn states[] = {{.chunk = 3, .max_lanes = 1}, {.chunk = 5, .max_lanes = 2}};
  Dispatcher dispatcher = dispatcher_for(states);
  std::vector<std::future<bool>> callers(12);
  for (int caller = 0; caller < std::ssize(callers); ++caller) {
    callers[caller] = std::async(std::launch::async, [&dispatcher, caller] {
      bool right = true;
      for (int size = 1; size < 80; size += 13) right &= Numbered(size, 100 * caller).is_answered_by(dispatcher);
      return right;
    });
  }
  for (std::future<bool>& caller : callers) EXPECT_TRUE(caller.get());
}

TEST(Dispatcher, GoesOnAfterALaneThrows) {
  StandIn states[] = {{.max_lanes = 3}};
  {
    Dispatcher dispatcher = dispatcher_for(states);
    for (std::atomic<int>* countdown : {&states[0].submits_until_failure, &states[0].waits_until_failure}) {
      for (int chunk = 0; chunk < 8; ++chunk) {
        *countdown = chunk;
        EXPECT_THROW(Numbered(64).is_answered_by(dispatcher), Error);
        EXPECT_TRUE(Numbered(64).is_answered_by(dispatcher));
        EXPECT_EQ(states[0].lanes, 3);
      }
    }
  }
  EXPECT_EQ(states[0].lanes, 0);
}

TEST(Dispatcher, MakesDoWithTheLanesThatItCanGet) {
  StandIn states[] = {{.lanes_to_grant = 0}};
  EXPECT_THROW(dispatcher_for(states), Error);

  states[0].lanes_to_grant = 2;
  Dispatcher dispatcher = dispatcher_for(states);
  EXPECT_TRUE(Numbered(100).is_answered_by(dispatcher));
  EXPECT_EQ(states[0].lanes, 2);

  states[0].waits_until_failure = 0;
  EXPECT_THROW(Numbered(100).is_answered_by(dispatcher), Error);
  EXPECT_EQ(states[0].lanes, 0);
  EXPECT_THROW(Numbered(1).is_answered_by(dispatcher), Error);
  states[0].lanes_to_grant = 1;
  EXPECT_TRUE(Numbered(100).is_answered_by(dispatcher));
}

TEST(Dispatcher, RedoesOnlyTheOverflowedAndOpensFp32Once) {
  StandIn states[] = {{.overflows_every = 3}};
  StandIn fp32{.chunk = 10};
  int opened = 0;
  Dispatcher dispatcher = dispatcher_for(states, [&] {
    ++opened;
    return std::make_unique<StandInBackend>(fp32);
  });
  EXPECT_TRUE(Numbered(2).is_answered_by(dispatcher));
  EXPECT_EQ(opened, 0);
  for (const int size : {99, 3}) EXPECT_TRUE(Numbered(size).is_answered_by(dispatcher));
  EXPECT_EQ(opened, 1);  // the evaluator's notice comes with it
  EXPECT_EQ(fp32.positions, 34);
  EXPECT_EQ(dispatcher.redone_in_fp32(), 34U);

  fp32.overflows_every = 6;
  EXPECT_THROW(Numbered(6).is_answered_by(dispatcher), Error);
}

TEST(Dispatcher, RefusesAnOverflowOfFp32) {
  StandIn states[] = {{.overflows_every = 3}};
  Dispatcher dispatcher = dispatcher_for(states);
  EXPECT_THROW(Numbered(3).is_answered_by(dispatcher), Error);
}

TEST(Dispatcher, GivesBackendsNeitherEmptyBatchesNorBadPlanes) {
  StandIn states[] = {{.submits_until_failure = 0}};
  Dispatcher dispatcher = dispatcher_for(states);
  dispatcher.evaluate({}, {});
  dispatcher.evaluate_planes({}, {});

  const std::vector<uint64_t> zeros(kInputPlanes);
  std::vector<uint16_t> many_moves(kMaxMoves + 1);
  std::vector<float> much_room(kMaxMoves + 1);
  const std::function<void(Numbered&)> faults[] = {
      [](Numbered& batch) { batch.evaluations.pop_back(); },
      [](Numbered& batch) { batch.moves.back() = kPolicyMoves; },
      [](Numbered& batch) { batch.queries.back().policy = {}; },
      [](Numbered& batch) { batch.queries.back().fifty_move_value = NAN; },
      [](Numbered& batch) { batch.queries.back().fifty_move_value = -1; },
      [](Numbered& batch) { batch.queries.back().planes = std::span(batch.planes).subspan(1); },
      [&](Numbered& batch) { batch.queries.back().planes = zeros; },
      [&](Numbered& batch) { batch.queries.back() = {batch.planes, 0, many_moves, much_room}; },
  };
  for (const auto& spoil : faults) {
    Numbered batch(50);
    spoil(batch);
    EXPECT_THROW(batch.is_answered_by(dispatcher), UsageError) << "fault " << &spoil - faults;
  }
  EXPECT_EQ(states[0].submits_until_failure, 0);
}

}  // namespace
}  // namespace torre::test

#include "backend/cpu/cpu_backend.h"

#include <algorithm>
#include <mutex>
#include <new>
#include <utility>
#include <vector>

#include "backend/cpu/heads.h"
#include "backend/cpu/plan.h"
#include "backend/cpu/seats.h"
#include "backend/cpu/thread_pool.h"
#include "backend/cpu/tower.h"
#include "platform/cores.h"
#include "platform/error.h"
#include "platform/formatted.h"

namespace torre {
namespace cpu {
namespace {

constexpr int kMaxLanes = 1024;  // lanes cost nothing until they are made

class CpuBackend final : public Backend {
 public:
  CpuBackend(std::shared_ptr<const Network> network, int max_batch, int threads)
      : network_(std::move(network)),
        capacity_(max_batch),
        pool_(threads),
        seats_(threads),
        tower_(kernels_, *network_, pool_),
        heads_(kernels_, *network_),
        facts_{threads, kernels_.vectors_per_line, network_->filters()},
        seat_workspaces_(threads) {
    const int slice = std::min(capacity_, slice_positions(facts_.filters));
    for (int helper = 1; helper < threads && slice > 0; ++helper) helper_workspaces_.push_back(make_workspace(slice));
  }

  int capacity() const override { return capacity_; }
  int max_lanes() const override { return kMaxLanes; }
  int chunk_for(int batch) const override { return std::min(batch, capacity_); }

  std::string plan(int chunk) const override {
    const Plan plan = choose_plan(facts_, chunk);
    const int threads = plan == Plan::by_position ? std::min(chunk, pool_.threads()) : pool_.threads();
    const char* unit = plan == Plan::by_position ? "position" : plan == Plan::by_layer ? "layer" : "strip";
    return formatted("Winograd by {}, {}, {} thread{}", unit, kernels_.instruction_set, threads,
                     threads == 1 ? "" : "s");
  }

  std::unique_ptr<Lane> make_lane() override;

  void evaluate(std::span<const Request> requests, std::span<Answer> answers) {
    const ThreadPool::Caller caller(pool_);
    const Seats::Seat seat(seats_);
    const Workspace& workspace = seat_workspaces_[seat.number()];
    const int count = static_cast<int>(requests.size());
    const Plan plan = choose_plan(facts_, count);
    if (plan != Plan::by_strip) tower_.prepare_components(pool_);
    if (plan == Plan::by_position) {
      const int parts = divide_up(count, slice_positions(facts_.filters) * pool_.threads()) * pool_.threads();
      pool_.for_each(std::min(parts, count), [&](int part, int worker) {
        evaluate_together(plan, part_of(requests, part, parts), part_of(answers, part, parts),
                          worker == 0 ? workspace : helper_workspaces_[worker - 1], no_helpers_);
      });
    } else {
      const int parts = divide_up(count, round_positions(pool_.threads()));
      for (int part = 0; part < parts; ++part) {
        evaluate_together(plan, part_of(requests, part, parts), part_of(answers, part, parts), workspace, pool_);
      }
    }
  }

 private:
  /// Parts differ in size by at most one, the larger coming first.
  template <typename Item>
  static std::span<Item> part_of(std::span<Item> items, size_t part, size_t parts) {
    const size_t size = items.size() / parts;
    const size_t larger = items.size() % parts;
    return items.subspan(part * size + std::min(part, larger), size + (part < larger ? 1 : 0));
  }

  Workspace make_workspace(int positions) const {
    return {positions, std::max({kInputPlanes, tower_.widest(), heads_.widest()})};
  }

  void evaluate_together(Plan plan, std::span<const Request> requests, std::span<Answer> answers,
                         const Workspace& workspace, ThreadPool& pool) const {
    if (plan == Plan::by_strip) {
      tower_.run_by_strips(requests, workspace, pool);
    } else {
      tower_.run_by_components(requests, workspace, pool);
    }
    const int parts = std::min(static_cast<int>(requests.size()), pool.threads());
    pool.for_each(parts, [&](int part, int /*worker*/) {
      const std::span<const Request> own = part_of(requests, part, parts);
      const Boards boards = workspace.boards().from_position(static_cast<int>(own.data() - requests.data()));
      heads_.run(own, boards, part_of(answers, part, parts));
    });
  }

  std::shared_ptr<const Network> network_;
  int capacity_;
  const Kernels& kernels_ = best_kernels();
  ThreadPool pool_;
  ThreadPool no_helpers_{1};
  Seats seats_;
  Tower tower_;
  Heads heads_;
  PlanFacts facts_;
  std::vector<Workspace> helper_workspaces_;
  // One more seat gets its workspace with each new lane, since no more seats than lanes can be in use.
  std::vector<Workspace> seat_workspaces_;
  size_t furnished_seats_ = 0;
  std::mutex furnishing_;
};

class CpuLane final : public Lane {
 public:
  explicit CpuLane(CpuBackend& backend)
      : backend_(backend), requests_(backend.capacity()), answers_(backend.capacity()) {}

  std::span<Request> requests() override { return requests_; }

  void submit(int count, int /*chunk*/) override {
    submitted_ = std::span(answers_).first(count);
    backend_.evaluate(requests().first(count), submitted_);
  }

  std::span<const Answer> wait() override { return submitted_; }

 private:
  CpuBackend& backend_;
  std::vector<Request> requests_;
  std::vector<Answer> answers_;
  std::span<Answer> submitted_;
};

std::unique_ptr<Lane> CpuBackend::make_lane() {
  const std::lock_guard lock(furnishing_);
  if (furnished_seats_ < seat_workspaces_.size()) {
    seat_workspaces_[furnished_seats_] = make_workspace(std::min(capacity_, round_positions(pool_.threads())));
    ++furnished_seats_;
  }
  return std::make_unique<CpuLane>(*this);
}

}  // namespace
}  // namespace cpu

std::unique_ptr<Backend> make_cpu_backend(std::shared_ptr<const Network> network, int max_batch,
                                          std::optional<int> threads) {
  try {
    return std::make_unique<cpu::CpuBackend>(std::move(network), max_batch, threads ? *threads : usable_cores());
  } catch (const std::bad_alloc&) {
    throw Error("not enough memory for the cpu backend, which needs up to 20 bytes for each weight of the network");
  }
}

}  // namespace torre

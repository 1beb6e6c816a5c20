#include "backend/gpu/gpu_backend.h"

#include <algorithm>
#include <array>
#include <limits>
#include <map>
#include <mutex>

#include "backend/batching.h"

namespace torre::gpu {
namespace {

constexpr int kMostLanes = 16;

using Graph = Owned<cudaGraph_t, cudaGraphDestroy>;
using ReadyGraph = Owned<cudaGraphExec_t, cudaGraphExecDestroy>;

ReadyGraph record(cudaStream_t stream, const std::function<void()>& enqueue) {
  // Other threads go on allocating and launching meanwhile.
  check(cudaStreamBeginCapture(stream, cudaStreamCaptureModeRelaxed), "starting a graph");
  cudaGraph_t recorded = nullptr;
  try {
    enqueue();
  } catch (...) {
    cudaStreamEndCapture(stream, &recorded);
    const Graph abandoned(recorded);
    throw;
  }
  check(cudaStreamEndCapture(stream, &recorded), "recording a graph");
  const Graph graph(recorded);
  cudaGraphExec_t ready = nullptr;
  check(cudaGraphInstantiate(&ready, graph.get(), 0), "preparing a graph");
  return ReadyGraph(ready);
}

/// Lets one or two launches run at once. Another waits its turn on the GPU, not on the host.
class Turnstile {
 public:
  template <class Launch>
  void pass(cudaStream_t stream, int most_at_once, const Launch& launch) {
    if (most_at_once == 0) return launch();
    const std::lock_guard lock(mutex_);
    cudaEvent_t older = ended_[passed_++ % ended_.size()].get();
    cudaEvent_t newer = ended_[passed_ % ended_.size()].get();
    check(cudaStreamWaitEvent(stream, older), "ordering chunks");
    if (most_at_once == 1) check(cudaStreamWaitEvent(stream, newer), "ordering chunks");
    launch();
    check(cudaEventRecord(older, stream), "ordering chunks");
  }

 private:
  std::mutex mutex_;
  std::array<Event, 2> ended_ = {make_event(), make_event()};
  size_t passed_ = 0;
};

class GpuLane final : public Lane {
 public:
  GpuLane(int gpu, const Program& program, Turnstile& turnstile, int capacity, bool weights_overflowed)
      : gpu_(gpu),
        program_(program),
        turnstile_(turnstile),
        weights_overflowed_(weights_overflowed),
        records_{arena_.pinned<Request>(capacity), arena_.pinned<Answer>(capacity)},
        pipeline_(program.make_pipeline(capacity, records_, arena_)) {}

  ~GpuLane() override { cudaStreamSynchronize(stream_.get()); }

  std::span<Request> requests() override { return records_.requests; }

  void submit(int count, int chunk) override {
    select_gpu(gpu_);
    work_ = {count, program_.boards_for(count, chunk), chunk};
    pipeline_->enqueue_first(work_);
    // The first chunk of a size is launched plainly: libraries then load what they need, which they may not do during
    // a recording, and the GPU works while the graph is made.
    ReadyGraph& graph = graphs_[{work_.boards, chunk}];
    const auto launch = [&] {
      graph ? check(cudaGraphLaunch(graph.get(), stream_.get()), "launching a graph") : pipeline_->enqueue_main(work_);
    };
    turnstile_.pass(stream_.get(), program_.most_at_once(work_), launch);
    pipeline_->enqueue_last(work_);
    if (!graph) graph = record(stream_.get(), [&] { pipeline_->enqueue_main(work_); });
  }

  std::span<const Answer> wait() override {
    pipeline_->collect(work_);
    const std::span<Answer> answers = records_.answers.first(work_.count);
    if (weights_overflowed_) {
      for (Answer& answer : answers) answer.q = std::numeric_limits<float>::quiet_NaN();
    }
    return answers;
  }

 private:
  int gpu_;
  const Program& program_;
  Turnstile& turnstile_;
  bool weights_overflowed_;
  Stream stream_ = make_stream();
  Arena arena_{stream_.get()};
  Records records_;
  std::unique_ptr<Pipeline> pipeline_;
  std::map<std::pair<int, int>, ReadyGraph> graphs_;
  Work work_;
};

class GpuBackend final : public Backend {
 public:
  GpuBackend(int gpu, MemoryPlan memory, const std::function<std::unique_ptr<Program>(Arena&)>& load)
      : gpu_(gpu), memory_(memory), program_(load(weights_)) {
    check(cudaStreamSynchronize(loading_.get()), "loading the network");
  }

  int capacity() const override { return memory_.capacity; }
  int max_lanes() const override { return memory_.lanes; }
  int chunk_for(int batch) const override { return program_->chunk_for(batch, memory_.capacity); }
  int piece_of(int chunk) const override { return program_->piece_of(chunk); }
  std::string plan(int chunk) const override { return program_->plan(chunk); }

  std::unique_ptr<Lane> make_lane() override {
    select_gpu(gpu_);
    return std::make_unique<GpuLane>(gpu_, *program_, turnstile_, memory_.capacity, weights_.overflowed());
  }

 private:
  int gpu_;
  MemoryPlan memory_;
  Stream loading_ = make_stream();
  Arena weights_{loading_.get()};
  std::unique_ptr<Program> program_;
  Turnstile turnstile_;
};

}  // namespace

std::unique_ptr<Backend> make_gpu_backend(const Gpu& gpu, int max_batch,
                                          const std::function<std::unique_ptr<Program>(Arena&)>& load) {
  select_gpu(gpu.index);
  Arena weights;
  const std::unique_ptr<Program> measured = load(weights);
  const auto lane_bytes = [&](int capacity) {
    Arena lane;
    measured->make_pipeline(capacity, {}, lane);
    return lane.device_bytes();
  };
  const MemoryPlan wanted{std::min(max_batch, measured->largest_chunk()), kMostLanes};
  return std::make_unique<GpuBackend>(gpu.index,
                                      fit_to_memory(free_bytes(), weights.device_bytes(), lane_bytes, wanted), load);
}

void select_gpu(int index) { check(cudaSetDevice(index), "selecting the GPU"); }

size_t free_bytes() {
  size_t free = 0;
  size_t total = 0;
  check(cudaMemGetInfo(&free, &total), "asking for the free GPU memory");
  return free;
}

}  // namespace torre::gpu

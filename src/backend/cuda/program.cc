#include "backend/cuda/program.h"

#include <algorithm>
#include <atomic>
#include <chrono>
#include <map>
#include <thread>

#include "backend/cuda/fourier_tower.h"
#include "backend/cuda/head_kernels.h"
#include "backend/cuda/portable_weights.h"
#include "backend/cuda/resident_kernels.h"
#include "backend/cuda/resident_weights.h"
#include "backend/cuda/spread_kernel.h"
#include "backend/cuda/winograd_tower.h"
#include "backend/gpu/policy_head.h"

namespace torre::cuda {
namespace {

using gpu::DeviceArray;

class KernelSteps final : public gpu::Steps {
 public:
  KernelSteps(gpu::Arena& arena, const Queue& queue) : blas_(queue.stream, arena), queue_(queue) {}

  const gpu::Blas& blas() const override { return blas_; }

  void dense(const gpu::Product& product, DeviceArray bias, Nonlinearity nonlinearity, int /*boards*/) const override {
    if (nonlinearity == Nonlinearity::none && blas_.try_multiply(product, {bias})) return;
    blas_.multiply(product);
    add_bias(product.result.values, bias, product.rows, product.columns, nonlinearity, queue_);
  }

  void normalize(DeviceArray from, DeviceArray to, DeviceArray gamma, DeviceArray beta, int width,
                 int boards) const override {
    normalize_rows(from, to, gamma, beta, boards * kSquares, width, kLayerNormEpsilon, queue_);
  }

  void softmax(DeviceArray scores, int rows, int /*boards*/) const override { softmax_rows(scores, rows, queue_); }

 private:
  gpu::Blas blas_;
  Queue queue_;
};

class CudaProgram final : public gpu::Program {
 public:
  CudaProgram(const Network& network, const DeviceFacts& device, Precision precision, const BackendOptions& options,
              gpu::Arena& arena)
      : planner_(device, network, precision, options),
        precision_(precision),
        start_early_(device.sm90_code()),
        convolution_policy_(std::holds_alternative<ConvolutionPolicy>(network.policy)),
        policy_(network, planner_.channels(), kPolicyChannels, precision, arena) {
    const ScalarHead scalars = gpu::merged_scalar_heads(network);
    load_heads(network, scalars, arena);
    for (int chunk = 1; chunk <= planner_.largest_chunk(); ++chunk) {
      const int channels = planner_.channels();
      if (const auto* plan = std::get_if<ResidentPlan>(&planner_.tower(chunk))) {
        resident_.try_emplace(plan->variant, network, scalars.per_square, channels, plan->variant, arena);
      }
      if ((planner_.runs<PortablePlan>(chunk) || planner_.runs<SpreadPlan>(chunk)) && !portable_)
        portable_ = portable::upload_weights(network, scalars.per_square, channels, arena);
      if (planner_.runs<FourierPlan>(chunk) && !fourier_) fourier_.emplace(network, channels, device.gpu, arena);
      if (planner_.runs<WinogradPlan>(chunk) && !winograd_) winograd_.emplace(network, planner_, precision, arena);
    }
    job_.channels = planner_.channels();
    job_.blocks = static_cast<int>(network.blocks.size());
    job_.excites = network.blocks.front().se.has_value();
    job_.nonlinearity = finish_.nonlinearity;
    job_.feature_channels = features_.outputs;
  }

  int largest_chunk() const override { return planner_.largest_chunk(); }
  int chunk_for(int batch, int capacity) const override { return planner_.chunk_for(batch, capacity); }
  int piece_of(int chunk) const override { return planner_.piece_of(chunk); }
  int boards_for(int count, int chunk) const override { return planner_.boards_for(count, chunk); }
  int most_at_once(const gpu::Work& work) const override { return planner_.most_at_once(work.boards, work.chunk); }
  std::string plan(int chunk) const override { return planner_.describe(chunk); }
  std::unique_ptr<gpu::Pipeline> make_pipeline(int capacity, gpu::Records records, gpu::Arena& arena) const override;

 private:
  friend class CudaPipeline;

  void load_heads(const Network& network, const ScalarHead& scalars, gpu::Arena& arena) {
    const auto floats = [&](const std::vector<float>& values) {
      return arena.upload(values, values.size(), Precision::fp32).as<float>();
    };
    features_ = {scalars.per_square, planner_.channels(), scalars.per_square.outputs, precision_, arena};
    hidden_ = {scalars.hidden, precision_, arena};
    const auto places = std::as_bytes(std::span(policy_.places()));
    void* device_places = arena.zeroed_bytes(places.size());
    arena.copy(device_places, places);

    finish_.hidden_width = hidden_.outputs;
    finish_.hidden_bias = floats(scalars.hidden.bias);
    finish_.nonlinearity = nonlinearity_of(network.activation);
    finish_.output_weights = floats(scalars.output.weights);
    finish_.output_bias = floats(scalars.output.bias);
    finish_.wdl = network.has_wdl();
    finish_.table_size = policy_.table_size();
    finish_.places = static_cast<const gpu::LogitPlace*>(device_places);
  }

  Planner planner_;
  Precision precision_;
  bool start_early_;
  bool convolution_policy_;
  std::optional<WinogradTower> winograd_;
  std::optional<FourierTower> fourier_;
  std::optional<portable::Weights> portable_;
  std::map<resident::Variant, ResidentWeights> resident_;
  gpu::PolicyHead policy_;
  gpu::DeviceDense features_;
  gpu::DeviceDense hidden_;
  // What is the same for every launch.
  ResidentJob job_;
  Finish finish_;
};

/// The kernels read the requests and write the answers in pinned memory themselves, so nothing is copied.
class CudaPipeline final : public gpu::Pipeline {
 public:
  CudaPipeline(const CudaProgram& program, int capacity, gpu::Records records, gpu::Arena& arena)
      : program_(program),
        records_(records),
        queue_{arena.stream(), program.start_early_},
        steps_(arena, queue_),
        finished_(arena.pinned<uint32_t>(capacity)),
        policy_(program.policy_.allocate(
            capacity, arena,
            arena.zeros(static_cast<size_t>(capacity) * program.policy_.table_size(), program.precision_))) {
    const size_t boards = capacity;
    const Planner& planner = program.planner_;
    if (const int most = planner.largest_on<WinogradPlan>(capacity))
      winograd_ = program.winograd_->allocate(most, arena);
    if (const int most = planner.largest_on<FourierPlan>(capacity)) fourier_ = program.fourier_->allocate(most, arena);
    if (const int most = planner.largest_on<SpreadPlan>(capacity))
      parcels_ = arena.zeroed_bytes(portable::parcel_bytes(program.job_, most));
    trunk_ = arena.zeros(boards * kSquares * planner.channels(), program.precision_);
    features_ = arena.zeros(boards * program.hidden_.inputs, program.precision_);
    hidden_ = arena.zeros(boards * program.hidden_.outputs, Precision::fp32);
  }

  // A Fourier tower wants the cache to itself, so its first transform and its heads are left to run under other chunks.

  void enqueue_first(const gpu::Work& work) override {
    std::fill_n(finished_.begin(), work.boards, 0);
    clear_parcels();  // in case the last submission failed
    if (program_.planner_.runs<SpreadPlan>(work.chunk))
      used_parcels_ = portable::parcel_bytes(program_.job_, work.boards);
    if (is_fourier(work))
      program_.fourier_->enqueue_requests(records_.requests.data(), work.boards, fourier_, queue_.stream);
  }

  void enqueue_main(const gpu::Work& work) override {
    std::visit([&](const auto& plan) { enqueue_tower(plan, work.boards); }, program_.planner_.tower(work.chunk));
    if (!is_fourier(work)) enqueue_heads(work);
  }

  void enqueue_last(const gpu::Work& work) override {
    if (is_fourier(work)) enqueue_heads(work);
    clear_parcels();
  }

  /// Watching the answers' flags is some microseconds quicker than waiting for the stream. The padding is waited for
  /// too, since its requests are being read.
  void collect(const gpu::Work& work) override {
    using Clock = std::chrono::steady_clock;
    constexpr std::chrono::microseconds kPatience(200);
    // From then on, sleeping adds little to the wait and frees a core.
    constexpr std::chrono::milliseconds kLongWait(4);
    const Clock::time_point start = Clock::now();
    Clock::time_point next_look = start + kPatience;
    for (uint32_t& flag : finished_.first(work.boards)) {
      while (std::atomic_ref(flag).load(std::memory_order_acquire) == 0) {
        if (Clock::now() < next_look) continue;
        const cudaError_t status = cudaStreamQuery(queue_.stream);
        if (status != cudaErrorNotReady) gpu::check(status, "evaluating a batch");
        const Clock::duration waited = Clock::now() - start;
        if (waited < kLongWait) {
          std::this_thread::yield();
          next_look = Clock::now() + kPatience;
        } else {
          std::this_thread::sleep_for(waited / 32);
        }
      }
    }
  }

 private:
  bool is_fourier(const gpu::Work& work) const { return program_.planner_.runs<FourierPlan>(work.chunk); }

  void clear_parcels() {
    if (used_parcels_ > 0) gpu::check(cudaMemsetAsync(parcels_, 0, used_parcels_, queue_.stream), "clearing parcels");
    used_parcels_ = 0;
  }

  void enqueue_tower(const WinogradPlan& /*plan*/, int boards) const {
    program_.winograd_->enqueue(records_.requests.data(), boards, winograd_, trunk_, policy_.table, steps_.blas(),
                                queue_);
  }

  void enqueue_tower(const FourierPlan& /*plan*/, int boards) const {
    program_.fourier_->enqueue(boards, fourier_, trunk_, policy_.table, queue_);
  }

  void enqueue_tower(const ResidentPlan& plan, int boards) const {
    const ResidentWeights& weights = program_.resident_.at(plan.variant);
    run_resident_tower({job(boards), weights.values.data, weights.stages, plan, program_.planner_.layout(plan)},
                       queue_.stream);
  }

  void enqueue_tower(const PortablePlan& plan, int boards) const {
    portable::run_tower(job(boards), *program_.portable_, plan.boards, queue_.stream);
  }

  void enqueue_tower(const SpreadPlan& plan, int boards) const {
    portable::run_spread_tower(job(boards), *program_.portable_, plan, parcels_, queue_.stream);
  }

  /// cuBLAS always takes the whole chunk, since its sums depend on the number of boards.
  void enqueue_heads(const gpu::Work& work) const {
    const auto [count, boards, chunk] = work;
    if (!is_resident(program_.planner_.tower(chunk))) {
      steps_.dense(program_.features_.product(trunk_, features_, chunk * kSquares), program_.features_.bias,
                   program_.finish_.nonlinearity, chunk);
    }
    program_.policy_.enqueue(steps_, trunk_, policy_, chunk);

    const gpu::DeviceDense& hidden = program_.hidden_;
    if (program_.planner_.has_few_boards(chunk)) {
      multiply_few_boards(features_.data, hidden.weights.data, hidden_.as<float>(), boards, hidden.inputs,
                          hidden.outputs, queue_);
    } else {
      steps_.blas().multiply(hidden.product(features_, hidden_, chunk));
    }

    Finish finish = program_.finish_;
    finish.boards = boards;
    finish.requests = records_.requests.data();
    finish.answers = records_.answers.data();
    finish.finished = finished_.data();
    finish.hidden = hidden_.as<float>();
    finish.logits = policy_.table;
    finish_answers(finish, queue_);
  }

  ResidentJob job(int boards) const {
    ResidentJob job = program_.job_;
    job.requests = records_.requests.data();
    job.boards = boards;
    job.features = features_.data;
    job.policy = program_.convolution_policy_ ? policy_.table.data : nullptr;
    job.trunk = trunk_.data;
    return job;
  }

  const CudaProgram& program_;
  gpu::Records records_;
  Queue queue_;
  KernelSteps steps_;
  std::span<uint32_t> finished_;
  gpu::PolicyHead::Buffers policy_;
  WinogradTower::Buffers winograd_;
  FourierTower::Buffers fourier_;
  void* parcels_ = nullptr;
  size_t used_parcels_ = 0;  // in bytes
  DeviceArray trunk_;
  DeviceArray features_;
  DeviceArray hidden_;
};

std::unique_ptr<gpu::Pipeline> CudaProgram::make_pipeline(int capacity, gpu::Records records, gpu::Arena& arena) const {
  return std::make_unique<CudaPipeline>(*this, capacity, records, arena);
}

}  // namespace

std::unique_ptr<gpu::Program> load_program(const Network& network, const DeviceFacts& device, Precision precision,
                                           const BackendOptions& options, gpu::Arena& arena) {
  return std::make_unique<CudaProgram>(network, device, precision, options, arena);
}

}  // namespace torre::cuda

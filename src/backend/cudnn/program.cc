#include "backend/cudnn/program.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "backend/batching.h"
#include "backend/cudnn/plane_expansion.h"
#include "backend/cudnn/tower.h"
#include "backend/gpu/policy_head.h"
#include "backend/host_outputs.h"
#include "platform/prefetch.h"
#include "platform/rounding.h"

namespace torre::cudnn {
namespace {

using gpu::DeviceArray;
using gpu::kScalarOutputs;

constexpr int kLargestChunk = 256;
constexpr int kSmallestSplitBatch = 128;
constexpr int kWidestSplitTower = 128;
constexpr size_t kAlignment = 256;
constexpr int kBucketSteps = 4;
constexpr int kDownloadBoards = 48;
constexpr int kBoardsAhead = 4;

class CudnnProgram final : public gpu::Program {
 public:
  CudnnProgram(const Network& network, const Gpu& gpu, Precision precision, gpu::Arena& arena)
      : precision_(precision),
        nonlinearity_(nonlinearity_of(network.activation)),
        value_outputs_(network.value.output.outputs),
        tower_(network, precision, arena),
        narrow_(tower_.channels() <= kWidestSplitTower),
        multiprocessors_(narrow_ ? gpu.multiprocessors / 2 : 0),
        policy_(network, tower_.channels(), kConvolutionPolicyPlanes, precision, arena) {
    const ScalarHead scalars = gpu::merged_scalar_heads(network);
    features_ = {scalars.per_square, tower_.channels(), scalars.per_square.outputs, precision, arena};
    hidden_ = {scalars.hidden, precision, arena};
    output_ = {scalars.output, precision, arena};
    output_bias_ = scalars.output.bias;
  }

  int largest_chunk() const override { return kLargestChunk; }

  /// With a narrow tower the host's share of the work is worth hiding under a second chunk. Wide convolutions lose
  /// more than that by being halved.
  int chunk_for(int batch, int capacity) const override {
    const bool halves = batch >= kSmallestSplitBatch && narrow_;
    const int share = divide_up(batch, halves ? 2 : 1);
    return bucketed(even_chunk(share, capacity), kBucketSteps, capacity);
  }

  std::string plan(int /*chunk*/) const override { return "cuDNN convolutions"; }
  std::unique_ptr<gpu::Pipeline> make_pipeline(int capacity, gpu::Records records, gpu::Arena& arena) const override;

 private:
  friend class CudnnPipeline;

  int widest_step() const {
    return std::max({tower_.widest_step(), policy_.widest_step(), hidden_.inputs, hidden_.outputs});
  }

  Precision precision_;
  Nonlinearity nonlinearity_;
  int value_outputs_;
  Tower tower_;
  bool narrow_;
  int multiprocessors_;  // for a chunk's products, so that they do not wait for the other chunk's convolutions
  gpu::PolicyHead policy_;
  gpu::DeviceDense features_;
  gpu::DeviceDense hidden_;
  gpu::DeviceDense output_;
  std::vector<float> output_bias_;
  mutable ConvolutionChoices convolutions_;
};

/// No library call picks out the legal moves, so whole tables of logits come down and the host finishes the answers.
class CudnnPipeline final : public gpu::Pipeline {
 public:
  CudnnPipeline(const CudnnProgram& program, int capacity, gpu::Records records, gpu::Arena& arena)
      : program_(program),
        records_(records),
        capacity_(capacity),
        side_stream_(arena.measuring() ? nullptr : gpu::make_stream()),
        first_alarm_(size_t{kScalarOutputs} * capacity),
        first_table_(round_up((first_alarm_ + size_t{2} * capacity) * sizeof(float), kAlignment)),
        outputs_{arena.zeroed_bytes(first_table_ + capacity * table_bytes()), Precision::fp32},
        steps_(arena.stream(), program.precision_, capacity, program.widest_step(), outputs_ + first_alarm_,
               &program.convolutions_, program.multiprocessors_, arena),
        aside_(side_stream_.get(), program.precision_, capacity, program.widest_step(),
               outputs_ + first_alarm_ + capacity, nullptr, program.multiprocessors_, arena),
        expansion_(capacity, arena),
        tower_(program.tower_.allocate(capacity, arena)),
        policy_(program.policy_.allocate(
            capacity, arena,
            {arena.measuring() ? nullptr : outputs_.as<std::byte>() + first_table_, program.precision_})),
        features_(arena.zeros(static_cast<size_t>(capacity) * program.hidden_.inputs, program.precision_)),
        hidden_(arena.zeros(static_cast<size_t>(capacity) * program.hidden_.outputs, program.precision_)),
        host_outputs_(arena.pinned<std::byte>(first_table_ + capacity * table_bytes())) {
    for (int first = 0; first < capacity && !arena.measuring(); first += kDownloadBoards)
      arrived_.push_back(gpu::make_event());
  }

  void enqueue_first(const gpu::Work& work) override {
    expansion_.upload(records_.requests.first(work.count), steps_.stream());
  }

  void enqueue_main(const gpu::Work& work) override {
    const int boards = work.boards;
    steps_.clear_alarms();
    aside_.clear_alarms();
    expansion_.enqueue(steps_, aside_, tower_.planes, boards);
    program_.tower_.enqueue(steps_, aside_, tower_, boards);

    program_.tower_.watch(aside_, tower_, boards);
    aside_.follow(steps_);
    aside_.dense(program_.features_.product(tower_.trunk, features_, boards * kSquares), program_.features_.bias,
                 program_.nonlinearity_, boards);
    aside_.dense(program_.hidden_.product(features_, hidden_, boards), program_.hidden_.bias, program_.nonlinearity_,
                 boards);
    aside_.blas().multiply(program_.output_.product(hidden_, outputs_, boards));

    program_.tower_.enqueue_policy(steps_, tower_, policy_.table, boards);
    program_.policy_.enqueue(steps_, tower_.trunk, policy_, boards);
    steps_.follow(aside_);
  }

  /// The tables come in parts, so that the host works on one while the next is on the bus.
  void enqueue_last(const gpu::Work& work) override {
    for (int first = 0; first < work.count; first += kDownloadBoards) {
      download(first == 0 ? 0 : table_offset(first), table_offset(std::min(first + kDownloadBoards, work.count)));
      gpu::check(cudaEventRecord(arrived_[first / kDownloadBoards].get(), steps_.stream()), "copying results");
    }
  }

  void collect(const gpu::Work& work) override {
    for (int first = 0; first < work.count; first += kDownloadBoards) {
      gpu::check(cudaEventSynchronize(arrived_[first / kDownloadBoards].get()), "evaluating a batch");
      const int end = std::min(first + kDownloadBoards, work.count);
      program_.precision_ == Precision::fp16 ? finish_part<HalfBits>(first, end) : finish_part<float>(first, end);
    }
  }

 private:
  size_t table_bytes() const { return program_.policy_.table_size() * gpu::bytes_of(program_.precision_); }
  size_t table_offset(int board) const { return first_table_ + board * table_bytes(); }

  void download(size_t first, size_t end) const {
    gpu::check(cudaMemcpyAsync(&host_outputs_[first], outputs_.as<std::byte>() + first, end - first,
                               cudaMemcpyDeviceToHost, steps_.stream()),
               "copying results");
  }

  /// Calls `visit(move's number, table, place)`.
  template <class Logit, class Visit>
  void for_each_move(int board, Visit visit) const {
    const Request& request = records_.requests[board];
    const auto* table = reinterpret_cast<const Logit*>(&host_outputs_[table_offset(board)]);
    const gpu::LogitPlace* places = program_.policy_.places().data();
    for (int i = 0, count = request.move_count; i < count; ++i) visit(i, table, places[request.moves[i]]);
  }

  template <class Logit>
  void finish_part(int first, int end) const {
    for (int board = first, asked = first; board < end; ++board) {
      for (; asked < std::min(board + kBoardsAhead, end); ++asked)
        for_each_move<Logit>(asked, [](int, const Logit* table, gpu::LogitPlace at) { prefetch(table + at.main); });
      float* policy = records_.answers[board].policy;
      for_each_move<Logit>(board, [&](int i, const Logit* table, gpu::LogitPlace at) {
        policy[i] = widened(table[at.main]) + (at.extra < 0 ? 0 : widened(table[at.extra]));
      });
      finish(board);
    }
  }

  void finish(int board) const {
    Answer& answer = records_.answers[board];
    const auto* numbers = reinterpret_cast<const float*>(host_outputs_.data());
    std::array<float, kScalarOutputs> outputs{};
    for (int i = 0; i < kScalarOutputs; ++i)
      outputs[i] = numbers[board * kScalarOutputs + i] + program_.output_bias_[i];
    finish_value(std::span(outputs).first(program_.value_outputs_), answer);
    softmax_policy(records_.requests[board], answer);
    answer.moves_left = std::max(outputs[gpu::kMovesLeftOutput], 0.F);
    const bool input_overflowed =
        program_.precision_ == Precision::fp16 && records_.requests[board].fifty_move_value > gpu::kLargestHalf;
    const float alarms = numbers[first_alarm_ + board] + numbers[first_alarm_ + capacity_ + board];
    if (input_overflowed || !std::isfinite(outputs[gpu::kMovesLeftOutput] + alarms)) {
      answer.q = std::numeric_limits<float>::quiet_NaN();
    }
  }

  const CudnnProgram& program_;
  gpu::Records records_;
  int capacity_;
  gpu::Stream side_stream_;
  size_t first_alarm_;
  size_t first_table_;   // in bytes
  DeviceArray outputs_;  // [board][kScalarOutputs], the alarms of each stream, then the tables of logits
  LibrarySteps steps_;
  LibrarySteps aside_;
  PlaneExpansion expansion_;
  Tower::Buffers tower_;
  gpu::PolicyHead::Buffers policy_;
  DeviceArray features_;
  DeviceArray hidden_;
  std::span<std::byte> host_outputs_;
  std::vector<gpu::Event> arrived_;  // for each part of the download
};

std::unique_ptr<gpu::Pipeline> CudnnProgram::make_pipeline(int capacity, gpu::Records records,
                                                           gpu::Arena& arena) const {
  return std::make_unique<CudnnPipeline>(*this, capacity, records, arena);
}

}  // namespace

std::unique_ptr<gpu::Program> load_program(const Network& network, const Gpu& gpu, Precision precision,
                                           gpu::Arena& arena) {
  return std::make_unique<CudnnProgram>(network, gpu, precision, arena);
}

}  // namespace torre::cudnn

#include "backend/cudnn/convolver.h"

#include <algorithm>
#include <random>

#include "backend/gpu/layers.h"
#include "platform/error.h"
#include "platform/formatted.h"
#include "platform/rounding.h"

namespace torre::cudnn {
namespace {

using gpu::DeviceArray;

constexpr size_t kWorkspaceBytes = size_t{32} << 20;

/// What a convolution's calls have in common.
struct Shape {
  Shape(const DeviceConvolution& layer, int boards)
      : from(channels_last(layer.filters.precision, {boards, layer.inputs, 8, 8})),
        to(channels_last(layer.filters.precision, {boards, layer.outputs, 8, 8})),
        filter(filter_3x3(layer.filters.precision, layer.inputs, layer.outputs)),
        correlation(padded_correlation(layer.filters.precision)) {}

  Tensor from;
  Tensor to;
  Filter filter;
  Correlation correlation;
};

/// Pairs of bytes that are modest numbers of either sign as one fp16, and as either half of an fp32.
std::vector<uint16_t> noise(size_t bytes) {
  std::minstd_rand random;
  std::vector<uint16_t> pairs(bytes / sizeof(uint16_t));
  for (uint16_t& pair : pairs) pair = static_cast<uint16_t>((random() & 0x83ff) | 0x3c00);
  return pairs;
}

}  // namespace

DeviceConvolution::DeviceConvolution(const Convolution& convolution, Precision precision, gpu::Arena& arena,
                                     float result_scale, int least_inputs)
    : inputs(round_up(std::max(convolution.inputs, least_inputs), gpu::kRowAlignment)),
      outputs(round_up(convolution.outputs, gpu::kRowAlignment)),
      scale(result_scale) {
  filters = arena.upload(static_cast<size_t>(outputs) * kTaps * inputs, precision, [&](std::span<float> to) {
    auto weight = convolution.weights.begin();
    for (int output = 0; output < convolution.outputs; ++output) {
      for (int input = 0; input < convolution.inputs; ++input) {
        for (int tap = 0; tap < kTaps; ++tap) to[(output * kTaps + tap) * inputs + input] = *weight++;
      }
    }
  });
  bias = arena.upload(outputs, precision, [&](std::span<float> to) {
    std::ranges::transform(convolution.bias, to.begin(), [&](float value) { return value * scale; });
  });
}

Convolver::Convolver(cudnnHandle_t handle, cudaStream_t stream, ConvolutionChoices& choices, DeviceArray zeros,
                     DeviceArray scratch, gpu::Arena& arena)
    : handle_(handle),
      stream_(stream),
      choices_(choices),
      zeros_(zeros),
      scratch_(scratch),
      workspace_(arena.zeroed_bytes(kWorkspaceBytes)) {}

bool Convolver::run(const DeviceConvolution& layer, DeviceArray from, DeviceArray to, bool adds, bool relu,
                    int boards) const {
  return run(layer, from, to, adds, relu, boards, choose(layer, relu, boards));
}

bool Convolver::run(const DeviceConvolution& layer, DeviceArray from, DeviceArray to, bool adds, bool relu, int boards,
                    const Choice& choice) const {
  constexpr float kOne = 1;
  const Shape shape(layer, choice.boards_per_call);
  const float kept = adds ? kOne : 0;
  // Only one algorithm can fuse a bias with no ReLU.
  bool fused = (relu || choice.algorithm == CUDNN_CONVOLUTION_FWD_ALGO_IMPLICIT_PRECOMP_GEMM);
  for (int first = 0; first < boards; first += choice.boards_per_call) {
    const void* input = (from + size_t{kSquares} * first * layer.inputs).data;
    void* result = (to + size_t{kSquares} * first * layer.outputs).data;
    if (fused) {
      // With nothing to add, zeros stand in: an old NaN in the result, times 0, is NaN.
      const cudnnStatus_t status = cudnnConvolutionBiasActivationForward(
          handle_, &layer.scale, shape.from.get(), input, shape.filter.get(), layer.filters.data,
          shape.correlation.get(), choice.algorithm, workspace_, kWorkspaceBytes, &kept, shape.to.get(),
          adds ? result : zeros_.data, channels_last(to.precision, {1, layer.outputs, 1, 1}).get(), layer.bias.data,
          function_of(relu ? CUDNN_ACTIVATION_RELU : CUDNN_ACTIVATION_IDENTITY).get(), shape.to.get(), result);
      if (first > 0) check(status, "convolving");
      fused = status == CUDNN_STATUS_SUCCESS;
    }
    if (fused) continue;
    check(cudnnConvolutionForward(handle_, &layer.scale, shape.from.get(), input, shape.filter.get(),
                                  layer.filters.data, shape.correlation.get(), choice.algorithm, workspace_,
                                  kWorkspaceBytes, &kept, shape.to.get(), result),
          "convolving");
  }
  return fused;
}

/// Some of cuDNN's kernels split their sums at other places for each tile, so that an answer would depend on the
/// board's place in the batch. cuDNN does not say which, so they are found by trying, and avoided with smaller calls.
Convolver::Choice Convolver::choose(const DeviceConvolution& layer, bool relu, int boards) const {
  const std::lock_guard lock(choices_.mutex);
  const std::array key = {layer.inputs, layer.outputs, boards, relu ? 1 : 0};
  if (const auto known = choices_.known.find(key); known != choices_.known.end()) return known->second;
  for (int calls = 1;; ++calls) {
    if (boards % calls != 0) continue;
    const Choice choice{best_algorithm(layer, boards / calls), boards / calls};
    if (calls == boards || treats_boards_alike(layer, relu, choice)) return choices_.known[key] = choice;
  }
}

cudnnConvolutionFwdAlgo_t Convolver::best_algorithm(const DeviceConvolution& layer, int boards) const {
  const Shape shape(layer, boards);
  std::array<cudnnConvolutionFwdAlgoPerf_t, size_t{2} * CUDNN_CONVOLUTION_FWD_ALGO_COUNT> ranked{};
  int count = 0;
  check(cudnnGetConvolutionForwardAlgorithm_v7(handle_, shape.from.get(), shape.filter.get(), shape.correlation.get(),
                                               shape.to.get(), static_cast<int>(ranked.size()), &count, ranked.data()),
        "choosing a convolution");
  for (const cudnnConvolutionFwdAlgoPerf_t& candidate : std::span(ranked).first(count)) {
    // The transforming algorithms lose accuracy in fp16. The ranking may be for another kind of arithmetic than the
    // descriptor's, so the workspace is asked for again.
    const bool direct = candidate.algo <= CUDNN_CONVOLUTION_FWD_ALGO_GEMM;
    size_t workspace = 0;
    if (candidate.status == CUDNN_STATUS_SUCCESS && candidate.determinism == CUDNN_DETERMINISTIC &&
        (direct || layer.filters.precision == Precision::fp32) &&
        cudnnGetConvolutionForwardWorkspaceSize(handle_, shape.from.get(), shape.filter.get(), shape.correlation.get(),
                                                shape.to.get(), candidate.algo, &workspace) == CUDNN_STATUS_SUCCESS &&
        workspace <= kWorkspaceBytes) {
      return candidate.algo;
    }
  }
  throw Error(formatted("cuDNN has no convolution from {} to {} channels for this GPU", layer.inputs, layer.outputs));
}

bool Convolver::treats_boards_alike(const DeviceConvolution& layer, bool relu, const Choice& choice) const {
  constexpr std::string_view kOperation = "trying a convolution";
  const int boards = choice.boards_per_call;
  const size_t square_bytes = kSquares * gpu::bytes_of(scratch_.precision);
  const size_t input_bytes = square_bytes * layer.inputs;
  auto* input = scratch_.as<std::byte>();
  gpu::check(cudaMemcpyAsync(input, noise(input_bytes).data(), input_bytes, cudaMemcpyHostToDevice, stream_),
             kOperation);
  for (int filled = 1; filled < boards; filled *= 2) {
    gpu::check(cudaMemcpyAsync(input + filled * input_bytes, input, std::min(filled, boards - filled) * input_bytes,
                               cudaMemcpyDeviceToDevice, stream_),
               kOperation);
  }
  const DeviceArray output = scratch_ + size_t{kSquares} * boards * layer.inputs;
  run(layer, scratch_, output, false, relu, boards, choice);

  const size_t output_bytes = square_bytes * layer.outputs;
  std::vector<unsigned char> results(boards * output_bytes);
  gpu::check(cudaMemcpyAsync(results.data(), output.data, results.size(), cudaMemcpyDeviceToHost, stream_), kOperation);
  gpu::check(cudaStreamSynchronize(stream_), kOperation);
  return std::equal(results.begin() + static_cast<ptrdiff_t>(output_bytes), results.end(), results.begin());
}

}  // namespace torre::cudnn

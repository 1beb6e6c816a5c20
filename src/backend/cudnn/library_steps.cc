#include "backend/cudnn/library_steps.h"

#include <algorithm>

namespace torre::cudnn {
namespace {

using gpu::DeviceArray;

constexpr float kOne = 1;
constexpr float kZero = 0;

DeviceArray ones(size_t count, Precision precision, gpu::Arena& arena) {
  return arena.upload(count, precision, [](std::span<float> to) { std::ranges::fill(to, 1.F); });
}

}  // namespace

LibrarySteps::LibrarySteps(cudaStream_t stream, Precision precision, int capacity, int widest, DeviceArray alarms,
                           ConvolutionChoices* convolutions, int multiprocessors, gpu::Arena& arena)
    : precision_(precision),
      stream_(stream),
      blas_(stream, arena, multiprocessors),
      handle_(arena.measuring() ? nullptr : make_handle(stream_)),
      handover_(arena.measuring() ? nullptr : gpu::make_event()),
      alarms_(alarms) {
  const size_t largest = static_cast<size_t>(capacity) * widest;
  const size_t rows = static_cast<size_t>(capacity) * kInputPlanes;
  zeros_ = arena.zeros(2 * largest, precision) + largest;
  scratch_ = arena.zeros(2 * largest, precision);
  fp16_ones_ = ones(rows, Precision::fp16, arena);
  fp32_ones_ = ones(rows, Precision::fp32, arena);
  fp32_zeros_ = arena.zeros(rows, Precision::fp32);
  if (convolutions != nullptr) convolver_.emplace(handle_.get(), stream_, *convolutions, zeros_, scratch_, arena);
}

void LibrarySteps::follow(const LibrarySteps& leader) const {
  gpu::check(cudaEventRecord(handover_.get(), leader.stream_), "ordering streams");
  gpu::check(cudaStreamWaitEvent(stream_, handover_.get()), "ordering streams");
}

void LibrarySteps::dense(const gpu::Product& product, DeviceArray bias, Nonlinearity nonlinearity, int boards) const {
  if (nonlinearity != Nonlinearity::none) watch(product.left.values, product.rows / boards * product.depth, boards);
  affine(product, bias, 0, nonlinearity);
}

void LibrarySteps::affine(const gpu::Product& product, DeviceArray bias, int64_t bias_batch_stride,
                          Nonlinearity nonlinearity) const {
  const bool relu = nonlinearity == Nonlinearity::relu;
  if (blas_.try_multiply(product, {bias, bias_batch_stride, relu})) {
    if (relu) return;
  } else {
    blas_.multiply(product);
    add_bias(product.result, product.rows, product.columns, product.batches, bias, bias_batch_stride);
  }
  activate(product.result, product.batches * product.rows, product.columns, nonlinearity);
}

/// As the product of a column of ones and the bias, which suits any stride.
void LibrarySteps::add_bias(const gpu::Matrix& to, int rows, int columns, int batches, DeviceArray bias,
                            int64_t batch_stride) const {
  blas_.multiply({rows, columns, 1, batches, {ones_like(bias), 1}, {bias, 1, batch_stride}, to, 1, to.values});
}

/// Batch norm in training mode, with every row as a channel of its own, is layer norm.
void LibrarySteps::normalize(DeviceArray from, DeviceArray to, DeviceArray gamma, DeviceArray beta, int width,
                             int boards) const {
  const int rows = boards * kSquares;
  const Tensor as_channels = channels_first(precision_, {1, rows, width, 1});
  check(cudnnBatchNormalizationForwardTraining(
            handle_.get(), CUDNN_BATCHNORM_SPATIAL, &kOne, &kZero, as_channels.get(), from.data, as_channels.get(),
            to.data, channels_first(Precision::fp32, {1, rows, 1, 1}).get(), fp32_ones_.data, fp32_zeros_.data, 1,
            nullptr, nullptr, kLayerNormEpsilon, nullptr, nullptr),
        "normalizing a layer");
  const Tensor as_rows = channels_first(precision_, {1, 1, rows, width});
  check(cudnnOpTensor(handle_.get(), operator_of(CUDNN_OP_TENSOR_MUL).get(), &kOne, as_rows.get(), to.data, &kOne,
                      channels_first(precision_, {1, 1, 1, width}).get(), gamma.data, &kZero, as_rows.get(), to.data),
        "scaling a normalized layer");
  add_bias({to, width}, rows, width, 1, beta, 0);
}

void LibrarySteps::softmax(DeviceArray scores, int rows, int boards) const {
  watch(scores, rows / boards * kSquares, boards);
  const Tensor tensor = channels_first(precision_, {rows, kSquares, 1, 1});
  check(cudnnSoftmaxForward(handle_.get(), CUDNN_SOFTMAX_ACCURATE, CUDNN_SOFTMAX_MODE_INSTANCE, &kOne, tensor.get(),
                            scores.data, &kZero, tensor.get(), scores.data),
        "weighing attention");
}

void LibrarySteps::convolve(const DeviceConvolution& layer, DeviceArray from, DeviceArray to, bool adds,
                            Nonlinearity nonlinearity, int boards) const {
  const bool relu = nonlinearity == Nonlinearity::relu;
  if (convolver_->run(layer, from, to, adds, relu, boards)) {
    if (relu) return;
  } else {
    add_bias({to, layer.outputs}, boards * kSquares, layer.outputs, 1, layer.bias, 0);
  }
  activate({to, layer.outputs}, boards * kSquares, layer.outputs, nonlinearity);
}

void LibrarySteps::pool(DeviceArray from, const gpu::Matrix& to, int channels, int boards) const {
  blas_.multiply({1,
                  channels,
                  kSquares,
                  boards,
                  {ones_like(from), kSquares},
                  {from, channels, int64_t{kSquares} * channels, true},
                  {to.values, to.stride, to.stride},
                  1.F / kSquares});
}

void LibrarySteps::sigmoid_to_diagonals(const gpu::Matrix& from, DeviceArray diagonals, int channels, int group,
                                        int boards) const {
  const auto tensor = [&](int board_stride, int group_stride, int channel_stride) {
    return strided(precision_, {1, boards, channels / group, group},
                   {boards * board_stride, board_stride, group_stride, channel_stride});
  };
  check(cudnnActivationForward(handle_.get(), function_of(CUDNN_ACTIVATION_SIGMOID).get(), &kOne,
                               tensor(static_cast<int>(from.stride), group, 1).get(), from.values.data, &kZero,
                               tensor(group * (channels + channels / group), group * (group + 1), group + 1).get(),
                               diagonals.data),
        "gating channels");
}

/// cuDNN goes from bytes to fp16 only by way of fp32.
void LibrarySteps::widen_bytes(const void* from, int count, float offset, DeviceArray to) const {
  constexpr std::string_view kOperation = "widening bytes";
  const Operator sum = operator_of(CUDNN_OP_TENSOR_ADD);
  const Extents sizes = {1, 1, 1, count};
  const Tensor bytes = signed_bytes(sizes);
  const Tensor floats = channels_first(Precision::fp32, sizes);
  check(cudnnOpTensor(handle_.get(), sum.get(), &kOne, bytes.get(), from, &kZero, bytes.get(), from, &kZero,
                      floats.get(), scratch_.data),
        kOperation);
  check(cudnnOpTensor(handle_.get(), sum.get(), &kOne, floats.get(), scratch_.data, &offset,
                      channels_first(Precision::fp32, {1, 1, 1, 1}).get(), fp32_ones_.data, &kZero,
                      channels_first(to.precision, sizes).get(), to.data),
        kOperation);
}

void LibrarySteps::watch(DeviceArray values, int per_board, int boards) const {
  if (precision_ == Precision::fp32) return;
  blas_.multiply({boards,
                  1,
                  per_board,
                  1,
                  {values, per_board},
                  {zeros_, per_board},
                  {alarms_, 1},
                  1,
                  alarms_in_use_ ? alarms_ : DeviceArray{}});
  alarms_in_use_ = true;
}

void LibrarySteps::activate(const gpu::Matrix& values, int rows, int columns, Nonlinearity nonlinearity) const {
  if (nonlinearity == Nonlinearity::relu) apply(function_of(CUDNN_ACTIVATION_RELU), 1, values, rows, columns);
  if (nonlinearity == Nonlinearity::selu)
    apply(function_of(CUDNN_ACTIVATION_ELU, kSeluAlpha), kSeluScale, values, rows, columns);
  if (nonlinearity == Nonlinearity::mish) mish(values.values, rows * columns);
}

void LibrarySteps::apply(const Function& function, float scale, const gpu::Matrix& values, int rows,
                         int columns) const {
  const int stride = static_cast<int>(values.stride);
  const Tensor tensor = strided(precision_, {1, 1, rows, columns}, {rows * stride, rows * stride, stride, 1});
  check(cudnnActivationForward(handle_.get(), function.get(), &scale, tensor.get(), values.values.data, &kZero,
                               tensor.get(), values.values.data),
        "applying an activation");
}

/// cuDNN has no Mish, x * tanh(ln(1 + exp(x))), but the log-softmax of the pair (x, 0) ends in -ln(1 + exp(x)).
void LibrarySteps::mish(DeviceArray values, int count) const {
  const size_t bytes = count * gpu::bytes_of(precision_);
  std::byte* pairs = zeros_.as<std::byte>() - bytes;
  gpu::check(cudaMemcpyAsync(pairs, values.data, bytes, cudaMemcpyDeviceToDevice, stream_), "copying activations");
  const Tensor both = channels_first(precision_, {1, 2, 1, count});
  check(cudnnSoftmaxForward(handle_.get(), CUDNN_SOFTMAX_LOG, CUDNN_SOFTMAX_MODE_CHANNEL, &kOne, both.get(), pairs,
                            &kZero, both.get(), scratch_.data),
        "applying Mish");
  const DeviceArray factors = scratch_ + count;
  apply(function_of(CUDNN_ACTIVATION_TANH), -1, {factors, count}, 1, count);
  const Tensor tensor = channels_first(precision_, {1, 1, 1, count});
  check(cudnnOpTensor(handle_.get(), operator_of(CUDNN_OP_TENSOR_MUL).get(), &kOne, tensor.get(), values.data, &kOne,
                      tensor.get(), factors.data, &kZero, tensor.get(), values.data),
        "applying Mish");
}

}  // namespace torre::cudnn

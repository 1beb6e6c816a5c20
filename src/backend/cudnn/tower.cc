#include "backend/cudnn/tower.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "platform/rounding.h"

namespace torre::cudnn {

using gpu::DeviceArray;

namespace {

constexpr int kNarrowestGateGroup = 64;
constexpr float kSmallestNormalHalf = 0x1p-14F;

/// The squeeze is linear in the second convolution's input, so it need not wait for that convolution. This is it as one
/// layer on [square][`channels`], its weights times kSquares to keep them clear of fp16's smallest numbers.
///
/// One more output has small positive weights, so an infinity in the input passes its ReLU. The excitation multiplies
/// it by zero, which then makes every gate and offset NaN.
Dense squeeze_of_input(const Convolution& second, const Dense& squeeze, int channels) {
  Dense folded{kSquares * channels, squeeze.outputs, {}, squeeze.bias};
  folded.weights.resize(folded.bias.size() * folded.inputs);
  std::vector<float> taps(static_cast<size_t>(second.inputs) * kTaps);
  for (size_t k = 0; k < folded.bias.size(); ++k) {
    std::ranges::fill(taps, 0.F);
    for (size_t output = 0; output < second.bias.size(); ++output) {
      const float weight = squeeze.weights[k * squeeze.inputs + output];
      folded.bias[k] += weight * second.bias[output];
      for (size_t i = 0; i < taps.size(); ++i) taps[i] += weight * second.weights[output * taps.size() + i];
    }
    for (int square = 0; square < kSquares; ++square) {
      for (int tap = 0; tap < kTaps; ++tap) {
        const unsigned reader_rank = square / 8 + 1 - tap / 3;
        const unsigned reader_file = square % 8 + 1 - tap % 3;
        for (int input = 0; reader_rank < 8 && reader_file < 8 && input < second.inputs; ++input) {
          folded.weights[(k * kSquares + square) * channels + input] += taps[input * kTaps + tap];
        }
      }
    }
  }
  folded.bias.push_back(0);
  folded.weights.resize(folded.bias.size() * folded.inputs, kSmallestNormalHalf);
  ++folded.outputs;
  return folded;
}

/// A power of two such that no input that fp16 can hold makes the scaled result overflow.
float overflow_free_scale(const Convolution& layer) {
  const size_t taps = layer.weights.size() / layer.bias.size();
  float gain = 1;
  for (size_t output = 0; output < layer.bias.size(); ++output) {
    const auto row = std::span(layer.weights).subspan(output * taps, taps);
    gain =
        std::max(gain, std::transform_reduce(row.begin(), row.end(), std::abs(layer.bias[output]) / gpu::kLargestHalf,
                                             std::plus{}, [](float weight) { return std::abs(weight); }));
  }
  return std::exp2(-std::ceil(std::log2(gain * 1.01F)));
}

}  // namespace

Tower::Tower(const Network& network, Precision precision, gpu::Arena& arena)
    : precision_(precision),
      nonlinearity_(nonlinearity_of(network.activation)),
      stem_(network.stem, precision, arena, 1, kStemInputs) {
  for (const Block& block : network.blocks) {
    const float scale =
        block.se && precision == Precision::fp16 && !arena.measuring() ? overflow_free_scale(block.second) : 1;
    DeviceBlock& loaded = blocks_.emplace_back(
        DeviceBlock{{block.first, precision, arena}, {block.second, precision, arena, scale}, {}, {}});
    if (!block.se) continue;
    const int hidden = round_up(block.se->squeeze.outputs + 1, gpu::kRowAlignment);
    loaded.squeeze = {arena.measuring() ? Dense{} : squeeze_of_input(block.second, block.se->squeeze, channels()),
                      kSquares * channels(), hidden, precision, arena};
    loaded.excite = {gpu::padded_excitation(block.se->excite, channels()), hidden, 2 * channels(), precision, arena};
    widest_hidden_ = std::max(widest_hidden_, hidden);
  }
  if (const auto* policy = std::get_if<ConvolutionPolicy>(&network.policy)) {
    policy_ = {{policy->first, precision, arena}, {policy->second, precision, arena}};
  }
}

int Tower::widest_step() const {
  return std::max({kSquares * channels(), kSquares * kStemInputs, summary_size(), widest_hidden_});
}

Tower::Buffers Tower::allocate(int capacity, gpu::Arena& arena) const {
  const auto zeros = [&](size_t per_board) { return arena.zeros(capacity * per_board, precision_); };
  const size_t width = channels();
  const bool excites = widest_hidden_ > 0;
  return {zeros(size_t{kSquares} * kStemInputs),
          zeros(kSquares * width),
          zeros(kSquares * width),
          zeros(excites ? kSquares * width : 0),
          zeros(widest_hidden_),
          zeros(excites ? (gate_group() + 1) * width : 0),
          zeros(summary_size())};
}

void Tower::enqueue(const LibrarySteps& steps, const LibrarySteps& aside, const Buffers& buffers, int boards) const {
  steps.convolve(stem_, buffers.planes, buffers.trunk, false, nonlinearity_, boards);
  gpu::Matrix summary{buffers.summaries, summary_size()};
  for (const DeviceBlock& block : blocks_) {
    steps.convolve(block.first, buffers.trunk, buffers.inner, false, nonlinearity_, boards);
    aside.follow(steps);
    if (block.squeeze.outputs > 0) {
      excite(aside, block, buffers, summary, boards);
      steps.convolve(block.second, buffers.inner, buffers.branch, false, Nonlinearity::none, boards);
      steps.follow(aside);
      close_block(steps, aside, block, buffers, summary, boards);
    } else {
      if (precision_ == Precision::fp16) aside.pool(buffers.inner, summary, channels(), boards);
      steps.convolve(block.second, buffers.inner, buffers.trunk, true, nonlinearity_, boards);
      steps.follow(aside);
    }
    summary.values = summary.values + size_t{2} * channels();
  }
}

void Tower::enqueue_policy(const LibrarySteps& steps, const Buffers& buffers, DeviceArray policy, int boards) const {
  if (policy_.empty()) return;
  steps.convolve(policy_.front(), buffers.trunk, buffers.inner, false, nonlinearity_, boards);
  steps.convolve(policy_.back(), buffers.inner, policy, false, Nonlinearity::none, boards);
}

/// A gate's diagonal matrix is mostly zeros, so narrow ones are read sooner.
int Tower::gate_group() const {
  int group = std::min(kNarrowestGateGroup, channels());
  while (channels() % group != 0) group += gpu::kRowAlignment;
  return group;
}

void Tower::excite(const LibrarySteps& steps, const DeviceBlock& block, const Buffers& buffers,
                   const gpu::Matrix& scales, int boards) const {
  gpu::Product squeeze = block.squeeze.product(buffers.inner, buffers.hidden, boards);
  squeeze.scale = 1.F / kSquares;
  steps.affine(squeeze, block.squeeze.bias, 0, nonlinearity_);
  gpu::Product excite = block.excite.product(buffers.hidden, {}, boards);
  excite.result = scales;
  steps.affine(excite, block.excite.bias, 0, Nonlinearity::none);
  steps.sigmoid_to_diagonals(scales, buffers.diagonals, channels(), gate_group(), boards);
}

/// The gates are applied as diagonal matrices. That is more arithmetic than scaling, but gates, offsets, skip and ReLU
/// then take one pass over the activations where cuDNN would take four.
void Tower::close_block(const LibrarySteps& steps, const LibrarySteps& aside, const DeviceBlock& block,
                        const Buffers& buffers, const gpu::Matrix& scales, int boards) const {
  const int width = channels();
  const int group = gate_group();
  const bool relu = nonlinearity_ == Nonlinearity::relu;
  const bool on_both = group < width;
  if (on_both) aside.follow(steps);
  for (int first = 0; first < width; first += group) {
    const gpu::Matrix gates{buffers.diagonals + static_cast<size_t>(first) * (group + 1), group,
                            int64_t{width} * (group + 1)};
    const gpu::Matrix trunk = gpu::per_board(buffers.trunk, width, first);
    (on_both && first / group % 2 == 1 ? aside : steps)
        .affine({kSquares, group, group, boards, gpu::per_board(buffers.branch, width, first), gates, trunk,
                 1 / block.second.scale, trunk.values},
                scales.values + width + first, scales.stride, relu ? nonlinearity_ : Nonlinearity::none);
  }
  if (on_both) steps.follow(aside);
  if (!relu) steps.activate({buffers.trunk, width}, boards * kSquares, width, nonlinearity_);
}

void Tower::watch(const LibrarySteps& aside, const Buffers& buffers, int boards) const {
  aside.watch(buffers.summaries, summary_size(), boards);
}

}  // namespace torre::cudnn

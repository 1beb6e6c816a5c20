#include "network/weights.h"

#include <cmath>
#include <string>
#include <utility>

#include "network/size_limits.h"
#include "network/tensor.h"
#include "platform/formatted.h"

namespace torre {
namespace {

// Field numbers, message by message. A dense layer's bias, like a norm's beta, has the number after its first tensor.
enum WeightsField {
  kStem = 1,
  kBlock = 2,
  kPolicyConvolution = 3,
  kPolicyDense = 4,
  kValueConvolution = 6,  // followed by the head's two dense layers
  kFirstPolicyConvolution = 11,
  kMovesLeftConvolution = 12,  // likewise
  kPolicyQuery = 17,
  kPolicyKey = 19,
  kPolicyEncoder = 21,
  kPromotion = 22,
  kPolicyEncoderHeads = 24,
};
enum BlockField { kFirstConvolution = 1, kSecondConvolution = 2, kSqueezeExcitation = 3 };
enum ConvolutionField { kFilters = 1, kBias = 2, kMean = 3, kVariance = 4, kGamma = 5, kBeta = 6 };
enum DensePairField { kFirstDense = 1, kSecondDense = 3 };
enum EncoderField { kAttention = 1, kFirstNorm = 2, kFeedForward = 4, kSecondNorm = 5 };
enum AttentionField { kQuery = 1, kKey = 3, kValue = 5, kOutput = 7, kSmolgen = 9, kLastPositionEncoding = 12 };

constexpr double kBatchNormEpsilon = 1e-5;
// An exporter that stores deviation^2 - epsilon can round a dead channel's variance to just under zero.
constexpr float kLeastVariance = -1e-8F;

/// How many outputs a layer may have.
struct Width {
  int least;
  int most;
};

constexpr Width exactly(int width) { return {width, width}; }
constexpr Width up_to(int width) { return {1, width}; }

std::vector<float> decode_or(const Tensor& tensor, int count, float absent) {
  return tensor.empty() ? std::vector<float>(count, absent) : tensor.decode(count);
}

/// Applies the layer's batch norm to `bias`, and returns what it multiplies each output's weights by.
std::vector<float> fold_batch_norm(const Message& layer, std::vector<float>& bias) {
  const int outputs = static_cast<int>(bias.size());
  std::vector<float> scales(outputs, 1);
  const Tensor stored_mean(layer.child(kMean, "batch-norm mean"));
  if (stored_mean.empty()) return scales;

  const Tensor stored_variance(layer.child(kVariance, "batch-norm variance"));
  const std::vector<float> mean = stored_mean.decode(outputs);
  const std::vector<float> variance = stored_variance.decode(outputs);
  const std::vector<float> gamma = decode_or(Tensor(layer.child(kGamma, "batch-norm gamma")), outputs, 1);
  const std::vector<float> beta = decode_or(Tensor(layer.child(kBeta, "batch-norm beta")), outputs, 0);
  for (int i = 0; i < outputs; ++i) {
    if (variance[i] < kLeastVariance) {
      stored_variance.fail(formatted("value {} of {} is negative ({})", i + 1, outputs, variance[i]));
    }
    const double scale = gamma[i] / std::sqrt(variance[i] + kBatchNormEpsilon);
    scales[i] = static_cast<float>(scale);
    bias[i] = static_cast<float>(scale * (double{bias[i]} - mean[i]) + beta[i]);
    if (!std::isfinite(bias[i])) layer.fail("a bias is not finite once batch norm is folded in");
  }
  return scales;
}

/// A Convolution, or the Dense that a 1x1 convolution is.
template <typename Layer>
Layer read_folded(const Message& layer, int inputs, int taps, Width width) {
  const Tensor weights(layer.child(kFilters, "weights"));
  const size_t row_size = static_cast<size_t>(inputs) * taps;
  const int outputs = weights.count_rows(row_size, width.least, width.most);
  std::vector<float> bias = decode_or(Tensor(layer.child(kBias, "bias")), outputs, 0);
  const std::vector<float> scales = fold_batch_norm(layer, bias);
  return {inputs, outputs, weights.decode_rows(row_size, scales), std::move(bias)};
}

Convolution read_convolution(const Message& layer, int inputs, Width width) {
  return read_folded<Convolution>(layer, inputs, kTaps, width);
}

Dense read_per_square(const Message& layer, int inputs) {
  return read_folded<Dense>(layer, inputs, 1, up_to(kMaxHeadChannels));
}

Dense read_dense(const Message& parent, int field, const std::string& name, int inputs, Width width) {
  const Tensor weights(parent.child(field, name + ", weights"));
  const int outputs = weights.count_rows(inputs, width.least, width.most);
  return {inputs, outputs, weights.decode(static_cast<size_t>(inputs) * outputs),
          Tensor(parent.child(field + 1, name + ", bias")).decode(outputs)};
}

bool holds_values(const Message& parent, int field) { return !Tensor(parent.child(field, "")).empty(); }

std::optional<SqueezeExcitation> read_squeeze_excitation(const Message& unit, int filters) {
  bool present = false;
  for (int field = kFirstDense; field <= kSecondDense + 1; ++field) present |= holds_values(unit, field);
  if (!present) return std::nullopt;
  SqueezeExcitation se;
  se.squeeze = read_dense(unit, kFirstDense, "first dense layer", filters, up_to(kMaxSeChannels));
  se.excite = read_dense(unit, kSecondDense, "second dense layer", se.squeeze.outputs, exactly(2 * filters));
  return se;
}

Block read_block(const Message& block, int filters) {
  return {read_convolution(block.child(kFirstConvolution, "first convolution"), filters, exactly(filters)),
          read_convolution(block.child(kSecondConvolution, "second convolution"), filters, exactly(filters)),
          read_squeeze_excitation(block.child(kSqueezeExcitation, "squeeze-excitation"), filters)};
}

void require_head(const Message& weights, int first_field, std::string_view head) {
  if (weights.bytes(first_field).empty()) weights.fail(formatted("the {} is missing", head));
}

ScalarHead read_scalar_head(const Message& weights, int field, const std::string& name, int filters, int outputs) {
  require_head(weights, field, name);
  ScalarHead head;
  head.per_square = read_per_square(weights.child(field, name + ", convolution"), filters);
  head.hidden = read_dense(weights, field + 1, name + ", first dense layer", head.per_square.outputs * kSquares,
                           up_to(kMaxHeadHidden));
  head.output = read_dense(weights, field + 3, name + ", second dense layer", head.hidden.outputs, exactly(outputs));
  return head;
}

ClassicalPolicy read_classical_policy(const Message& weights, int filters) {
  require_head(weights, kPolicyConvolution, "classical policy head");
  ClassicalPolicy policy;
  policy.per_square = read_per_square(weights.child(kPolicyConvolution, "policy head, convolution"), filters);
  policy.logits = read_dense(weights, kPolicyDense, "policy head, dense layer", policy.per_square.outputs * kSquares,
                             exactly(kPolicyMoves));
  return policy;
}

ConvolutionPolicy read_convolution_policy(const Message& weights, int filters) {
  require_head(weights, kFirstPolicyConvolution, "convolution policy head");
  const Message first = weights.child(kFirstPolicyConvolution, "policy head, first convolution");
  const Message second = weights.child(kPolicyConvolution, "policy head, second convolution");
  return {read_convolution(first, filters, exactly(filters)),
          read_convolution(second, filters, exactly(kConvolutionPolicyPlanes))};
}

LayerNorm read_layer_norm(const Message& encoder, int field, const std::string& name, int width) {
  return {Tensor(encoder.child(field, name + ", gamma")).decode(width),
          Tensor(encoder.child(field + 1, name + ", beta")).decode(width)};
}

Encoder read_encoder(const Message& message, int width, uint64_t heads) {
  const Message attention = message.child(kAttention, "attention");
  for (int field = kSmolgen; field <= kLastPositionEncoding; ++field) {
    if (!attention.bytes(field).empty()) attention.fail("smolgen and relative position encodings are not supported");
  }
  Encoder encoder;
  encoder.query = read_dense(attention, kQuery, "query", width, up_to(kMaxAttentionWidth));
  const int inner = encoder.query.outputs;
  if (heads == 0 || inner % heads != 0) {
    attention.fail(formatted("a width of {} cannot be split into {} heads", inner, heads));
  }
  encoder.key = read_dense(attention, kKey, "key", width, exactly(inner));
  encoder.value = read_dense(attention, kValue, "value", width, exactly(inner));
  encoder.output = read_dense(attention, kOutput, "output", inner, exactly(width));
  encoder.first_norm = read_layer_norm(message, kFirstNorm, "first norm", width);

  const Message pair = message.child(kFeedForward, "feed-forward");
  encoder.expand = read_dense(pair, kFirstDense, "first dense layer", width, up_to(kMaxFeedForwardWidth));
  encoder.contract = read_dense(pair, kSecondDense, "second dense layer", encoder.expand.outputs, exactly(width));
  encoder.second_norm = read_layer_norm(message, kSecondNorm, "second norm", width);
  return encoder;
}

std::vector<float> read_promotion(const Tensor& tensor, size_t width) {
  constexpr size_t kPieces = 3;
  std::vector<float> rows = tensor.decode((kPieces + 1) * width);
  for (size_t i = 0; i < kPieces * width; ++i) {
    rows[i] += rows[kPieces * width + i % width];
    if (!std::isfinite(rows[i])) tensor.fail("a weight is not finite once the shared row is added");
  }
  rows.resize(kPieces * width);
  return rows;
}

AttentionPolicy read_attention_policy(const Message& weights, int filters) {
  require_head(weights, kPolicyQuery, "attention policy head");
  AttentionPolicy policy;
  policy.embedding = read_dense(weights, kPolicyDense, "policy head, embedding", filters, up_to(kMaxAttentionWidth));
  const int width = policy.embedding.outputs;
  const uint64_t heads = weights.integer(kPolicyEncoderHeads).value_or(0);
  for (const Message& encoder : weights.children(kPolicyEncoder, "policy encoder", kMaxPolicyEncoders)) {
    policy.encoders.push_back(read_encoder(encoder, width, heads));
  }
  if (!policy.encoders.empty()) policy.encoder_heads = static_cast<int>(heads);
  policy.query = read_dense(weights, kPolicyQuery, "policy head, query", width, up_to(kMaxAttentionWidth));
  policy.key = read_dense(weights, kPolicyKey, "policy head, key", width, exactly(policy.query.outputs));
  policy.promotion =
      read_promotion(Tensor(weights.child(kPromotion, "policy head, promotion matrix")), policy.key.outputs);
  return policy;
}

Policy read_policy(const Message& weights, PolicyKind kind, int filters) {
  if (kind == PolicyKind::classical) return read_classical_policy(weights, filters);
  if (kind == PolicyKind::convolution) return read_convolution_policy(weights, filters);
  return read_attention_policy(weights, filters);
}

}  // namespace

void read_weights(const Message& weights, const HeadFormats& heads, Network& network) {
  network.stem = read_convolution(weights.child(kStem, "input convolution"), kInputPlanes, {kMinFilters, kMaxFilters});
  const int filters = network.filters();
  for (const Message& block : weights.children(kBlock, "block", kMaxBlocks)) {
    network.blocks.push_back(read_block(block, filters));
  }
  if (network.blocks.empty()) weights.fail("the network has no residual blocks");
  network.policy = read_policy(weights, heads.policy, filters);
  network.value = read_scalar_head(weights, kValueConvolution, "value head", filters, heads.wdl ? 3 : 1);
  if (heads.moves_left) {
    network.moves_left = read_scalar_head(weights, kMovesLeftConvolution, "moves-left head", filters, 1);
  }
}

}  // namespace torre

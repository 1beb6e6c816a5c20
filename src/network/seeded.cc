#include "network/seeded.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <span>
#include <string_view>

#include "network/size_limits.h"
#include "platform/error.h"
#include "platform/formatted.h"

namespace torre {
namespace {

constexpr int kFirstRulePlane = 104;  // this plane and the later ones are dense, unlike those of the pieces
constexpr int kHeadHidden = 128;

/// Draws layers from SplitMix64. Every value is an integer times a float, so neither the standard library nor fused
/// multiply-add can change it.
class LayerSource {
 public:
  explicit LayerSource(uint64_t seed) : state_(seed) {}

  std::vector<float> around(float mean, float deviation, int count) {
    const float unit = deviation / kDrawDeviation;
    const auto offset = static_cast<int>(mean / unit);
    std::vector<float> values(count);
    for (float& value : values) value = static_cast<float>(offset + static_cast<int16_t>(next())) * unit;
    return values;
  }

  /// Rows sum to zero, so that the positive mean of an activation does not build up from layer to layer.
  std::vector<float> matrix(int outputs, int inputs, float gain) {
    const float unit = gain / std::sqrt(static_cast<float>(inputs)) / kDrawDeviation;
    std::vector<float> weights(static_cast<size_t>(outputs) * inputs);
    std::vector<int16_t> draws(inputs + 3);
    for (int output = 0; output < outputs; ++output) {
      for (int i = 0; i < inputs; i += 4) {
        const uint64_t bits = next();
        for (int part = 0; part < 4; ++part) draws[i + part] = static_cast<int16_t>(bits >> 16 * part);
      }
      const int mean = std::accumulate(draws.begin(), draws.begin() + inputs, 0) / inputs;
      float* row = &weights[static_cast<size_t>(output) * inputs];
      for (int i = 0; i < inputs; ++i) row[i] = static_cast<float>(draws[i] - mean) * unit;
    }
    return weights;
  }

  Dense dense(int inputs, int outputs, float gain, float bias = 0) {
    return {inputs, outputs, matrix(outputs, inputs, gain), around(bias, 0.1F, outputs)};
  }

  Convolution convolution(int inputs, int outputs, float gain) {
    return {inputs, outputs, matrix(outputs, inputs * kTaps, gain), around(0, 0.14F, outputs)};
  }

  LayerNorm norm(int width) { return {around(1, 0.1F, width), around(0, 0.1F, width)}; }

 private:
  static constexpr float kDrawDeviation = 18918.6F;  // of a uniform int16_t

  uint64_t next() {
    uint64_t bits = state_ += 0x9e3779b97f4a7c15;
    bits = (bits ^ bits >> 30) * 0xbf58476d1ce4e5b9;
    bits = (bits ^ bits >> 27) * 0x94d049bb133111eb;
    return bits ^ bits >> 31;
  }

  uint64_t state_;
};

void require_within(std::string_view name, int value, int least, int most) {
  if (value < least || value > most) {
    throw UsageError(formatted("a network has {} to {} {}, not {}", least, most, name, value));
  }
}

void validate(const NetworkRecipe& recipe) {
  require_within("filters", recipe.filters, kMinFilters, kMaxFilters);
  require_within("blocks", recipe.blocks, 1, kMaxBlocks);
  require_within("squeeze-excitation channels", recipe.se_channels, 0, kMaxSeChannels);
  require_within("policy encoders", recipe.policy_encoders, 0, kMaxPolicyEncoders);
  const size_t block_bytes = 2 * sizeof(uint16_t) * kTaps * recipe.filters * recipe.filters;
  if (recipe.blocks * block_bytes > kMaxUnpackedBytes) {
    throw UsageError(formatted("a network of {} filters has at most {} blocks, not {}", recipe.filters,
                               kMaxUnpackedBytes / block_bytes, recipe.blocks));
  }
}

Convolution draw_stem(LayerSource& source, const NetworkRecipe& recipe) {
  Convolution stem = source.convolution(kInputPlanes, recipe.filters, 12);
  const bool counts_plies = recipe.input_format <= InputFormat::canonical;
  for (size_t i = 0; i < stem.weights.size(); ++i) {
    const size_t plane = i / kTaps % kInputPlanes;
    if (plane >= kFirstRulePlane) stem.weights[i] *= plane == kFiftyMovePlane && counts_plies ? 0.003F : 0.3F;
  }
  return stem;
}

Block draw_block(LayerSource& source, const NetworkRecipe& recipe) {
  const int filters = recipe.filters;
  const int squeezed = recipe.se_channels;
  // The branches' variances add up over the tower, and squeeze-excitation halves a branch on average.
  const float branch_gain = (squeezed > 0 ? 2.8F : 1.4F) / std::sqrt(static_cast<float>(recipe.blocks));
  Block block{source.convolution(filters, filters, 1.4F), source.convolution(filters, filters, branch_gain), {}};
  if (squeezed > 0) block.se = {source.dense(filters, squeezed, 1), source.dense(squeezed, 2 * filters, 0.4F)};
  return block;
}

AttentionPolicy draw_attention_policy(LayerSource& source, int width, int encoders) {
  const auto square = [&](float gain) { return source.dense(width, width, gain); };
  AttentionPolicy policy;
  policy.embedding = square(1);
  for (int i = 0; i < encoders; ++i) {
    policy.encoders.push_back({square(1), square(1), square(1), square(1), source.norm(width),
                               source.dense(width, 2 * width, 1), source.dense(2 * width, width, 1),
                               source.norm(width)});
  }
  policy.encoder_heads = encoders > 0 ? std::gcd(width, 4) : 0;
  policy.query = square(1.6F);
  policy.key = square(1.6F);
  policy.promotion = source.matrix(3, width, 0.7F);
  return policy;
}

Policy draw_policy(LayerSource& source, const NetworkRecipe& recipe) {
  const int filters = recipe.filters;
  if (recipe.policy == PolicyKind::classical) {
    return ClassicalPolicy{source.dense(filters, 2, 1), source.dense(2 * kSquares, kPolicyMoves, 2)};
  }
  if (recipe.policy == PolicyKind::convolution) {
    return ConvolutionPolicy{source.convolution(filters, filters, 1),
                             source.convolution(filters, kConvolutionPolicyPlanes, 3)};
  }
  return draw_attention_policy(source, filters, recipe.policy_encoders);
}

ScalarHead draw_scalar_head(LayerSource& source, int filters, int most_channels, int outputs, float gain, float bias) {
  const int channels = std::min(most_channels, filters / 4);
  return {source.dense(filters, channels, 1), source.dense(channels * kSquares, kHeadHidden, 1.4F),
          source.dense(kHeadHidden, outputs, gain, bias)};
}

}  // namespace

Network seeded_network(const NetworkRecipe& recipe) {
  validate(recipe);
  LayerSource source(recipe.seed);
  Network network;
  network.provenance.source = formatted("untrained {}x{} (seed {})", recipe.blocks, recipe.filters, recipe.seed);
  network.input_format = recipe.input_format;
  network.activation = recipe.activation;
  network.stem = draw_stem(source, recipe);
  for (int i = 0; i < recipe.blocks; ++i) network.blocks.push_back(draw_block(source, recipe));
  network.policy = draw_policy(source, recipe);
  network.value = draw_scalar_head(source, recipe.filters, 32, recipe.wdl ? 3 : 1, 1, 0);
  if (recipe.moves_left) network.moves_left = draw_scalar_head(source, recipe.filters, 8, 1, 20, 60);
  return network;
}

}  // namespace torre

#include "backend/cpu/policy_head.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>
#include <vector>

#include "backend/cpu/layers.h"
#include "backend/softmax.h"
#include "network/policy_map.h"

namespace torre::cpu {
namespace {

class ClassicalHead final : public PolicyHead {
 public:
  ClassicalHead(const Kernels& kernels, const ClassicalPolicy& policy, Nonlinearity act)
      : kernels_(kernels), per_square_(kernels, policy.per_square), logits_(policy.logits), act_(act) {}

  int widest() const override { return per_square_.outputs(); }

  void score(std::span<const uint16_t> moves, const Boards& boards, float* logits) const override {
    float* flat = boards.branch.data;
    per_square_.apply_flat(boards.trunk, act_, boards.scratch[0], flat);
    for (const size_t move : moves) {
      *logits++ = logits_.bias[move] + kernels_.dot(&logits_.weights[move * logits_.inputs], flat, logits_.inputs);
    }
  }

 private:
  const Kernels& kernels_;
  FlatteningLayer per_square_;
  const Dense& logits_;
  Nonlinearity act_;
};

/// The tower has already run this head's first convolution. Of the second's 5,120 outputs, a position needs about 30.
class ConvolutionHead final : public PolicyHead {
 public:
  ConvolutionHead(const Kernels& kernels, const Convolution& layer)
      : kernels_(kernels), layer_(layer), weights_(layer.weights.size()) {
    const float* weight = layer.weights.data();
    for (int plane = 0; plane < layer.outputs; ++plane) {
      for (int input = 0; input < layer.inputs; ++input) {
        for (int tap = 0; tap < kTaps; ++tap) filter(plane, tap)[input] = *weight++;
      }
    }
  }

  int widest() const override { return layer_.inputs; }

  void score(std::span<const uint16_t> moves, const Boards& boards, float* logits) const override {
    const auto& meanings = policy_moves();
    for (const uint16_t index : moves) {
      const PolicyMove& move = meanings[index];
      float logit = layer_.bias[move.convolution_plane];
      for (int tap = 0; tap < kTaps; ++tap) {
        const int rank = move.from / 8 + tap / 3 - 1;
        const int file = move.from % 8 + tap % 3 - 1;
        if (rank < 0 || rank > 7 || file < 0 || file > 7) continue;
        logit += kernels_.dot(filter(move.convolution_plane, tap), boards.branch.row(8 * rank + file), layer_.inputs);
      }
      *logits++ = logit;
    }
  }

 private:
  float* filter(size_t plane, int tap) const { return weights_.data() + (plane * kTaps + tap) * layer_.inputs; }

  const Kernels& kernels_;
  const Convolution& layer_;
  Buffer weights_;  // [plane][tap][input]
};

void normalise(const LayerNorm& norm, Matrix from, Matrix to) {
  const size_t width = norm.gamma.size();
  for (int square = 0; square < kSquares; ++square) {
    const float* x = from.row(square);
    const double mean = std::accumulate(x, x + width, 0.0) / static_cast<double>(width);
    double squares = 0;
    for (size_t c = 0; c < width; ++c) squares += (x[c] - mean) * (x[c] - mean);
    const double scale = 1 / std::sqrt(squares / static_cast<double>(width) + kLayerNormEpsilon);
    for (size_t c = 0; c < width; ++c) {
      to.row(square)[c] = static_cast<float>((x[c] - mean) * scale) * norm.gamma[c] + norm.beta[c];
    }
  }
}

class PackedEncoder {
 public:
  PackedEncoder(const Kernels& kernels, const Encoder& encoder, int heads)
      : kernels_(kernels),
        encoder_(encoder),
        depth_(encoder.query.outputs / heads),
        query_(kernels, encoder.query),
        key_(kernels, encoder.key),
        value_(kernels, encoder.value),
        output_(kernels, encoder.output),
        expand_(kernels, encoder.expand),
        contract_(kernels, encoder.contract) {}

  int widest() const { return std::max(query_.outputs(), expand_.outputs()); }

  void apply(Matrix embedding, const std::array<Matrix, 4>& scratch) const {
    const auto [queries, keys, values, mixed] = scratch;
    query_.apply(embedding, kSquares, queries);
    key_.apply(embedding, kSquares, keys);
    value_.apply(embedding, kSquares, values);
    for (int first = 0; first < query_.outputs(); first += depth_) {
      attend(queries.from_column(first), keys.from_column(first), values.from_column(first), mixed.from_column(first));
    }
    const Matrix sum = scratch[0];
    const Matrix expanded = scratch[1];
    output_.apply(mixed, kSquares, sum, Nonlinearity::none, embedding);
    normalise(encoder_.first_norm, sum, embedding);
    expand_.apply(embedding, kSquares, expanded, Nonlinearity::selu);
    contract_.apply(expanded, kSquares, sum, Nonlinearity::none, embedding);
    normalise(encoder_.second_norm, sum, embedding);
  }

 private:
  /// One head, whose channels are the first of each matrix.
  void attend(Matrix queries, Matrix keys, Matrix values, Matrix mixed) const {
    for (int from = 0; from < kSquares; ++from) {
      std::array<float, kSquares> weights{};
      for (int to = 0; to < kSquares; ++to) weights[to] = kernels_.dot(queries.row(from), keys.row(to), depth_);
      softmax(weights, 1 / std::sqrt(static_cast<float>(depth_)));
      float* sum = mixed.row(from);
      std::fill_n(sum, depth_, 0.0F);
      for (int to = 0; to < kSquares; ++to) {
        for (int c = 0; c < depth_; ++c) sum[c] += weights[to] * values.row(to)[c];
      }
    }
  }

  const Kernels& kernels_;
  const Encoder& encoder_;
  int depth_;
  PackedDense query_;
  PackedDense key_;
  PackedDense value_;
  PackedDense output_;
  PackedDense expand_;
  PackedDense contract_;
};

class AttentionHead final : public PolicyHead {
 public:
  AttentionHead(const Kernels& kernels, const AttentionPolicy& policy)
      : kernels_(kernels),
        promotion_(policy.promotion),
        embedding_(kernels, policy.embedding),
        query_(kernels, policy.query),
        key_(kernels, policy.key) {
    for (const Encoder& encoder : policy.encoders) encoders_.emplace_back(kernels, encoder, policy.encoder_heads);
  }

  int widest() const override {
    int channels = std::max(embedding_.outputs(), key_.outputs());
    for (const PackedEncoder& encoder : encoders_) channels = std::max(channels, encoder.widest());
    return channels;
  }

  void score(std::span<const uint16_t> moves, const Boards& boards, float* logits) const override {
    const Matrix embedding = boards.branch;
    embedding_.apply(boards.trunk, kSquares, embedding, Nonlinearity::selu);
    for (const PackedEncoder& encoder : encoders_) encoder.apply(embedding, boards.scratch);

    const Matrix queries = boards.scratch[0];
    const Matrix keys = boards.scratch[1];
    query_.apply(embedding, kSquares, queries);
    key_.apply(embedding, kSquares, keys);
    const int width = key_.outputs();
    const float scale = 1 / std::sqrt(static_cast<float>(width));
    for (const uint16_t index : moves) {
      const PolicyMove& move = policy_moves()[index];
      float logit = kernels_.dot(queries.row(move.from), keys.row(move.to), width) * scale;
      if (move.promotion != PolicyMove::kNoPromotion) {
        logit += kernels_.dot(&promotion_[size_t{move.promotion} * width], keys.row(move.to), width);
      }
      *logits++ = logit;
    }
  }

 private:
  const Kernels& kernels_;
  std::span<const float> promotion_;
  PackedDense embedding_;
  std::vector<PackedEncoder> encoders_;
  PackedDense query_;
  PackedDense key_;
};

}  // namespace

std::unique_ptr<const PolicyHead> make_policy_head(const Kernels& kernels, const Network& network) {
  if (const auto* policy = std::get_if<ClassicalPolicy>(&network.policy)) {
    return std::make_unique<ClassicalHead>(kernels, *policy, nonlinearity_of(network.activation));
  }
  if (const auto* policy = std::get_if<AttentionPolicy>(&network.policy)) {
    return std::make_unique<AttentionHead>(kernels, *policy);
  }
  return std::make_unique<ConvolutionHead>(kernels, std::get<ConvolutionPolicy>(network.policy).second);
}

}  // namespace torre::cpu

#include "backend/gpu/policy_head.h"

#include <algorithm>
#include <cmath>

#include "network/policy_map.h"
#include "platform/rounding.h"

namespace torre::gpu {
namespace {

// An attention table is [from-square][to-square], then these rows of [promotion piece][to-square], padding included.
constexpr int kPromotionRows = kRowAlignment;

}  // namespace

PolicyHead::PolicyHead(const Network& network, int channels, int planes, Precision precision, Arena& arena)
    : precision_(precision), activation_(nonlinearity_of(network.activation)), table_size_(kSquares * planes) {
  if (const auto* classical = std::get_if<ClassicalPolicy>(&network.policy)) load(*classical, channels, arena);
  if (const auto* attention = std::get_if<AttentionPolicy>(&network.policy)) load(*attention, channels, arena);

  for (const PolicyMove& move : policy_moves()) {
    int main = static_cast<int>(places_.size());
    int extra = -1;
    if (kind_ == PolicyKind::convolution) main = move.from * planes + move.convolution_plane;
    if (kind_ == PolicyKind::attention) {
      main = move.from * kSquares + move.to;
      if (move.promotion != PolicyMove::kNoPromotion) extra = (kSquares + move.promotion) * kSquares + move.to;
    }
    places_.push_back({static_cast<int16_t>(main), static_cast<int16_t>(extra)});
  }
}

void PolicyHead::load(const ClassicalPolicy& policy, int channels, Arena& arena) {
  kind_ = PolicyKind::classical;
  table_size_ = round_up(kPolicyMoves, kRowAlignment);
  const int features = round_up(policy.per_square.outputs, kRowAlignment);
  embedding_ = {policy.per_square, channels, features, precision_, arena};
  last_ = {channels_last(policy.logits, 0, features), kSquares * features, table_size_, precision_, arena};
}

void PolicyHead::load(const AttentionPolicy& policy, int channels, Arena& arena) {
  kind_ = PolicyKind::attention;
  table_size_ = (kSquares + kPromotionRows) * kSquares;
  heads_ = policy.encoders.empty() ? 0 : policy.encoder_heads;
  const auto dense = [&](const Dense& layer) { return DeviceDense(layer, precision_, arena); };
  const auto norm = [&](const LayerNorm& layer) {
    return DeviceNorm{arena.upload(layer.gamma, layer.gamma.size(), precision_),
                      arena.upload(layer.beta, layer.beta.size(), precision_)};
  };
  embedding_ = {policy.embedding, channels, policy.embedding.outputs, precision_, arena};
  for (const Encoder& encoder : policy.encoders) {
    encoders_.push_back({dense(side_by_side({&encoder.query, &encoder.key, &encoder.value})), encoder.key.outputs,
                         dense(encoder.output), norm(encoder.first_norm), dense(encoder.expand),
                         dense(encoder.contract), norm(encoder.second_norm)});
  }
  last_ = dense(side_by_side({&policy.query, &policy.key}));
  promotion_ = arena.upload(policy.promotion, size_t{kPromotionRows} * policy.key.outputs, precision_);
}

int PolicyHead::wide_size() const {
  int widest = kind_ == PolicyKind::attention ? last_.outputs : 0;
  for (const DeviceEncoder& encoder : encoders_) {
    widest = std::max({widest, encoder.query_key_value.outputs, encoder.expand.outputs});
  }
  return kSquares * widest;
}

int PolicyHead::attended_size() const {
  int widest = 0;
  for (const DeviceEncoder& encoder : encoders_) widest = std::max(widest, encoder.output.inputs);
  return kSquares * widest;
}

int PolicyHead::widest_step() const {
  return std::max({table_size_, kSquares * embedding_.outputs, wide_size(), heads_ * kSquares * kSquares});
}

PolicyHead::Buffers PolicyHead::allocate(int capacity, Arena& arena, DeviceArray table) const {
  const auto zeros = [&](size_t per_board) { return arena.zeros(capacity * per_board, precision_); };
  const int embedding = kSquares * embedding_.outputs;
  return {table,
          zeros(embedding),
          zeros(encoders_.empty() ? 0 : embedding),
          zeros(wide_size()),
          zeros(size_t{kSquares} * kSquares * heads_),
          zeros(attended_size())};
}

void PolicyHead::enqueue(const Steps& steps, DeviceArray trunk, const Buffers& buffers, int boards) const {
  if (kind_ == PolicyKind::convolution) return;
  const int squares = boards * kSquares;
  steps.dense(embedding_.product(trunk, buffers.embedding, squares), embedding_.bias,
              kind_ == PolicyKind::classical ? activation_ : Nonlinearity::selu, boards);
  if (kind_ == PolicyKind::classical) {
    steps.dense(last_.product(buffers.embedding, buffers.table, boards), last_.bias, Nonlinearity::none, boards);
    return;
  }
  for (const DeviceEncoder& encoder : encoders_) enqueue_encoder(steps, encoder, buffers, boards);
  steps.dense(last_.product(buffers.embedding, buffers.wide, squares), last_.bias, Nonlinearity::none, boards);
  enqueue_attention_logits(steps.blas(), buffers, boards);
}

void PolicyHead::enqueue_encoder(const Steps& steps, const DeviceEncoder& encoder, const Buffers& buffers,
                                 int boards) const {
  const auto dense = [&](const DeviceDense& layer, DeviceArray from, Nonlinearity nonlinearity) {
    steps.dense(layer.product(from, buffers.wide, boards * kSquares), layer.bias, nonlinearity, boards);
  };
  const auto add_and_normalize = [&](const DeviceDense& layer, DeviceArray from, const DeviceNorm& norm) {
    Product product = layer.product(from, buffers.sum, boards * kSquares);
    product.addend = buffers.embedding;
    steps.dense(product, layer.bias, Nonlinearity::none, boards);
    steps.normalize(buffers.sum, buffers.embedding, norm.gamma, norm.beta, layer.outputs, boards);
  };

  dense(encoder.query_key_value, buffers.embedding, Nonlinearity::none);
  const int width = encoder.query_key_value.outputs;
  const int key_depth = encoder.key_width / heads_;
  const int value_depth = encoder.output.inputs / heads_;
  const auto scores = [&](int head) { return per_board(buffers.scores, heads_ * kSquares, head * kSquares); };
  for (int head = 0; head < heads_; ++head) {
    steps.blas().multiply({kSquares, kSquares, key_depth, boards, per_board(buffers.wide, width, head * key_depth),
                           per_board(buffers.wide, width, encoder.key_width + head * key_depth), scores(head),
                           1 / std::sqrt(static_cast<float>(key_depth))});
  }
  steps.softmax(buffers.scores, boards * kSquares * heads_, boards);
  for (int head = 0; head < heads_; ++head) {
    Matrix values = per_board(buffers.wide, width, 2 * encoder.key_width + head * value_depth);
    values.transposed = true;
    steps.blas().multiply({kSquares, value_depth, kSquares, boards, scores(head), values,
                           per_board(buffers.attended, encoder.output.inputs, head * value_depth)});
  }
  add_and_normalize(encoder.output, buffers.attended, encoder.first_norm);

  dense(encoder.expand, buffers.embedding, Nonlinearity::selu);
  add_and_normalize(encoder.contract, buffers.wide, encoder.second_norm);
}

void PolicyHead::enqueue_attention_logits(const Blas& blas, const Buffers& buffers, int boards) const {
  const int depth = last_.outputs / 2;
  const Matrix queries = per_board(buffers.wide, last_.outputs);
  const Matrix keys = per_board(buffers.wide, last_.outputs, depth);
  const auto table_from = [&](size_t row) { return Matrix{buffers.table + row * kSquares, kSquares, table_size_}; };
  blas.multiply(
      {kSquares, kSquares, depth, boards, queries, keys, table_from(0), 1 / std::sqrt(static_cast<float>(depth))});
  blas.multiply({kPromotionRows, kSquares, depth, boards, {promotion_, depth}, keys, table_from(kSquares)});
}

}  // namespace torre::gpu

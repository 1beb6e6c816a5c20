#pragma once

#include <vector>

#include "backend/gpu/layers.h"

namespace torre::gpu {

/// Turns the tower's output into a table of logits for each board. For a convolution policy it only describes the
/// table, [square][plane], which the tower's last layers write.
class PolicyHead {
 public:
  struct Buffers {
    DeviceArray table;
    DeviceArray embedding;
    DeviceArray sum;  // an encoder's skip connection, before its norm
    DeviceArray wide;
    DeviceArray scores;
    DeviceArray attended;
  };

  /// The tower's output has `channels` channels, and a convolution policy's has `planes`; both include padding.
  PolicyHead(const Network& network, int channels, int planes, Precision precision, Arena& arena);

  int table_size() const { return table_size_; }

  /// Indexed by policy index.
  const std::vector<LogitPlace>& places() const { return places_; }

  /// The most numbers that a board has in the output of any step.
  int widest_step() const;

  /// `table` has room for `capacity` tables.
  Buffers allocate(int capacity, Arena& arena, DeviceArray table) const;
  void enqueue(const Steps& steps, DeviceArray trunk, const Buffers& buffers, int boards) const;

 private:
  struct DeviceNorm {
    DeviceArray gamma;
    DeviceArray beta;
  };

  struct DeviceEncoder {
    DeviceDense query_key_value;
    int key_width = 0;
    DeviceDense output;
    DeviceNorm first_norm;
    DeviceDense expand;
    DeviceDense contract;
    DeviceNorm second_norm;
  };

  void load(const ClassicalPolicy& policy, int channels, Arena& arena);
  void load(const AttentionPolicy& policy, int channels, Arena& arena);
  void enqueue_encoder(const Steps& steps, const DeviceEncoder& encoder, const Buffers& buffers, int boards) const;
  void enqueue_attention_logits(const Blas& blas, const Buffers& buffers, int boards) const;
  int wide_size() const;
  int attended_size() const;

  PolicyKind kind_ = PolicyKind::convolution;
  Precision precision_;
  Nonlinearity activation_;
  int table_size_ = 0;
  std::vector<LogitPlace> places_;
  DeviceDense embedding_;  // the first layer of either kind, on each square
  DeviceDense last_;       // the logits, or the queries beside the keys
  std::vector<DeviceEncoder> encoders_;
  int heads_ = 0;
  DeviceArray promotion_;
};

}  // namespace torre::gpu

#pragma once

// Which kernels run a chunk: a value, worked out from plain facts with no GPU.

#include <algorithm>
#include <optional>
#include <string>
#include <vector>

#include "backend/cuda/cost_model.h"
#include "backend/cuda/product_layout.h"
#include "backend/options.h"
#include "network/network.h"

namespace torre::cuda {

inline constexpr int kWinogradPoints = 36;
inline constexpr int kMostTransformPairs = 128;
inline constexpr int kSplitParts = 3;           // halves that stand for an fp32 number; see split_numbers.cuh
inline constexpr int kMostSplitChannels = 512;  // a board's blocks are then one cluster

/// How a Winograd transform shares out one board: `blocks` blocks each take 2 * `pairs` channels.
struct TransformPlan {
  int blocks = 1;
  int pairs = 0;
  bool squeezes_apart = false;  // the blocks cannot meet, so the squeeze has a launch of its own
};

class Planner {
 public:
  /// Throws Error if `options` force kernels that cannot run this network on this GPU.
  Planner(const DeviceFacts& device, const Network& network, Precision precision, const BackendOptions& options);

  /// The tower's width, padded.
  int channels() const { return channels_; }

  int largest_chunk() const { return static_cast<int>(plans_.size()); }
  int chunk_for(int batch, int capacity) const;
  const TowerPlan& tower(int chunk) const { return plans_[chunk - 1]; }

  template <class Kind>
  bool runs(int chunk) const {
    return std::holds_alternative<Kind>(tower(chunk));
  }

  /// The largest chunk up to `capacity` that runs on this kind of tower, or 0.
  template <class Kind>
  int largest_on(int capacity) const {
    int chunk = std::min(capacity, largest_chunk());
    while (chunk > 0 && !runs<Kind>(chunk)) --chunk;
    return chunk;
  }

  int piece_of(int chunk) const;

  /// How many boards run when only the first `count` of a chunk are wanted.
  int boards_for(int count, int chunk) const;

  /// Whether the value head's large layer goes to multiply_few_boards(), not to cuBLAS.
  bool has_few_boards(int chunk) const;

  /// How many such chunks can run at once without pushing each other out of the L2 cache; 0 for any number.
  int most_at_once(int boards, int chunk) const;

  resident::SharedLayout layout(const ResidentPlan& plan) const;

  /// Whether the Winograd kernels multiply with the sm_90a product, not with cuBLAS.
  bool has_own_product() const { return has_own_product_; }

  /// Whether they multiply fp32 numbers on tensor cores, as split_numbers.cuh has it.
  bool splits_numbers() const { return splits_numbers_; }

  product::SharedLayout product_layout(int inputs, int slice) const;
  TransformPlan transform(int channels, int se_hidden, int boards) const;

  std::string describe(int chunk) const;

 private:
  std::vector<TowerPlan> possible_plans(const Network& network, const KernelOptions& options) const;
  std::optional<SpreadPlan> spread_plan(const KernelOptions& options) const;
  void add_sm90a_plans(const Network& network, const KernelOptions& options, std::vector<TowerPlan>& plans) const;
  bool allows(const KernelOptions& options, const TowerPlan& plan) const;

  DeviceFacts device_;
  int channels_;
  CostModel costs_;
  bool convolution_policy_;
  bool warp_products_;  // fp16, and the kernels have mma.sync
  bool has_own_product_;
  bool splits_numbers_;
  int bulk_chunk_ = 0;  // the chunk size with the best throughput
  std::vector<TowerPlan> plans_;
};

}  // namespace torre::cuda

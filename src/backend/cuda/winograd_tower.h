#pragma once

#include <vector>

#include "backend/cuda/winograd_kernels.h"
#include "backend/gpu/blas.h"
#include "network/network.h"

namespace torre::cuda {

/// The stem, the blocks and a convolution policy, each layer as 36 matrix products and one transform kernel.
class WinogradTower {
 public:
  struct Buffers {
    gpu::DeviceArray transformed;
    gpu::DeviceArray products;
    gpu::DeviceArray partial_sums;
    gpu::DeviceArray units;
  };

  WinogradTower(const Network& network, const Planner& planner, Precision precision, gpu::Arena& arena);

  Buffers allocate(int capacity, gpu::Arena& arena) const;

  /// Writes `trunk`, [board][square][channel], and for a convolution policy `policy`, [board][square][plane].
  void enqueue(const Request* requests, int boards, const Buffers& buffers, gpu::DeviceArray trunk,
               gpu::DeviceArray policy, const gpu::Blas& blas, const Queue& queue) const;

 private:
  enum class Role { stem, inner, closes_block, policy_output };

  struct Layer {
    Role role;
    PointFilters filters;
    const float* bias;
    DeviceSqueezeExcitation se;
  };

  int rows_for(int boards) const;
  void multiply(const PointFilters& filters, const PointArray& from, const PointArray& to, const gpu::Blas& blas,
                const Queue& queue) const;

  const Planner& planner_;
  bool in_place_;  // with torre's own product, not cuBLAS's
  int parts_;      // kSplitParts, or 1
  int widest_;
  Precision precision_;
  Precision operands_;
  Nonlinearity nonlinearity_;
  std::vector<Layer> layers_;
};

}  // namespace torre::cuda

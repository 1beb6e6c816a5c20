#pragma once

#include <vector>

#include "backend/cuda/fourier_kernels.h"
#include "backend/gpu/arena.h"
#include "backend/gpu_facts.h"
#include "network/network.h"

namespace torre::cuda {

/// The stem, the blocks and a convolution policy, each layer as one product kernel and one transform kernel.
class FourierTower {
 public:
  struct Buffers {
    std::array<gpu::DeviceArray, 2> spectra;  // a product goes from one to the other
    gpu::DeviceArray skip;
    unsigned* early_blocks = nullptr;  // [layer]
  };

  FourierTower(const Network& network, int channels, const Gpu& gpu, gpu::Arena& arena);

  Buffers allocate(int capacity, gpu::Arena& arena) const;

  void enqueue_requests(const Request* requests, int boards, const Buffers& buffers, cudaStream_t stream) const;

  /// Follows enqueue_requests(). Writes `trunk`, [board][square][channel], and for a convolution policy `policy`,
  /// [board][square][plane].
  void enqueue(int boards, const Buffers& buffers, gpu::DeviceArray trunk, gpu::DeviceArray policy,
               const Queue& queue) const;

 private:
  struct Layer {
    fourier::FilterLayout shape;
    uint32_t* filters;
    fourier::Transform after;  // what is the same for every launch
  };

  int channels_;
  Gpu gpu_;
  void* basis_;
  std::vector<Layer> layers_;
  size_t trunk_layers_;
};

}  // namespace torre::cuda

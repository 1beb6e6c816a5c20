#pragma once

#include <vector>

#include "backend/cudnn/library_steps.h"

namespace torre::cudnn {

/// The stem, the blocks and a convolution policy.
class Tower {
 public:
  struct Buffers {
    gpu::DeviceArray planes;
    gpu::DeviceArray trunk;
    gpu::DeviceArray inner;
    gpu::DeviceArray branch;
    gpu::DeviceArray hidden;
    gpu::DeviceArray diagonals;
    gpu::DeviceArray summaries;  // [board][block]: gates and offsets, or else the inner layer's means
  };

  Tower(const Network& network, Precision precision, gpu::Arena& arena);

  int channels() const { return stem_.outputs; }

  /// The most numbers that a board has in any step.
  int widest_step() const;

  Buffers allocate(int capacity, gpu::Arena& arena) const;

  /// From buffers.planes to buffers.trunk. The small steps go to `aside`, and run under the convolutions.
  void enqueue(const LibrarySteps& steps, const LibrarySteps& aside, const Buffers& buffers, int boards) const;

  /// From buffers.trunk to `policy`, [board][square][plane], for a convolution policy.
  void enqueue_policy(const LibrarySteps& steps, const Buffers& buffers, gpu::DeviceArray policy, int boards) const;

  /// An overflow stays in the trunk as infinity, or shows in the summaries that `aside` made. The heads watch the
  /// trunk.
  void watch(const LibrarySteps& aside, const Buffers& buffers, int boards) const;

 private:
  struct DeviceBlock {
    DeviceConvolution first;
    DeviceConvolution second;
    gpu::DeviceDense squeeze;  // of the second convolution's input; no outputs in a block without one
    gpu::DeviceDense excite;
  };

  int summary_size() const { return 2 * channels() * static_cast<int>(blocks_.size()); }
  int gate_group() const;
  void excite(const LibrarySteps& steps, const DeviceBlock& block, const Buffers& buffers, const gpu::Matrix& scales,
              int boards) const;
  void close_block(const LibrarySteps& steps, const LibrarySteps& aside, const DeviceBlock& block,
                   const Buffers& buffers, const gpu::Matrix& scales, int boards) const;

  Precision precision_;
  Nonlinearity nonlinearity_;
  DeviceConvolution stem_;
  std::vector<DeviceBlock> blocks_;
  std::vector<DeviceConvolution> policy_;
  int widest_hidden_ = 0;
};

}  // namespace torre::cudnn

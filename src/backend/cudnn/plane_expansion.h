#pragma once

#include <array>
#include <cstdint>
#include <span>

#include "backend/cudnn/library_steps.h"
#include "network/request.h"

namespace torre::cudnn {

/// Expands bit planes to [board][square][kStemInputs] on the GPU with two matrix products. Done on the host, writing
/// and copying 14 kB a position would take longer than a narrow network does.
///
/// From 1024 to 2048 fp16 holds only whole numbers, so storing 1536 + (v + 0.5) / 2^k in it leaves 1536 + R(k), with
/// R(k) that quotient rounded. The first product does so for each rank's byte v and k from 1 to 8. The second takes
/// bit k - 1 of v, which is R(k) less the sum of all later R. Every sum is exact in fp32.
///
/// cuDNN reads bytes as signed, so v is a rank's byte with its top bit inverted.
class PlaneExpansion {
 public:
  PlaneExpansion(int capacity, gpu::Arena& arena);

  void upload(std::span<const Request> requests, cudaStream_t stream);
  void enqueue(const LibrarySteps& steps, const LibrarySteps& aside, gpu::DeviceArray to, int boards) const;

 private:
  /// The bits of fp16 numbers. 256 * first + second is what the fifty-move value adds to its plane of ones.
  using Counter = std::array<uint16_t, 8>;

  std::span<Counter> counters_;
  void* masks_;
  gpu::DeviceArray ranks_;      // 512.5 + v
  gpu::DeviceArray quotients_;  // [board][plane][kColumns]
  gpu::DeviceDense to_quotients_;
  gpu::DeviceArray identity_;
  gpu::DeviceArray to_bits_;
};

}  // namespace torre::cudnn

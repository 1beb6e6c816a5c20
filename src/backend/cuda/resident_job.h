#pragma once

#include "backend/nonlinearity.h"
#include "network/network.h"
#include "platform/rounding.h"

namespace torre::cuda {

inline constexpr int kChannelMultiple = 32;
inline constexpr int kPolicyChannels = round_up(kConvolutionPolicyPlanes, kChannelMultiple);

/// What either resident tower is to do. Its outputs are fp16, [board][square][channel].
struct ResidentJob {
  const Request* requests = nullptr;  // pinned
  int boards = 0;

  int channels = 0;
  int blocks = 0;
  bool excites = false;
  Nonlinearity nonlinearity = Nonlinearity::relu;

  void* features = nullptr;  // of the merged scalar heads
  int feature_channels = 0;
  void* policy = nullptr;  // kPolicyChannels wide, for a convolution policy
  void* trunk = nullptr;   // for any other

  /// The stem and the blocks' convolutions.
  constexpr int tower_layers() const { return 1 + 2 * blocks; }
};

}  // namespace torre::cuda

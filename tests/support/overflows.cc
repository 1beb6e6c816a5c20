#include "support/overflows.h"

#include <algorithm>

#include "network/seeded.h"

namespace torre::test {
namespace {

template <class Layer>
void enlarge(Layer& layer, Layer& next, float factor) {
  for (float& weight : layer.weights) weight *= factor;
  for (float& bias : layer.bias) bias *= factor;
  for (float& weight : next.weights) weight *= 1 / factor;
}

void set_taps_from_channel_0(Convolution& layer, float weight) {
  for (int output = 0; output < layer.outputs; ++output) {
    std::fill_n(&layer.weights[size_t{kTaps} * output * layer.inputs], kTaps, weight);
  }
}

}  // namespace

void scale_inside(Block& block, float factor) { enlarge(block.first, block.second, factor); }

std::vector<Network> overflowing_networks(int filters) {
  constexpr float kFactor = 2e4F;
  std::vector<Network> networks;
  for (const int se_channels : {0, 8}) {
    const Network plain = seeded_network({.blocks = 2, .filters = filters, .se_channels = se_channels});
    scale_inside(networks.emplace_back(plain).blocks[0], 10 * kFactor);
    ScalarHead& value = networks.emplace_back(plain).value;
    enlarge(value.per_square, value.hidden, 5 * kFactor);
    scale_inside(networks.emplace_back(plain).blocks[1], kFactor * kFactor);  // the weights themselves
  }
  return networks;
}

Network network_whose_relu_swallows_an_overflow(int filters) {
  Network network = seeded_network({.blocks = 2, .filters = filters, .se_channels = 0});
  Block& block = network.blocks[0];
  block.first.bias[0] = 6e4F;
  network.stem.bias[0] = 3e4F;
  set_taps_from_channel_0(block.first, 0);
  block.first.weights[4] = 1;
  set_taps_from_channel_0(block.second, -1e-7F);
  std::fill_n(block.second.weights.begin(), kTaps, -1);  // clears channel 0 for the rest of the network
  return network;
}

}  // namespace torre::test

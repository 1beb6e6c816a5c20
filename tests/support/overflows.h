#pragma once

#include <vector>

#include "network/network.h"

namespace torre::test {

/// Multiplies the activations between the block's two layers. With ReLU, its result stays the same.
void scale_inside(Block& block, float factor);

/// ReLU commutes with scaling, so these compute what a plain network does, through numbers that fp16 lacks.
std::vector<Network> overflowing_networks(int filters);

/// The next layer turns the overflow into -infinity everywhere, and its ReLU would make that a plausible zero.
Network network_whose_relu_swallows_an_overflow(int filters);

}  // namespace torre::test

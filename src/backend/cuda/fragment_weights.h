#pragma once

// A layer's small weights, in the forms that fragments.h gives.

#include <span>
#include <vector>

#include "backend/cuda/fragments.h"
#include "backend/gpu/arena.h"
#include "network/network.h"

namespace torre::cuda {

/// `row_of` gives a channel's place among the rows of the kernel's sums.
gpu::Arena::Piece excitation_fragments(const SqueezeExcitation& se, int channels, int (*row_of)(int));

/// `se` may be null.
std::vector<float> padded_biases(std::span<const float> own, const SqueezeExcitation* se, int channels);

}  // namespace torre::cuda

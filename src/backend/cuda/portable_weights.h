#pragma once

#include "backend/cuda/portable_kernel.h"
#include "backend/gpu/arena.h"
#include "network/network.h"

namespace torre::cuda::portable {

/// `features` is the first layer of the merged scalar heads.
Weights upload_weights(const Network& network, const Dense& features, int channels, gpu::Arena& arena);

}  // namespace torre::cuda::portable

#pragma once

#include <memory>

#include "backend/gpu/gpu_backend.h"
#include "network/network.h"

namespace torre::cudnn {

/// The network as cuDNN and cuBLAS calls. It launches none of torre's kernels, so it runs where they have no image.
std::unique_ptr<gpu::Program> load_program(const Network& network, const Gpu& gpu, Precision precision,
                                           gpu::Arena& arena);

}  // namespace torre::cudnn

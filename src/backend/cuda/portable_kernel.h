#pragma once

// The portable resident tower, in fp16. In an image for a card before sm_80 it is empty.

#include "backend/cuda/launch.h"
#include "backend/cuda/portable_layout.h"
#include "backend/cuda/resident_job.h"

namespace torre::cuda::portable {

/// Each array holds its layers in the order of their use, the outputs padded to whole passes of `channels`.
struct Weights {
  const void* filters = nullptr;      // [input group][file offset][output group][u0, u1 or u3][fragment], and a spare
  const void* per_square = nullptr;   // [input group][output group][fragment]
  const void* excitations = nullptr;  // as excitation_fragments() has them
  const float* biases = nullptr;      // as padded_biases() has them
};

void run_tower(const ResidentJob& job, const Weights& weights, int boards_per_block, cudaStream_t stream);

KernelFile inspect_kernel();

/// Raises the kernels' launch limits on the current GPU. They ask for `share` percent of its shared memory.
void prepare_kernels(int shared_bytes, int share);

}  // namespace torre::cuda::portable

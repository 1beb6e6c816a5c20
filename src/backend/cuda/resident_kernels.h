#pragma once

// The sm_90a kernels. In any other image they are empty, so has_sm90a_kernels() must be asked first.

#include "backend/cuda/launch.h"
#include "backend/cuda/tower_plans.h"
#include "backend/gpu/device_array.h"

namespace torre::cuda {

struct ResidentRun : ResidentJob {
  const void* weights = nullptr;  // [stage][slice][Stages::bytes]
  int weight_stages = 0;
  ResidentPlan plan;
  resident::SharedLayout layout;
};

void run_resident_tower(const ResidentRun& run, cudaStream_t stream);

KernelFile inspect_resident_kernels();

/// Whether the image that the current GPU has loaded holds them.
bool has_sm90a_kernels();

/// Raises the kernels' launch limits on the current GPU, and finds how many clusters of each size it runs at once.
ClusterCounts prepare_resident_kernels(int shared_bytes);

}  // namespace torre::cuda

#pragma once

// The spread tower, in fp16. In an image for a card before sm_80 it is empty.

#include "backend/cuda/portable_kernel.h"
#include "backend/cuda/spread_layout.h"
#include "backend/cuda/tower_plans.h"

namespace torre::cuda::portable {

/// `parcels` has parcel_bytes() of zeros, and must be cleared again afterwards.
void run_spread_tower(const ResidentJob& job, const Weights& weights, const SpreadPlan& plan, void* parcels,
                      cudaStream_t stream);

KernelFile inspect_spread_kernel();

/// Raises the kernel's launch limits on the current GPU.
void prepare_spread_kernel(int shared_bytes);

}  // namespace torre::cuda::portable

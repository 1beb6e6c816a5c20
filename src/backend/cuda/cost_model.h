#pragma once

#include "backend/cuda/tower_plans.h"

namespace torre::cuda {

/// How long one layer takes, in nanoseconds. It is fitted to an H100, and scaled to other cards by their number of
/// multiprocessors and the published rate of their tensor cores.
class CostModel {
 public:
  CostModel(const DeviceFacts& device, int channels) : device_(device), channels_(channels) {}

  /// The time rises in steps of so many boards; 0 if this GPU cannot run the plan.
  int wave(const TowerPlan& plan) const;

  /// For one chunk that runs alone; infinite for a chunk whose transformed boards would crowd the cache.
  double time(const TowerPlan& plan, int chunk) const;

  /// The chunk size with the best throughput, and the time for each board when such chunks keep the GPU full.
  int bulk_chunk(const TowerPlan& plan) const;
  double bulk_time(const TowerPlan& plan) const;

 private:
  double time_of(const WinogradPlan& plan, int chunk) const;
  double time_of(const FourierPlan& plan, int chunk) const;
  double time_of(const ResidentPlan& plan, int chunk) const;
  double time_of(const PortablePlan& plan, int chunk) const;
  double time_of(const SpreadPlan& plan, int chunk) const;
  double smallness() const;

  DeviceFacts device_;
  int channels_;
};

}  // namespace torre::cuda

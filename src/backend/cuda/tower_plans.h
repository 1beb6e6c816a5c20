#pragma once

// The ways to run a tower, and the facts that decide among them.

#include <array>
#include <variant>

#include "backend/cuda/resident_layout.h"
#include "backend/gpu_facts.h"

namespace torre::cuda {

/// [size]: how many clusters of that many blocks run at once, when each block takes a whole multiprocessor.
using ClusterCounts = std::array<int, resident::kMostSlices + 1>;

struct DeviceFacts {
  Gpu gpu;
  int compiled_for = 0;        // the capability that the loaded kernels were compiled for
  bool sm90a_kernels = false;  // the loaded image is sm_90a
  ClusterCounts clusters{};
  size_t free_bytes = 0;

  /// Whether the kernels can form clusters and start early.
  bool sm90_code() const { return compiled_for >= kHopper; }
};

struct WinogradPlan {
  bool split = false;  // fp32 on tensor cores

  bool operator==(const WinogradPlan&) const = default;
};

struct FourierPlan {
  bool operator==(const FourierPlan&) const = default;
};

struct ResidentPlan {
  resident::Variant variant;
  int slices = 1;  // blocks that share a board
  int boards = 1;  // of a block

  bool operator==(const ResidentPlan&) const = default;
};

/// The resident tower for cards without wgmma.
struct PortablePlan {
  int boards = 1;  // of a block

  bool operator==(const PortablePlan&) const = default;
};

/// A board on as many multiprocessors as it has groups of channels.
struct SpreadPlan {
  int workers = 1;  // warps of a block that multiply
  int wave = 1;     // boards of one launch

  bool operator==(const SpreadPlan&) const = default;
};

using TowerPlan = std::variant<WinogradPlan, FourierPlan, ResidentPlan, PortablePlan, SpreadPlan>;

/// Of a thread block of a resident or spread tower; 0 for the others.
inline int boards_per_block(const TowerPlan& plan) {
  if (const auto* resident = std::get_if<ResidentPlan>(&plan)) return resident->boards;
  if (std::holds_alternative<SpreadPlan>(plan)) return 1;
  const auto* portable = std::get_if<PortablePlan>(&plan);
  return portable != nullptr ? portable->boards : 0;
}

/// Whether one kernel runs the whole tower, and the first layer of the value heads too.
inline bool is_resident(const TowerPlan& plan) { return boards_per_block(plan) > 0; }

}  // namespace torre::cuda

#include "backend/cuda/cost_model.h"

#include <algorithm>
#include <limits>

#include "backend/cuda/fourier_layout.h"
#include "backend/cuda/portable_layout.h"

namespace torre::cuda {
namespace {

constexpr int kH100Multiprocessors = 132;
constexpr int kWinogradChunk = 128;
constexpr int kWideCublasChunk = 192;  // its products are not made in place, so no size stays in the cache
constexpr int kWidestCachedSplit = 128;
constexpr int kWideSplitChunk =
    4 * kH100Multiprocessors;  // it comes from memory at any size, so it should pay for the filters
constexpr int kFourierChunk = 384;
constexpr int kWidestInLongChunks = 192;
constexpr int kWidestCachedTower = 256;
constexpr double kResidentSlowdown = 1.12;  // at the power limit, or with weights that do not stay in the L2 cache

/// One step of all a block's warpgroups, with its share of the epilogue. A lone warpgroup leaves gaps between its
/// steps; Winograd's leave some even when there are two.
double step_time(const ResidentPlan& plan) {
  const int slice = plan.variant.slice;
  const int warpgroups = plan.boards / plan.variant.boards_per_warpgroup();
  if (plan.variant.winograd) return warpgroups == 1 ? 26 + 0.34 * slice : 23 + 0.67 * slice;
  return warpgroups * std::max(17.0, 2 + 0.295 * slice) + (warpgroups == 1 ? 6.5 : 0);
}

/// One multiprocessor's time for an mma.sync of 16x8x16 and its share of the transform. With fp32 sums, GeForce cards
/// take 8 cycles for the product alone, and an A100 takes 2.
double warp_product_time(const Gpu& gpu) {
  if (gpu.capability == kAmpere) return 2;
  return gpu.capability == kHopper || gpu.capability / 10 == 10 ? 1.4 : 4.5;
}

}  // namespace

int CostModel::wave(const TowerPlan& plan) const {
  const int multiprocessors = device_.gpu.multiprocessors;
  if (const auto* resident = std::get_if<ResidentPlan>(&plan)) {
    return (resident->slices == 1 ? multiprocessors : device_.clusters[resident->slices]) * resident->boards;
  }
  if (const auto* portable = std::get_if<PortablePlan>(&plan)) return multiprocessors * portable->boards;
  if (const auto* spread = std::get_if<SpreadPlan>(&plan)) return spread->wave;
  return std::holds_alternative<FourierPlan>(plan) ? fourier::kTileBoards : bulk_chunk(plan);
}

double CostModel::time(const TowerPlan& plan, int chunk) const {
  if (!is_resident(plan) && chunk > bulk_chunk(plan)) return std::numeric_limits<double>::infinity();
  return std::visit([&](const auto& kind) { return time_of(kind, chunk); }, plan);
}

/// The activations of one Fourier chunk or two Winograd chunks should stay in a large L2 cache, and a narrow tower
/// needs many boards to fill the GPU.
int CostModel::bulk_chunk(const TowerPlan& plan) const {
  if (const auto* winograd = std::get_if<WinogradPlan>(&plan)) {
    if (winograd->split)
      return channels_ > kWidestCachedSplit ? kWideSplitChunk : kWinogradChunk * (kWidestCachedSplit / channels_);
    return channels_ > 256 && !device_.sm90a_kernels ? kWideCublasChunk : kWinogradChunk * std::max(1, 256 / channels_);
  }
  if (std::holds_alternative<FourierPlan>(plan))
    return channels_ <= kWidestInLongChunks ? 2 * kFourierChunk : kFourierChunk;
  return wave(plan);
}

/// Two Winograd chunks run at once, and hide each other's launches.
double CostModel::bulk_time(const TowerPlan& plan) const {
  if (std::holds_alternative<WinogradPlan>(plan)) return smallness() * (50 + 0.001 * channels_ * channels_);
  const double alone = time(plan, bulk_chunk(plan)) / bulk_chunk(plan);
  return std::holds_alternative<ResidentPlan>(plan) ? kResidentSlowdown * alone : alone;
}

double CostModel::smallness() const { return 1.0 * kH100Multiprocessors / device_.gpu.multiprocessors; }

/// Two launches, the filters' way from memory, and each board's way through the cache.
double CostModel::time_of(const WinogradPlan& /*plan*/, int chunk) const {
  const double pairs = smallness() * channels_ * channels_;
  // The sm_90a product's filters come while the launches pass.
  if (device_.sm90a_kernels) {
    return std::max(2800 + 0.028 * pairs, std::max(5700.0, 0.03 * pairs) + chunk * (40 + 0.00068 * pairs));
  }
  const double launches = device_.sm90_code() ? 3300 : 7500;
  return launches + 0.03 * pairs + smallness() * chunk * (25 + 0.27 * channels_);
}

/// Two launches, the filters' way from memory or else the products, and each board's way through the cache. The
/// boards of a tower that takes two rounds no longer fit there.
double CostModel::time_of(const FourierPlan& /*plan*/, int chunk) const {
  const fourier::FilterLayout filters(channels_, channels_);
  const int waves = divide_up(filters.blocks(), device_.gpu.multiprocessors);
  const double products = waves * divide_up(chunk, fourier::kTileBoards) * 0.025;
  const double one_round =
      6300 + std::max(0.045, products) * channels_ * channels_ + smallness() * chunk * 0.11 * channels_;
  return (filters.rounds > 1 ? 1.2 : 1) * one_round;
}

double CostModel::time_of(const ResidentPlan& plan, int chunk) const {
  constexpr double kL2BytesPerNanosecond = 8000;
  constexpr double kEpilogue = 650;
  constexpr int kWidestWithRoom = 384;  // for a long ring beside two boards

  const resident::Variant variant = plan.variant;
  const int blocks = divide_up(std::min(chunk, wave(plan)), plan.boards) * plan.slices;
  const double feed = blocks * resident::Stages(variant).step_bytes / kL2BytesPerNanosecond;
  const int steps = (variant.winograd ? 12 : kTaps) * channels_ / resident::kGroup;
  const bool crowded = channels_ > kWidestCachedTower && 2 * blocks > device_.gpu.multiprocessors;
  const bool short_ring = channels_ > kWidestWithRoom && plan.boards > 1;
  const double slowdown = (crowded ? kResidentSlowdown : 1) * (short_ring ? 1.25 : 1);
  return slowdown * divide_up(chunk, wave(plan)) * (steps * std::max(step_time(plan), feed) + kEpilogue);
}

/// For each pair of groups a warp reads nine fragments, and a board takes 48 products. Two blocks on one multiprocessor
/// hide each other's epilogues.
double CostModel::time_of(const PortablePlan& plan, int chunk) const {
  constexpr double kFeed = 78;
  constexpr double kEpilogue = 750;

  const int groups = channels_ / resident::kGroup;
  const int waves = divide_up(chunk, wave(plan));
  const bool two_fit = 2 * portable::SharedLayout(channels_, plan.boards).bytes <= device_.gpu.shared_bytes_per_block;
  const double pair = std::max(kFeed, 48 * plan.boards * warp_product_time(device_.gpu));
  return waves * groups * groups * pair + (two_fit ? divide_up(waves, 2) : waves) * plan.boards * kEpilogue;
}

/// The exchange, the workers' waits for each of their groups, and the products.
double CostModel::time_of(const SpreadPlan& plan, int chunk) const {
  const int groups = channels_ / resident::kGroup;
  return divide_up(chunk, plan.wave) *
         (1450 + 600 * divide_up(groups, plan.workers) + 48 * groups * warp_product_time(device_.gpu));
}

}  // namespace torre::cuda

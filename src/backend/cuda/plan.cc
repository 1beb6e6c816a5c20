#include "backend/cuda/plan.h"

#include <algorithm>

#include "backend/batching.h"
#include "backend/cuda/fourier_layout.h"
#include "backend/cuda/spread_layout.h"
#include "platform/error.h"
#include "platform/formatted.h"

namespace torre::cuda {
namespace {

using Kind = KernelOptions::Kind;

constexpr int kWinogradBucketSteps = 8;
constexpr int kResidentBucketSteps = 16;
constexpr int kLargestPortableCluster = 8;
constexpr int kWidestClusterHidden = 256;  // each block of a cluster has room for all blocks' sums
constexpr int kWidestUnpanelled = 256;
constexpr int kNarrowestOwnProduct = 192;
constexpr int kNarrowestFourier = 192;
constexpr int kSmallestGoodRing = 100 * 1024;
constexpr int kOwnProductSharedBytes = 227 * 1024;
constexpr int kProductStages = 8;
constexpr int kRoomForTransforms = 16 * 1024;
constexpr int kNarrowestSpreadOnSm90a = 384;  // below that, clusters are quicker
constexpr int kFewTransforms = 32;            // so many blocks leave most of the GPU idle
constexpr int kFewBoards = 264;               // up to here, cuBLAS's start costs more than its tiles save
constexpr int kSmallestPiece = 64;
constexpr size_t kSplitBytesOfPair = size_t{2} * kSplitParts * kWinogradPoints;  // of channels, in a layer's filters

/// A wide tower comes in whole panels.
int padded_channels(int filters) {
  return round_up(filters, filters > kWidestUnpanelled ? product::kPanelChannels : kChannelMultiple);
}

/// Whether the squeeze-excitation fits the kernels that run it with mma.sync.
bool suits_fragments(const Network& network) {
  return std::ranges::all_of(network.blocks, [&](const Block& block) {
    return block.se.has_value() == network.blocks.front().se.has_value() &&
           (!block.se || block.se->squeeze.outputs <= kSeHidden);
  });
}

/// Filters that only make a tower faster may take a quarter of the free memory.
bool has_room_for(const DeviceFacts& device, const Network& network, size_t layer_bytes) {
  return 2 * network.blocks.size() * layer_bytes <= device.free_bytes / 4;
}

/// The product works on whole tiles, so a large batch is cut where the fewest are wasted. A chunk costs one more.
int whole_tile_chunk(int batch, int largest) {
  constexpr int kTileBoards = product::kTileRows / 4;
  const auto cost = [&](int chunk) { return divide_up(batch, chunk) * (chunk + kTileBoards); };
  int best = largest;
  for (int chunk = largest; 2 * chunk > largest; chunk -= kTileBoards) {
    if (cost(chunk) < cost(best)) best = chunk;
  }
  return best;
}

}  // namespace

Planner::Planner(const DeviceFacts& device, const Network& network, Precision precision, const BackendOptions& options)
    : device_(device),
      channels_(padded_channels(network.filters())),
      costs_(device, channels_),
      convolution_policy_(std::holds_alternative<ConvolutionPolicy>(network.policy)),
      warp_products_(precision == Precision::fp16 && device.compiled_for >= kAmpere),
      has_own_product_(warp_products_ && device.sm90a_kernels && options.kernels.kind != Kind::winograd &&
                       device.gpu.shared_bytes_per_block >= kOwnProductSharedBytes &&
                       channels_ % product::kPanelChannels == 0 && channels_ >= kNarrowestOwnProduct &&
                       product::slice_for(channels_) > 0),
      splits_numbers_(precision == Precision::fp32 && device.sm90a_kernels && options.kernels.kind != Kind::winograd &&
                      channels_ <= kMostSplitChannels &&
                      (options.kernels.kind == Kind::winograd_sm90a ||
                       has_room_for(device, network, kSplitBytesOfPair * channels_ * channels_))) {
  std::vector<TowerPlan> candidates = possible_plans(network, options.kernels);
  std::erase_if(candidates, [&](const TowerPlan& plan) { return !allows(options.kernels, plan); });
  if (candidates.empty()) {
    throw Error(formatted(
        "these kernel options do not suit this {}-filter network: the kernels need cuda-fp16, and the build, GPU and "
        "limits in docs/backends.md; leave the options out",
        network.filters()));
  }
  const auto best_by = [&](auto time) { return *std::ranges::min_element(candidates, {}, time); };
  const TowerPlan bulk = best_by([&](const TowerPlan& plan) { return costs_.bulk_time(plan); });
  bulk_chunk_ = costs_.bulk_chunk(bulk);

  // Up to two waves of a resident tower, one launch in finer pieces may beat two launches. With the other towers,
  // chunks of the sizes that large batches are cut into stay with the kernels that are best in bulk.
  const bool resident_in_bulk = is_resident(bulk);
  const int first_of_bulk = std::holds_alternative<WinogradPlan>(bulk) ? bulk_chunk_ / 2 + 1 : bulk_chunk_;
  for (int chunk = 1; chunk <= std::min(options.max_batch, (resident_in_bulk ? 2 : 1) * bulk_chunk_); ++chunk) {
    plans_.push_back(!resident_in_bulk && chunk >= first_of_bulk ? bulk : best_by([&](const TowerPlan& plan) {
      return costs_.time(plan, chunk);
    }));
  }
}

std::vector<TowerPlan> Planner::possible_plans(const Network& network, const KernelOptions& options) const {
  std::vector<TowerPlan> plans = {WinogradPlan{splits_numbers_}};
  if (!warp_products_ || !suits_fragments(network)) return plans;
  if (const std::optional<SpreadPlan> spread = spread_plan(options)) plans.emplace_back(*spread);
  if (device_.sm90a_kernels && options.kind != Kind::resident_portable) {
    add_sm90a_plans(network, options, plans);
    return plans;
  }
  for (int boards = 1; boards <= portable::kMostBoards && channels_ <= portable::most_channels(boards); ++boards) {
    if (portable::SharedLayout(channels_, boards).bytes <= device_.gpu.shared_bytes_per_block) {
      plans.emplace_back(PortablePlan{boards});
    }
  }
  return plans;
}

/// The fewest workers that take no more turns than the most would.
std::optional<SpreadPlan> Planner::spread_plan(const KernelOptions& options) const {
  const bool has_rival = device_.sm90a_kernels && options.kind != Kind::spread;
  const int narrowest = has_rival ? kNarrowestSpreadOnSm90a : portable::kNarrowestSpread;
  const int groups = channels_ / portable::kGroup;
  const int wave = device_.gpu.multiprocessors / groups;
  if (channels_ < narrowest || channels_ > portable::kWidestSpread || wave == 0) return {};
  int most = portable::kMostWorkers;
  while (portable::SpreadLayout(most).bytes > device_.gpu.shared_bytes_per_block) --most;
  return SpreadPlan{divide_up(groups, divide_up(groups, most)), wave};
}

void Planner::add_sm90a_plans(const Network& network, const KernelOptions& options,
                              std::vector<TowerPlan>& plans) const {
  if (channels_ > resident::kMostChannels) return;
  for (const resident::Variant variant : resident::kVariants) {
    if (channels_ % variant.slice != 0) continue;
    for (int warpgroups = 1; warpgroups <= variant.most_warpgroups(); ++warpgroups) {
      const ResidentPlan plan{variant, channels_ / variant.slice, warpgroups * variant.boards_per_warpgroup()};
      if (layout(plan).fits && costs_.wave(plan) > 0) plans.emplace_back(plan);
    }
  }
  static_assert(fourier::kMostChannels >= resident::kMostChannels);
  const fourier::FilterLayout filters(channels_, channels_);
  if (channels_ >= kNarrowestFourier && fourier::ProductLayout(filters, device_.gpu.shared_bytes_per_block).fits() &&
      (options.kind == Kind::fourier || has_room_for(device_, network, filters.bytes()))) {
    plans.emplace_back(FourierPlan{});
  }
}

bool Planner::allows(const KernelOptions& options, const TowerPlan& plan) const {
  const auto* resident = std::get_if<ResidentPlan>(&plan);
  Kind kind = has_own_product_ || splits_numbers_ ? Kind::winograd_sm90a : Kind::winograd;
  if (resident != nullptr) kind = resident->variant.winograd ? Kind::resident_winograd : Kind::resident;
  if (std::holds_alternative<FourierPlan>(plan)) kind = Kind::fourier;
  if (std::holds_alternative<PortablePlan>(plan)) kind = Kind::resident_portable;
  if (std::holds_alternative<SpreadPlan>(plan)) kind = Kind::spread;
  return (options.kind == Kind::any || options.kind == kind) &&
         (options.slice == 0 || (resident != nullptr && options.slice == resident->variant.slice)) &&
         (options.boards == 0 || options.boards == boards_per_block(plan));
}

bool Planner::has_few_boards(int chunk) const { return warp_products_ && chunk <= kFewBoards; }

/// Only where cuBLAS has no part, since its sums depend on the number of boards.
int Planner::piece_of(int chunk) const {
  const int per_block = boards_per_block(tower(chunk));
  if (per_block == 0 || !has_few_boards(chunk) || !convolution_policy_) return chunk;
  for (int pieces = chunk / kSmallestPiece; pieces > 1; --pieces) {
    // The last piece is padded, which must not start another wave.
    const int piece = round_up(divide_up(chunk, pieces), per_block);
    if (round_up(chunk, piece) <= round_up(chunk, costs_.wave(tower(chunk)))) return piece;
  }
  return chunk;
}

int Planner::boards_for(int count, int chunk) const {
  if (runs<FourierPlan>(chunk)) return std::min(chunk, round_up(count, fourier::kTileBoards));
  return count <= piece_of(chunk) ? piece_of(chunk) : chunk;
}

int Planner::most_at_once(int boards, int chunk) const {
  if (is_resident(tower(chunk))) return 0;
  const bool large = 2 * boards > costs_.bulk_chunk(tower(chunk));
  if (runs<FourierPlan>(chunk)) return large ? 1 : 2;
  return large ? 2 : 0;
}

int Planner::chunk_for(int batch, int capacity) const {
  const int largest = std::min(capacity, bulk_chunk_);
  const bool whole = batch <= capacity && !runs<WinogradPlan>(batch);
  const int chunk = whole ? batch : even_chunk(batch, largest);
  if (chunk < batch && runs<FourierPlan>(largest)) return largest;  // a short last chunk runs short
  const TowerPlan& plan = tower(chunk);
  const bool winograd = runs<WinogradPlan>(chunk);
  if (winograd && has_own_product_ && chunk < batch && largest == costs_.bulk_chunk(plan))
    return whole_tile_chunk(batch, largest);
  // The padding must not tip the chunk into another plan, or another wave.
  const auto waves = [&](int boards) { return divide_up(boards, costs_.wave(plan)); };
  int padded = bucketed(chunk, winograd ? kWinogradBucketSteps : kResidentBucketSteps, capacity);
  while (tower(padded) != plan || waves(padded) != waves(chunk)) --padded;
  return padded;
}

resident::SharedLayout Planner::layout(const ResidentPlan& plan) const {
  const auto with = [&](bool two_copies) {
    return resident::SharedLayout(channels_, plan.variant, plan.boards, two_copies, device_.gpu.shared_bytes_per_block);
  };
  const resident::SharedLayout doubled = with(true);
  return doubled.fits && doubled.rooms >= kSmallestGoodRing ? doubled : with(false);
}

product::SharedLayout Planner::product_layout(int inputs, int slice) const {
  return {inputs, slice, kProductStages, device_.gpu.shared_bytes_per_block - kRoomForTransforms};
}

TransformPlan Planner::transform(int channels, int se_hidden, int boards) const {
  // Small blocks hide each other's waits, but then the squeeze needs a cluster or another launch.
  const int pairs = channels % 64 == 0 ? 32 : 16;
  const TransformPlan small{channels / (2 * pairs), pairs};
  if (se_hidden == 0) return small;
  if (device_.sm90_code() && small.blocks <= kLargestPortableCluster && se_hidden <= kWidestClusterHidden) return small;
  const bool whole = channels <= (boards > kFewTransforms ? 2 : 1) * kMostTransformPairs;
  return whole ? TransformPlan{1, channels / 2} : TransformPlan{small.blocks, pairs, true};
}

std::string Planner::describe(int chunk) const {
  if (splits_numbers_) return "Winograd F(4x4), split cuBLAS product";
  if (runs<WinogradPlan>(chunk))
    return formatted("Winograd F(4x4), {} product", has_own_product_ ? "sm_90a" : "cuBLAS");
  if (runs<FourierPlan>(chunk)) return "Fourier 9x9";
  const auto count = [](int number, const char* noun) {
    return formatted("{} {}{}", number, noun, number > 1 ? "s" : "");
  };
  if (runs<SpreadPlan>(chunk)) return formatted("spread, 1 board on {} SMs", channels_ / portable::kGroup);
  const auto* plan = std::get_if<ResidentPlan>(&tower(chunk));
  if (plan == nullptr)
    return formatted("portable resident, {} a block", count(boards_per_block(tower(chunk)), "board"));
  return formatted("resident{}, {} on {}", plan->variant.winograd ? " F(2,3)" : "", count(plan->boards, "board"),
                   count(plan->slices, "SM"));
}

}  // namespace torre::cuda

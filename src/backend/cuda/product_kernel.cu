#include "backend/cuda/kernel_support.cuh"
#include "backend/cuda/product_kernel.h"
#include "backend/cuda/winograd_kernels.h"

#if TORRE_SM90A
#include "backend/cuda/hopper.cuh"
#endif

// Two warpgroups take tiles of rows in turn, so that one stores while the other multiplies. Two more warps fetch.
// A block leaves registers and shared memory for two blocks of the transform, so that each kernel can start early.

namespace torre::cuda {
namespace {

using namespace product;

constexpr int kMultiplyingThreads = 256;
constexpr int kThreads = kMultiplyingThreads + 2 * kWarp;

#if TORRE_SM90A
using namespace hopper;

constexpr int kBarrierBytes = SharedLayout::kBarrierBytes;
constexpr int kFewTiles = 3;
constexpr int kWidestSlowSlice = 128;  // the filters of a wider one would come too late
constexpr int kStepBytes = 32;         // 16 channels of a row

__device__ size_t point_offset(const ProductRun& run) { return size_t{blockIdx.y} * run.tiles * kTileRows * run.pitch; }

__device__ void init_all_barriers(const ProductRun& run, Address memory) {
  const SharedLayout& layout = run.layout;
  init_barriers(memory + layout.filled, layout.stages, 1);
  init_barriers(memory + layout.emptied, layout.stages, kBlocksPerPoint * kWarpgroup / kWarp);
  init_barriers(memory + layout.panels_filled, run.inputs / kPanelChannels, 1);
  publish_barriers();
}

/// The filters depend on no earlier kernel, and come while the transform runs. A short one is soon held up by them.
__device__ void fetch_filters(const ProductRun& run, Address memory) {
  const int panels = run.inputs / kPanelChannels, panel_bytes = run.slice * kRowBytes;
  const size_t block = blockIdx.y * kBlocksPerPoint + blockIdx.x;
  const auto filled = [&](int panel) { return memory + run.layout.panels_filled + panel * kBarrierBytes; };
  const int in_flight = run.tiles <= kFewTiles && run.slice <= kWidestSlowSlice ? 1 : kPanelsInFlight;
  for (int panel = 0; panel < panels; ++panel) {
    if (panel >= in_flight) wait_for_phase(filled(panel - in_flight), 0);
    arrive_expecting(filled(panel), panel_bytes);
    copy_once_from_global(memory + panel * panel_bytes,
                          static_cast<const char*>(run.filters) + (block * panels + panel) * panel_bytes, panel_bytes,
                          filled(panel));
  }
}

/// The blocks of a cluster take turns at fetching a stage for all of them.
__device__ void fetch_rows(const ProductRun& run, Address memory) {
  const SharedLayout& layout = run.layout;
  const int panels = run.inputs / kPanelChannels;
  wait_for_earlier_kernels();
  let_next_kernel_start();

  const half* values = static_cast<const half*>(run.values) + point_offset(run);
  RingCursor cursor;
  int turn = 0;
  for (int tile = 0; tile < run.tiles; ++tile) {
    for (int panel = 0; panel < panels; ++panel) {
      const Address filled = memory + layout.filled + cursor.stage * kBarrierBytes;
      wait_for_phase(memory + layout.emptied + cursor.stage * kBarrierBytes, cursor.lap ^ 1);
      arrive_expecting(filled, kStageBytes);
      if (turn == blockIdx.x) {
        multicast_from_global(memory + layout.ring + cursor.stage * kStageBytes,
                              values + value_place(tile * kTileRows, panel * kPanelChannels, run.pitch), kStageBytes,
                              filled, (1 << kBlocksPerPoint) - 1);
      }
      turn = turn + 1 == kBlocksPerPoint ? 0 : turn + 1;
      cursor.advance(layout.stages);
    }
  }
  // The block may not end before the last stages are given back: a signal that finds it gone is a fault.
  for (int left = layout.stages; left > 0; --left, cursor.advance(layout.stages)) {
    wait_for_phase(memory + layout.emptied + cursor.stage * kBarrierBytes, cursor.lap ^ 1);
  }
}

/// All three blocks are sent a tile by the same copies, so once one has it whole, none will read it again.
template <int Slice>
__device__ __forceinline__ void store_tile(const ProductRun& run, int tile, const float (&sums)[Slice / 2]) {
  half* values = static_cast<half*>(run.values) + point_offset(run);
  const int lane = threadIdx.x % kWarp, first_row = tile * kTileRows + threadIdx.x % kWarpgroup / kWarp * 16 + lane / 4;
#pragma unroll
  for (int lower = 0; lower < 2; ++lower) {
    const auto pair = [&](int column) { return pack(sums[column / 2 + 2 * lower], sums[column / 2 + 2 * lower + 1]); };
#pragma unroll
    for (int column = 0; column < Slice; column += 32) {
      const bool whole = column + 32 <= Slice;
      const int channel = blockIdx.x * Slice + column + lane % 4 * (whole ? 8 : 4);
      if (channel >= run.outputs) continue;
      half* to = values + value_place(first_row + 8 * lower, channel, run.pitch);
      if (whole) {
        *reinterpret_cast<uint4*>(to) = {pair(column), pair(column + 8), pair(column + 16), pair(column + 24)};
      } else {
        *reinterpret_cast<uint2*>(to) = {pair(column), pair(column + 8)};
      }
    }
  }
}

template <int Slice>
__device__ __forceinline__ void multiply_tiles(const ProductRun& run, Address memory, int warpgroup) {
  const SharedLayout& layout = run.layout;
  const int panels = run.inputs / kPanelChannels, lane = threadIdx.x % kWarp;
  const Address emptied = in_block(memory + layout.emptied, lane % kBlocksPerPoint);
  const auto give_back = [&](int stage) {
    if (lane < kBlocksPerPoint) arrive_in_cluster(emptied + stage * kBarrierBytes);
  };

  for (int tile = warpgroup; tile < run.tiles; tile += 2) {
    float sums[Slice / 2] = {};
    pin(sums);
    RingCursor cursor{tile * panels % layout.stages, tile * panels / layout.stages % 2};
    // A barrier tells only two laps apart, so a warpgroup may not look at the ring before the other has passed.
    if (tile > 0) wait_for_turn(1 + warpgroup);
    int previous = 0;
#pragma unroll 1
    for (int panel = 0; panel < panels; ++panel) {
      const auto rows = SharedOperand::swizzled(same_in_warp(memory + layout.ring + cursor.stage * kStageBytes));
      const auto filters = SharedOperand::swizzled(memory + panel * Slice * kRowBytes);
      if (tile < 2) wait_for_phase(memory + layout.panels_filled + panel * kBarrierBytes, 0);
      wait_for_phase(memory + layout.filled + cursor.stage * kBarrierBytes, cursor.lap);
      begin_products();
#pragma unroll
      for (int at = 0; at < kRowBytes; at += kStepBytes) multiply<Slice>(sums, rows.moved_by(at), filters.moved_by(at));
      commit_products();
      wait_for_products<1>();
      if (panel > 0) give_back(previous);
      previous = cursor.stage;
      cursor.advance(layout.stages);
    }
    if (tile + 1 < run.tiles) pass_turn(2 - warpgroup);
    wait_for_products<0>();
    pin(sums);
    give_back(previous);
    store_tile<Slice>(run, tile, sums);
  }
}
#endif

template <int Slice>
__global__ TORRE_MOST_REGISTERS(120, kThreads) void product_kernel(const __grid_constant__ ProductRun run) {
#if TORRE_SM90A
  extern __shared__ __align__(8 * kRowBytes) char memory[];
  const int warpgroup = same_in_warp(threadIdx.x / kWarpgroup);
  init_all_barriers(run, address_of(memory));
  __syncthreads();
  sync_cluster();
  if (warpgroup < 2) {
    multiply_tiles<Slice>(run, address_of(memory), warpgroup);
  } else if (threadIdx.x == kMultiplyingThreads) {
    fetch_rows(run, address_of(memory));
  } else if (threadIdx.x == kMultiplyingThreads + kWarp) {
    fetch_filters(run, address_of(memory));
  }
#endif
}

const KernelTable<kSlices, ProductRun> kProductKernels([](auto i) { return product_kernel<kSlices[i]>; });

}  // namespace

void multiply_in_place(const ProductRun& run, const Queue& queue) {
  launch("multiplying transformed activations", kProductKernels[run.slice],
         {dim3(kBlocksPerPoint, kWinogradPoints), kThreads, run.layout.bytes, kBlocksPerPoint}, queue, run);
}

KernelFile inspect_product_kernel() { return inspect(kProductKernels.all().front()); }

void prepare_product_kernel(int shared_bytes) {
  for (const auto kernel : kProductKernels.all()) {
    allow_shared_bytes(kernel, shared_bytes);
    prefer_shared_share(kernel, 100);
  }
}

}  // namespace torre::cuda

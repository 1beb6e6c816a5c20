#include "backend/cuda/kernel_support.cuh"
#include "backend/cuda/resident_kernels.h"

#if TORRE_SM90A
#include "backend/cuda/resident_board.cuh"
#endif

namespace torre::cuda {
namespace {

constexpr int kWarpgroupThreads = 128;

// The runtime reports sm_90 for both sm_90 and sm_90a, so the image has to say for itself what it holds.
__device__ int holds_sm90a_code = TORRE_SM90A;

template <int Slice, bool Winograd>
constexpr int kMostWarpgroups = resident::Variant{Slice, Winograd}.most_warpgroups();

#if TORRE_SM90A
__device__ void init_all_barriers(const ResidentRun& run, Address memory) {
  const resident::SharedLayout& layout = run.layout;
  for (int board = 0; board < run.plan.boards; ++board) {
    const Address room = memory + layout.rooms + board * layout.room_bytes;
    hopper::init_barriers(room + layout.meeting, 1, 1);
    hopper::init_barriers(room + layout.arrivals, 2 * run.plan.slices, 1);
  }
  const int readers = blockDim.x - kWarpgroupThreads;
  hopper::init_barriers(memory + layout.filled, layout.stages, 1);
  hopper::init_barriers(memory + layout.emptied, layout.stages, readers);
  hopper::publish_barriers();
}
#endif

/// Warpgroup 0 feeds the ring and hands its registers to the others, which have the boards.
template <int Slice, bool Winograd>
__global__ __launch_bounds__((1 + kMostWarpgroups<Slice, Winograd>)*kWarpgroupThreads,
                             1) void tower_kernel(const __grid_constant__ ResidentRun run) {
#if TORRE_SM90A
  using S = resident::Shape<Slice, Winograd>;
  constexpr int kWarpgroups = kMostWarpgroups<Slice, Winograd>;
  extern __shared__ __align__(resident::kLineBytes) char memory[];
  const int room_number = static_cast<int>(hopper::same_in_warp(threadIdx.x / S::kThreads)) - S::kSets;
  const bool feeds = hopper::same_in_warp(threadIdx.x / kWarpgroupThreads) == 0;
  const resident::Room<S> room(run, memory, room_number, hopper::rank_in_cluster());
  resident::RequestWords<S> request;
  if (!feeds) request.fetch(room);
  init_all_barriers(run, address_of(memory));
  __syncthreads();
  if (run.plan.slices > 1) hopper::sync_cluster();

  if (feeds) {
    if constexpr (kWarpgroups < 4) hopper::give_up_registers<24>();
    const int feeder = hopper::same_in_warp(threadIdx.x / kWarp);
    if (lane() == 0) resident::feed_ring<S::kStageBytes>(run, address_of(memory), room.slice_number(), feeder);
  } else {
    if constexpr (kWarpgroups < 4) hopper::take_registers<kWarpgroups == 3 ? 160 : 240>();
    resident::Board<S> board(room, memory);
    board.evaluate(request);
  }
  // No block may end while its slice is still being copied.
  if (run.plan.slices > 1) hopper::sync_cluster();
#endif
}

const KernelTable<resident::kVariants, ResidentRun> kTowerKernels([](auto i) {
  return tower_kernel<resident::kVariants[i].slice, resident::kVariants[i].winograd>;
});

}  // namespace

void run_resident_tower(const ResidentRun& run, cudaStream_t stream) {
  const ResidentPlan& plan = run.plan;
  const Geometry geometry{dim3(divide_up(run.boards, plan.boards) * plan.slices),
                          dim3((1 + plan.boards / plan.variant.boards_per_warpgroup()) * kWarpgroupThreads),
                          run.layout.bytes, plan.slices};
  launch("running the resident tower", kTowerKernels[plan.variant], geometry, {stream}, run);
}

KernelFile inspect_resident_kernels() { return inspect(kTowerKernels.all().front()); }

bool has_sm90a_kernels() {
  int marker = 0;
  gpu::check(cudaMemcpyFromSymbol(&marker, holds_sm90a_code, sizeof(marker)), "reading what the kernel image holds");
  return marker != 0;
}

ClusterCounts prepare_resident_kernels(int shared_bytes) {
  for (const auto kernel : kTowerKernels.all()) {
    allow_shared_bytes(kernel, shared_bytes);
    gpu::check(cudaFuncSetAttribute(kernel, cudaFuncAttributeNonPortableClusterSizeAllowed, 1),
               "allowing a kernel large clusters");
  }
  ClusterCounts counts{};
  for (int size = 2; size <= resident::kMostSlices; ++size) {
    const LaunchConfig config({dim3(size), dim3(2 * kWarpgroupThreads), shared_bytes, size}, {});
    // A size that this GPU cannot run is reported as an error or as 0.
    if (cudaOccupancyMaxActiveClusters(&counts[size], kTowerKernels.all().front(), config.get()) != cudaSuccess)
      counts[size] = 0;
  }
  return counts;
}

}  // namespace torre::cuda

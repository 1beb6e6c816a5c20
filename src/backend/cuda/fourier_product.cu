#include "backend/cuda/fourier_kernels.h"
#include "backend/cuda/kernel_support.cuh"

#if TORRE_SM90A
#include "backend/cuda/hopper.cuh"
#endif

// A block multiplies every tile of boards by one piece of the filters in each round. Two warpgroups take every other
// tile, and the warps of a third serve them.

namespace torre::cuda::fourier {
namespace {

constexpr int kThreads = 384;

#if TORRE_SM90A
using namespace hopper;

constexpr int kLag = 2;  // panels
constexpr int kStepBytes = 32;
constexpr int kSteps = kRowBytes / kStepBytes;
constexpr int kWarps = kWarpgroup / kWarp;
constexpr int kEarlyTilesStored = 3;  // a barrier's name; those before it are the rounds'
constexpr int kEarlyTileThreads = kEarlyTiles * kWarpgroup + kWarp;

template <class Visit>
__device__ __forceinline__ void for_each_piece(const Product& product, Visit visit) {
#pragma unroll 1
  for (int round = 0, piece = blockIdx.x; piece < product.shape.pieces(); ++round, piece += gridDim.x)
    visit(round, piece);
}

/// One warpgroup's stages.
class Ring {
 public:
  __device__ Ring(const ProductLayout& layout, Address memory, int warpgroup)
      : layout_(layout), memory_(memory), first_(warpgroup * layout.stages) {}

  __device__ Address stage() const { return memory_ + layout_.rings + number() * kStageBytes; }
  __device__ Address filled() const { return memory_ + layout_.filled + number() * kBarrierBytes; }
  __device__ Address emptied() const { return memory_ + layout_.emptied + number() * kBarrierBytes; }
  __device__ void wait_until_filled() const { wait_for_phase(filled(), cursor_.lap); }
  __device__ void wait_until_emptied() const { wait_for_phase(emptied(), cursor_.lap ^ 1); }
  __device__ void advance() { cursor_.advance(layout_.stages); }

 private:
  __device__ int number() const { return first_ + cursor_.stage; }

  const ProductLayout& layout_;
  Address memory_;
  int first_;
  RingCursor cursor_;
};

__device__ void init_all_barriers(const Product& product, Address memory) {
  const ProductLayout& layout = product.layout;
  init_barriers(memory + layout.filled, 2 * layout.stages, 1);
  init_barriers(memory + layout.emptied, 2 * layout.stages, kWarpgroup);
  init_barriers(memory + layout.panels_filled, product.shape.panels(), 1);
  init_barriers(memory + layout.panels_emptied, product.shape.panels(), min(product.tiles, 2) * kWarps);
}

/// The filters depend on no earlier kernel.
__device__ void fetch_filters(const Product& product, Address memory) {
  const FilterLayout& shape = product.shape;
  const auto filled = [&](int panel) { return memory + product.layout.panels_filled + panel * kBarrierBytes; };
  for_each_piece(product, [&](int round, int piece) {
    const char* filters = reinterpret_cast<const char*>(product.filters) + piece * shape.piece_bytes();
#pragma unroll 1
    for (int panel = 0; panel < shape.panels(); ++panel) {
      if (round > 0) wait_for_phase(memory + product.layout.panels_emptied + panel * kBarrierBytes, round % 2 ^ 1);
      if (panel >= kPanelsInFlight) wait_for_phase(filled(panel - kPanelsInFlight), round % 2);
      arrive_expecting(filled(panel), shape.panel_bytes());
      copy_once_from_global(memory + panel * shape.panel_bytes(), filters + panel * shape.panel_bytes(),
                            shape.panel_bytes(), filled(panel));
    }
  });
}

__device__ void fetch_boards(const Product& product, Address memory, int warpgroup) {
  Ring ring(product.layout, memory, warpgroup);
  wait_for_earlier_kernels();
  if (!product.early_blocks) let_next_kernel_start();
  for_each_piece(product, [&](int, int piece) {
    const uint32_t* point = product.from + piece / product.shape.slices * kPointWords;
    for (int tile = warpgroup; tile < product.tiles; tile += 2) {
      const uint32_t* from = point + tile * kTileWords;
#pragma unroll 1
      for (int panel = 0; panel < product.shape.panels(); ++panel, from += kPanelWords, ring.advance()) {
        ring.wait_until_emptied();
        arrive_expecting(ring.filled(), kStageBytes);
        copy_once_from_global(ring.stage(), from, kStageBytes, ring.filled());
      }
    }
  });
}

/// A warp of its own does this, since a release waits for the stores to land.
__device__ void announce_early_tiles(const Product& product) {
  sync_threads<kEarlyTileThreads>(kEarlyTilesStored);
  if (lane() == 0) count_and_release(product.early_blocks);
  __syncwarp();
  let_next_kernel_start();
}

/// (a, b) becomes (b, -a). A filter c + id is stored as (c, -d), so that the two give the real and the imaginary part.
__device__ uint32_t turned(uint32_t number) { return __byte_perm(number, 0, 0x1032) ^ 0x80000000U; }

template <int Slice>
struct Sums {
  float real[Slice / 2] = {};
  float imaginary[Slice / 2] = {};
};

template <int Slice>
__device__ __forceinline__ void store_tile(const Product& product, int piece, int tile, const Sums<Slice>& sums) {
  const int first = piece % product.shape.slices * Slice;
  const int board = tile * kTileBoards + threadIdx.x % kWarpgroup / kWarp * 16 + lane() / 4;
  uint32_t* point = product.to + piece / product.shape.slices * kPointWords;
#pragma unroll
  for (int column = 0; column < Slice; column += 16) {
    const bool whole = column + 16 <= Slice;
    const int channel = first + column + lane() % 4 * (whole ? 4 : 2);
    if (channel >= product.shape.outputs) continue;
#pragma unroll
    for (int lower = 0; lower < 2; ++lower) {
      const auto number = [&](int i) {
        return pack(sums.real[column / 2 + 2 * lower + i], sums.imaginary[column / 2 + 2 * lower + i]);
      };
      uint32_t* to = point + spectrum_place(board, channel) + lower * 8 * kPanelChannels;
      if (whole) {
        *reinterpret_cast<uint4*>(to) = {number(0), number(1), number(4), number(5)};
      } else {
        *reinterpret_cast<uint2*>(to) = {number(0), number(1)};
      }
    }
  }
}

/// While the products of one part run, the registers of the other are made ready.
template <int Slice>
__device__ __forceinline__ void multiply_tiles(const Product& product, Address memory, int warpgroup) {
  const ProductLayout& layout = product.layout;
  const int row = threadIdx.x % kWarpgroup / kWarp * 16 + lane() % 16;
  const int first_run = place_in_panels(row, lane() / 16 * 4, 0) * sizeof(uint32_t);
  Ring ring(layout, memory, warpgroup);
  for_each_piece(product, [&](int round, int piece) {
#pragma unroll 1
    for (int tile = warpgroup; tile < product.tiles; tile += 2) {
      const auto give_back_panel = [&](int panel) {
        if (lane() == 0 && tile + 2 >= product.tiles) arrive(memory + layout.panels_emptied + panel * kBarrierBytes);
      };
      Sums<Slice> sums;
      pin(sums.real), pin(sums.imaginary);
#pragma unroll 1
      for (int panel = 0; panel < product.shape.panels(); ++panel, ring.advance()) {
        const auto filters = SharedOperand::swizzled(memory + panel * Slice * kRowBytes);
        const auto start = [&](auto& part, const uint4(&boards)[kSteps]) {
          begin_products();
#pragma unroll
          for (int i = 0; i < kSteps; ++i) hopper::multiply<Slice>(part, boards[i], filters.moved_by(i * kStepBytes));
          commit_products();
        };
        // The second warpgroup falls behind here, so that each stores while the other multiplies.
        if (tile == 1 && panel + kLag == product.shape.panels()) wait_for_turn(1 + round);
        uint4 plain[kSteps], other[kSteps];
        ring.wait_until_filled();
#pragma unroll
        for (int i = 0; i < kSteps; ++i) plain[i] = load_matrices(ring.stage() + (first_run ^ i * kStepBytes));
        if (tile < 2) wait_for_phase(memory + layout.panels_filled + panel * kBarrierBytes, round % 2);
        start(sums.real, plain);
        arrive(ring.emptied());  // no sooner: it would overtake the loads, which only their use waits for
        wait_for_products<1>();
        if (panel > 0) give_back_panel(panel - 1);
#pragma unroll
        for (int i = 0; i < kSteps; ++i) {
          other[i] = {turned(plain[i].x), turned(plain[i].y), turned(plain[i].z), turned(plain[i].w)};
          pin(other[i]);
        }
        start(sums.imaginary, other);
        wait_for_products<1>();
      }
      if (tile == 0 && product.tiles > 1) pass_turn(1 + round);
      wait_for_products<0>();
      pin(sums.real), pin(sums.imaginary);
      give_back_panel(product.shape.panels() - 1);
      store_tile(product, piece, tile, sums);
      if (product.early_blocks && tile < kEarlyTiles && piece + gridDim.x >= product.shape.pieces()) {
        arrive_without_waiting<kEarlyTileThreads>(kEarlyTilesStored);
      }
    }
  });
}
#endif

template <int Slice>
__global__ __launch_bounds__(kThreads, 1) void product_kernel(const __grid_constant__ Product product) {
#if TORRE_SM90A
  extern __shared__ __align__(8 * kRowBytes) char memory[];
  const int warp = same_in_warp(threadIdx.x / kWarp);
  init_all_barriers(product, address_of(memory));
  __syncthreads();
  if (warp < 2 * kWarps) {
    take_registers<232>();
    multiply_tiles<Slice>(product, address_of(memory), warp / kWarps);
  } else {
    give_up_registers<40>();
    if (warp % kWarps == 3 && product.early_blocks) announce_early_tiles(product);
    if (lane() != 0) return;
    if (warp % kWarps < 2) fetch_boards(product, address_of(memory), warp % kWarps);
    if (warp % kWarps == 2) fetch_filters(product, address_of(memory));
  }
#endif
}

const KernelTable<kSlices, Product> kProductKernels([](auto i) { return product_kernel<kSlices[i]>; });

}  // namespace

void multiply(const Product& product, const Queue& queue) {
  launch("multiplying spectra", kProductKernels[product.shape.slice],
         {dim3(product.shape.blocks()), kThreads, product.layout.bytes}, queue, product);
}

KernelFile inspect_product_kernel() { return inspect(kProductKernels.all().front()); }

void prepare_product_kernel(int shared_bytes) {
  for (const auto kernel : kProductKernels.all()) allow_shared_bytes(kernel, shared_bytes);
}

}  // namespace torre::cuda::fourier

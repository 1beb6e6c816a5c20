#pragma once

// Named wrappers for the PTX that the sm_90a kernels use. Instructions that take a cluster's address also take one of
// the block's own.

#include "backend/cuda/warp_products.cuh"

namespace torre::cuda::hopper {

inline constexpr int kWarpgroup = 128;
/// Of a product's filters. With more on their way, a multiprocessor's other loads wait behind them.
inline constexpr int kPanelsInFlight = 2;

/// Tells the compiler that the whole warp agrees on `value`, so that what follows from it stays in the uniform
/// registers from which wgmma takes its operands.
__device__ inline uint32_t same_in_warp(uint32_t value) { return __reduce_max_sync(0xffffffffU, value); }

__device__ inline int rank_in_cluster() {
  int rank;
  asm("mov.u32 %0, %%cluster_ctarank;" : "=r"(rank));
  return rank;
}

__device__ inline int cluster_number() {
  int number;
  asm("mov.u32 %0, %%clusterid.x;" : "=r"(number));
  return number;
}

/// The same place in another block of the cluster.
__device__ inline Address in_block(Address address, int rank) {
  Address mapped;
  asm("mapa.shared::cluster.u32 %0, %1, %2;" : "=r"(mapped) : "r"(address), "r"(rank));
  return mapped;
}

/// Orders no ordinary accesses, which spares a slow fence.
__device__ inline void sync_cluster() {
  asm volatile("barrier.cluster.arrive.relaxed; barrier.cluster.wait;" ::: "memory");
}

/// With the sync_cluster() that follows, shows this thread's new barriers to the whole cluster.
__device__ inline void publish_barriers() { asm volatile("fence.mbarrier_init.release.cluster;" ::: "memory"); }

/// `name` is 1 or more; 0 belongs to __syncthreads().
template <int Threads>
__device__ void sync_threads(int name) {
  asm volatile("bar.sync %0, %1;" ::"r"(name), "n"(Threads) : "memory");
}

template <int Threads>
__device__ void arrive_without_waiting(int name) {
  asm volatile("bar.arrive %0, %1;" ::"r"(name), "n"(Threads) : "memory");
}

/// One warpgroup waits until another has called pass_turn() with the same name.
__device__ inline void wait_for_turn(int name) { sync_threads<2 * kWarpgroup>(name); }
__device__ inline void pass_turn(int name) { arrive_without_waiting<2 * kWarpgroup>(name); }

/// What the block wrote before a barrier that this thread has passed is seen by whoever waits for the count.
__device__ inline void count_and_release(unsigned* count) {
  asm volatile("red.release.gpu.global.add.u32 [%0], 1;" ::"l"(count) : "memory");
}

__device__ inline void wait_for_count(const unsigned* count, unsigned wanted) {
  for (unsigned seen = 0; seen < wanted;)
    asm volatile("ld.acquire.gpu.global.u32 %0, [%1];" : "=r"(seen) : "l"(count) : "memory");
}

/// Makes this thread's ordinary writes to shared memory visible to wgmma and to bulk copies.
__device__ inline void fence_for_async_readers() { asm volatile("fence.proxy.async.shared::cta;" ::: "memory"); }

template <int Registers>
__device__ void give_up_registers() {
  asm volatile("setmaxnreg.dec.sync.aligned.u32 %0;" ::"n"(Registers));
}

template <int Registers>
__device__ void take_registers() {
  asm volatile("setmaxnreg.inc.sync.aligned.u32 %0;" ::"n"(Registers));
}

__device__ inline void init_barrier(Address barrier, int arrivals) {
  asm volatile("mbarrier.init.shared::cta.b64 [%0], %1;" ::"r"(barrier), "r"(arrivals) : "memory");
}

/// `count` barriers in a row, shared out among the block's warps, because the lanes of one would only take turns.
__device__ inline void init_barriers(Address first, int count, int arrivals) {
#pragma unroll 1
  for (int i = same_in_warp(threadIdx.x / kWarp); i < count; i += blockDim.x / kWarp) {
    if (lane() == 0) init_barrier(first + i * sizeof(uint64_t), arrivals);
  }
}

__device__ inline void arrive(Address barrier) {
  asm volatile("mbarrier.arrive.shared::cta.b64 _, [%0];" ::"r"(barrier) : "memory");
}

__device__ inline void arrive_in_cluster(Address barrier) {
  asm volatile("mbarrier.arrive.shared::cluster.b64 _, [%0];" ::"r"(barrier) : "memory");
}

/// The phase ends once this many bytes have landed too, before or after this call.
__device__ inline void arrive_expecting(Address barrier, int bytes) {
  asm volatile("mbarrier.arrive.expect_tx.shared::cta.b64 _, [%0], %1;" ::"r"(barrier), "r"(bytes) : "memory");
}

/// Waits for the end of the phase with this parity. A new barrier counts as having ended a phase of parity 1.
__device__ inline void wait_for_phase(Address barrier, int parity) {
  asm volatile(
      "{.reg .pred ended; AGAIN: mbarrier.try_wait.parity.shared::cta.b64 ended, [%0], %1; @!ended bra AGAIN;}" ::"r"(
          barrier),
      "r"(parity)
      : "memory");
}

/// A place in a ring of stages, and the parity of the lap.
struct RingCursor {
  /// `by` divides `stages`.
  __device__ void advance(int stages, int by = 1) {
    stage += by;
    if (stage == stages) stage = 0, lap ^= 1;
  }

  int stage = 0;
  int lap = 0;
};

__device__ inline void copy_from_global(Address to, const void* from, int bytes, Address barrier) {
  asm volatile("cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1], %2, [%3];" ::"r"(to),
               "l"(from), "r"(bytes), "r"(barrier)
               : "memory");
}

/// For data that is not read again, and should be the first to leave the L2 cache.
__device__ inline void copy_once_from_global(Address to, const void* from, int bytes, Address barrier) {
  asm volatile(
      "{.reg .b64 once; createpolicy.fractional.L2::evict_first.b64 once;"
      "cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes.L2::cache_hint [%0], [%1], %2, [%3], once;}" ::
          "r"(to),
      "l"(from), "r"(bytes), "r"(barrier)
      : "memory");
}

/// Like start_copy(), for such data.
__device__ inline void start_copy_once(Address to, const void* from) {
  asm volatile(
      "{.reg .b64 once; createpolicy.fractional.L2::evict_first.b64 once;"
      "cp.async.cg.shared.global.L2::cache_hint [%0], [%1], 16, once;}" ::"r"(to),
      "l"(from)
      : "memory");
}

__device__ inline void prefetch_to_l2(const void* from, int bytes) {
  asm volatile("cp.async.bulk.prefetch.L2.global [%0], %1;" ::"l"(from), "r"(bytes));
}

/// To the same place, and the same barrier, in each block that has its bit in `blocks`.
__device__ inline void multicast_from_global(Address to, const void* from, int bytes, Address barrier,
                                             uint16_t blocks) {
  asm volatile(
      "cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes.multicast::cluster [%0], [%1], %2, [%3], "
      "%4;" ::"r"(to),
      "l"(from), "r"(bytes), "r"(barrier), "h"(blocks)
      : "memory");
}

/// `to` and `barrier` are in the same block of the cluster.
__device__ inline void copy_in_cluster(Address to, Address from, int bytes, Address barrier) {
  asm volatile("cp.async.bulk.shared::cluster.shared::cta.mbarrier::complete_tx::bytes [%0], [%1], %2, [%3];" ::"r"(to),
               "r"(from), "r"(bytes), "r"(barrier)
               : "memory");
}

__device__ inline void store_in_cluster(Address to, float4 value, Address barrier) {
  asm volatile("st.async.shared::cluster.mbarrier::complete_tx::bytes.v4.f32 [%0], {%1, %2, %3, %4}, [%5];" ::"r"(to),
               "f"(value.x), "f"(value.y), "f"(value.z), "f"(value.w), "r"(barrier)
               : "memory");
}

__device__ inline void store_in_cluster(Address to, uint64_t value, Address barrier) {
  asm volatile("st.async.shared::cluster.mbarrier::complete_tx::bytes.b64 [%0], %1, [%2];" ::"r"(to), "l"(value),
               "r"(barrier)
               : "memory");
}

/// Four 8x8 matrices of halves. Lane l gives the address of row l % 8 of matrix l / 8.
__device__ inline void store_matrices(Address row, uint4 m) {
  asm volatile("stmatrix.sync.aligned.m8n8.x4.shared.b16 [%0], {%1, %2, %3, %4};" ::"r"(row), "r"(m.x), "r"(m.y),
               "r"(m.z), "r"(m.w)
               : "memory");
}

/// An operand of wgmma.
class SharedOperand {
 public:
  /// Unswizzled core matrices of 8 rows by 16 bytes.
  __device__ SharedOperand(Address address, int depth_stride, int row_stride)
      : low_((address & 0x3ffff) >> 4 | depth_stride >> 4 << 16), high_(row_stride >> 4) {}

  /// Rows of 128 bytes, whose 16-byte runs are swizzled by the row's number. `address` is a multiple of 1024.
  static __device__ SharedOperand swizzled(Address address) {
    SharedOperand operand(address, 16, 1024);
    operand.high_ |= 1U << 30;
    return operand;
  }

  __device__ SharedOperand later(unsigned bytes) const {
    SharedOperand operand = *this;
    operand.low_ += bytes >> 4;
    return operand;
  }

  /// The descriptor of later(bytes).
  __device__ uint64_t moved_by(int bytes) const { return uint64_t{high_} << 32 | later(bytes).low_; }

 private:
  uint32_t low_;
  uint32_t high_;
};

__device__ inline void begin_products() { asm volatile("wgmma.fence.sync.aligned;" ::: "memory"); }
__device__ inline void commit_products() { asm volatile("wgmma.commit_group.sync.aligned;" ::: "memory"); }

template <int StillRunning>
__device__ void wait_for_products() {
  asm volatile("wgmma.wait_group.sync.aligned %0;" ::"n"(StillRunning) : "memory");
}

/// Keeps the compiler from moving the sums' ordinary uses in among the products that are running.
template <int Count>
__device__ void pin(float (&sums)[Count]) {
#pragma unroll
  for (int i = 0; i < Count; ++i) asm volatile("" : "+f"(sums[i])::"memory");
}

template <int Sets, int Count>
__device__ void pin(float (&sums)[Sets][Count]) {
#pragma unroll
  for (int set = 0; set < Sets; ++set) pin(sums[set]);
}

__device__ inline void pin(uint4& a) { asm volatile("" : "+r"(a.x), "+r"(a.y), "+r"(a.z), "+r"(a.w)::"memory"); }

// Inline PTX wants every register by number, so each width extends the lists of the one before.
// clang-format off
#define TORRE_EIGHT(i) "+f"(d[i]), "+f"(d[i + 1]), "+f"(d[i + 2]), "+f"(d[i + 3]), "+f"(d[i + 4]), "+f"(d[i + 5]), \
  "+f"(d[i + 6]), "+f"(d[i + 7])
#define TORRE_SUMS_24 TORRE_EIGHT(0), "+f"(d[8]), "+f"(d[9]), "+f"(d[10]), "+f"(d[11])
#define TORRE_SUMS_32 TORRE_EIGHT(0), TORRE_EIGHT(8)
#define TORRE_SUMS_64 TORRE_SUMS_32, TORRE_EIGHT(16), TORRE_EIGHT(24)
#define TORRE_SUMS_80 TORRE_SUMS_64, TORRE_EIGHT(32)
#define TORRE_SUMS_88 TORRE_SUMS_80, "+f"(d[40]), "+f"(d[41]), "+f"(d[42]), "+f"(d[43])
#define TORRE_SUMS_96 TORRE_SUMS_80, TORRE_EIGHT(40)
#define TORRE_SUMS_112 TORRE_SUMS_96, TORRE_EIGHT(48)
#define TORRE_SUMS_128 TORRE_SUMS_112, TORRE_EIGHT(56)
#define TORRE_SUMS_160 TORRE_SUMS_128, TORRE_EIGHT(64), TORRE_EIGHT(72)
#define TORRE_SUMS_176 TORRE_SUMS_160, TORRE_EIGHT(80)
#define TORRE_SUMS_192 TORRE_SUMS_176, TORRE_EIGHT(88)
#define TORRE_SUMS_256 TORRE_SUMS_192, TORRE_EIGHT(96), TORRE_EIGHT(104), TORRE_EIGHT(112), TORRE_EIGHT(120)
#define TORRE_NAMES_24 "%2,%3,%4,%5,%6,%7,%8,%9,%10,%11,%12,%13"
#define TORRE_NAMES_32 TORRE_NAMES_24 ",%14,%15,%16,%17"
#define TORRE_NAMES_64 TORRE_NAMES_32 ",%18,%19,%20,%21,%22,%23,%24,%25,%26,%27,%28,%29,%30,%31,%32,%33"
#define TORRE_NAMES_80 TORRE_NAMES_64 ",%34,%35,%36,%37,%38,%39,%40,%41"
#define TORRE_NAMES_88 TORRE_NAMES_80 ",%42,%43,%44,%45"
#define TORRE_NAMES_96 TORRE_NAMES_88 ",%46,%47,%48,%49"
#define TORRE_NAMES_112 TORRE_NAMES_96 ",%50,%51,%52,%53,%54,%55,%56,%57"
#define TORRE_NAMES_128 TORRE_NAMES_112 ",%58,%59,%60,%61,%62,%63,%64,%65"
#define TORRE_NAMES_160 TORRE_NAMES_128 ",%66,%67,%68,%69,%70,%71,%72,%73,%74,%75,%76,%77,%78,%79,%80,%81"
#define TORRE_NAMES_176 TORRE_NAMES_160 ",%82,%83,%84,%85,%86,%87,%88,%89"
#define TORRE_NAMES_192 TORRE_NAMES_176 ",%90,%91,%92,%93,%94,%95,%96,%97"
#define TORRE_NAMES_256 TORRE_NAMES_192 ",%98,%99,%100,%101,%102,%103,%104,%105,%106,%107,%108,%109,%110,%111,%112," \
  "%113,%114,%115,%116,%117,%118,%119,%120,%121,%122,%123,%124,%125,%126,%127,%128,%129"
#define TORRE_WGMMA(n) \
  else if constexpr (Columns == n) \
    asm volatile("wgmma.mma_async.sync.aligned.m64n" #n "k16.f32.f16.f16 {" TORRE_NAMES_##n "}, %0, %1, 1, 1, 1, 0, 0;" \
                 : "+l"(a), "+l"(b), TORRE_SUMS_##n);
#define TORRE_WGMMA_FROM_REGISTERS(n, a_names, flag_name) \
  else if constexpr (Columns == n) \
    asm volatile("wgmma.mma_async.sync.aligned.m64n" #n "k16.f32.f16.f16 {" TORRE_NAMES_##n "}, {" a_names "}, %1, 1, 1, 1, " flag_name ";" \
                 : "+l"(unused), "+l"(b), TORRE_SUMS_##n : "r"(a.x), "r"(a.y), "r"(a.z), "r"(a.w), "n"(int{Transposed}));
// clang-format on

/// Starts a warpgroup's d[64 x Columns] += a[64 x 16] * b[Columns x 16]. Warp w holds rows 16w onwards, each run of 8
/// columns in four registers as warp_multiply() has them. Always start from cleared sums:
/// ptxas 13.0 can mix up the results of products that overwrite uninitialised ones.
template <int Columns, int Count>
__device__ void multiply(float (&d)[Count], uint64_t a, uint64_t b) {
  // clang-format off
  if constexpr (Columns > 2 * Count) static_assert(Columns < 0, "too few sums");
  TORRE_WGMMA(32) TORRE_WGMMA(64) TORRE_WGMMA(96) TORRE_WGMMA(112) TORRE_WGMMA(128)
  TORRE_WGMMA(160) TORRE_WGMMA(176) TORRE_WGMMA(192) TORRE_WGMMA(256)
  else static_assert(Columns < 0, "no such width");
  // clang-format on
}

/// The same with each warp's 16 rows of `a` in registers, as warp_multiply() has them. They are read until the product
/// ends. If `Transposed`, the 16 bytes of a row of b's core matrices are 8 columns, not 8 of the depth.
template <int Columns, bool Transposed = false, int Count>
__device__ void multiply(float (&d)[Count], uint4 a, uint64_t b) {
  uint64_t unused = 0;  // keeps the sums' numbers
  // clang-format off
  if constexpr (Columns > 2 * Count) static_assert(Columns < 0, "too few sums");
  TORRE_WGMMA_FROM_REGISTERS(24, "%14,%15,%16,%17", "%18")
  TORRE_WGMMA_FROM_REGISTERS(32, "%18,%19,%20,%21", "%22")
  TORRE_WGMMA_FROM_REGISTERS(64, "%34,%35,%36,%37", "%38")
  TORRE_WGMMA_FROM_REGISTERS(80, "%42,%43,%44,%45", "%46")
  TORRE_WGMMA_FROM_REGISTERS(88, "%46,%47,%48,%49", "%50")
  TORRE_WGMMA_FROM_REGISTERS(96, "%50,%51,%52,%53", "%54")
  TORRE_WGMMA_FROM_REGISTERS(112, "%58,%59,%60,%61", "%62")
  TORRE_WGMMA_FROM_REGISTERS(128, "%66,%67,%68,%69", "%70")
  else static_assert(Columns < 0, "no such width");
  // clang-format on
}

}  // namespace torre::cuda::hopper

#pragma once

// A warp's tensor-core instructions, which every GPU from sm_80 on has, and steps built of them that several kernels
// share. An Address is one in shared memory.

#include <cstdint>

#include "backend/cuda/kernel_support.cuh"

namespace torre::cuda {

using Address = uint32_t;

__device__ inline int lane() { return threadIdx.x % kWarp; }

__device__ inline Address address_of(const void* shared) { return __cvta_generic_to_shared(shared); }

/// Like __syncthreads(), but whole warps may reach it at different places in the code.
__device__ inline void sync_block() { asm volatile("bar.sync 0;" ::: "memory"); }

/// Of 16 bytes, from global memory.
__device__ inline void start_copy(Address to, const void* from) {
  asm volatile("cp.async.cg.shared.global [%0], [%1], 16;" ::"r"(to), "l"(from) : "memory");
}

__device__ inline void end_copy_group() { asm volatile("cp.async.commit_group;" ::: "memory"); }

/// These two wait for the thread's own copies.
__device__ inline void wait_for_copies() { asm volatile("cp.async.wait_all;" ::: "memory"); }

template <int GroupsStillRunning>
__device__ void wait_for_copies() {
  asm volatile("cp.async.wait_group %0;" ::"n"(GroupsStillRunning) : "memory");
}

/// Four 8x8 matrices of halves. Lane l gives the address of row l % 8 of matrix l / 8.
__device__ inline uint4 load_matrices(Address row) {
  uint4 m;
  asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];"
               : "=r"(m.x), "=r"(m.y), "=r"(m.z), "=r"(m.w)
               : "r"(row)
               : "memory");
  return m;
}

__device__ inline uint32_t transposed(uint32_t matrix) {
  asm("movmatrix.sync.aligned.m8n8.trans.b16 %0, %0;" : "+r"(matrix));
  return matrix;
}

__device__ inline uint32_t plus(uint32_t a, uint32_t b) { return bits_of(__hadd2(halves_of(a), halves_of(b))); }
__device__ inline uint32_t minus(uint32_t a, uint32_t b) { return bits_of(__hsub2(halves_of(a), halves_of(b))); }
__device__ inline uint2 plus(uint2 a, uint2 b) { return {plus(a.x, b.x), plus(a.y, b.y)}; }
__device__ inline uint2 minus(uint2 a, uint2 b) { return {minus(a.x, b.x), minus(a.y, b.y)}; }
__device__ inline uint4 plus(uint4 a, uint4 b) {
  return {plus(a.x, b.x), plus(a.y, b.y), plus(a.z, b.z), plus(a.w, b.w)};
}
__device__ inline uint4 minus(uint4 a, uint4 b) {
  return {minus(a.x, b.x), minus(a.y, b.y), minus(a.z, b.z), minus(a.w, b.w)};
}

/// Rounds to two halves and clamps at zero. NaN stays NaN.
__device__ inline uint32_t pack_with_relu(float low, float high) {
  uint32_t packed;
  asm("cvt.rn.relu.f16x2.f32 %0, %1, %2;" : "=r"(packed) : "f"(high), "f"(low));
  return packed;
}

/// Calls `use` with a function that packs two numbers after Mish or ReLU.
template <class Use>
__device__ __forceinline__ void with_nonlinearity(Nonlinearity nonlinearity, Use use) {
  if (nonlinearity == Nonlinearity::mish) {
    use([](float a, float b) { return bits_of(__float22half2_rn(mish({a, b}))); });
  } else {
    use([](float a, float b) { return pack_with_relu(a, b); });
  }
}

/// Turns a number that fp16 cannot hold, or that a Winograd transform could add up to such a one, into NaN. Later ReLUs
/// pass that on, which they would not do with -infinity.
template <bool Winograd>
__device__ uint32_t guarded(uint32_t pair) {
  return bits_of(__hfma2(halves_of(Winograd ? plus(pair, pair) : pair), half2{}, halves_of(pair)));
}

/// One warp's sums[16x8] += a[16x16] * b[16x8]. With g = lane / 4 and t = lane % 4, `a` holds columns 2t and 2t + 1 of
/// rows g and g + 8, then the same 8 columns on; `b` rows 2t and 2t + 1 of column g, then 8 rows on; and `sums` columns
/// 2t and 2t + 1 of rows g and g + 8.
__device__ inline void warp_multiply(float4& sums, uint4 a, uint2 b) {
  asm("mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32 {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, "
      "%3};"
      : "+f"(sums.x), "+f"(sums.y), "+f"(sums.z), "+f"(sums.w)
      : "r"(a.x), "r"(a.y), "r"(a.z), "r"(a.w), "r"(b.x), "r"(b.y));
}

__device__ __forceinline__ void warp_multiply(float* sums, uint4 a, uint2 b) {
  float4 four{sums[0], sums[1], sums[2], sums[3]};
  warp_multiply(four, a, b);
  sums[0] = four.x, sums[1] = four.y, sums[2] = four.z, sums[3] = four.w;
}

/// The sums of 16 columns as a first operand.
template <class Pack>
__device__ __forceinline__ uint4 packed(const float* sums, Pack pack_pair) {
  return {pack_pair(sums[0], sums[1]), pack_pair(sums[2], sums[3]), pack_pair(sums[4], sums[5]),
          pack_pair(sums[6], sums[7])};
}

__device__ __forceinline__ void add_packed(float* sums, uint4 values) {
  const uint32_t pairs[] = {values.x, values.y, values.z, values.w};
#pragma unroll
  for (int i = 0; i < 4; ++i) {
    const float2 pair = __half22float2(halves_of(pairs[i]));
    sums[2 * i] += pair.x;
    sums[2 * i + 1] += pair.y;
  }
}

/// A squeeze multiplies first and pools afterwards, as the hidden layer is the narrower. This adds up the columns of
/// its two halves, and leaves hidden values g, g + 8, g + 16 and g + 24.
__device__ inline float4 pooled_over_files(float4 low, float4 high) {
  return {sum_over_lanes<4>(low.x + low.y), sum_over_lanes<4>(low.z + low.w), sum_over_lanes<4>(high.x + high.y),
          sum_over_lanes<4>(high.z + high.w)};
}

/// The hidden layer as two second operands of warp_multiply(), the same in all their columns. Lane 4g + t brings hidden
/// value g + 8t.
__device__ __forceinline__ uint4 hidden_operands(float linear, Nonlinearity nonlinearity) {
  const float value =
      nonlinearity == Nonlinearity::mish ? activate(linear, Nonlinearity::mish) : activate(linear, Nonlinearity::relu);
  const uint32_t two = pack(value, __shfl_xor_sync(kWholeWarp, value, 4));
  const auto of_run = [&](int number) { return __shfl_sync(kWholeWarp, two, threadIdx.x % 4 * 8 + number); };
  return {of_run(0), of_run(1), of_run(2), of_run(3)};
}

}  // namespace torre::cuda

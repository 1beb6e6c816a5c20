#pragma once

// What every kernel file needs: launching, the element types and the nonlinearities.

#include <cuda_fp16.h>
#include <cuda_runtime.h>

#include <algorithm>
#include <array>
#include <numbers>
#include <utility>

#include "backend/cuda/launch.h"
#include "backend/gpu/device_array.h"

// wgmma exists in sm_90a alone. The host's pass and every other image see these kernels empty.
#ifdef __CUDA_ARCH_FEAT_SM90_ALL
#define TORRE_SM90A 1
#else
#define TORRE_SM90A 0
#endif

// In place of __launch_bounds__, where another kernel's blocks should fit beside this one's. CUDA 12.4 brought it.
#if CUDART_VERSION >= 12040
#define TORRE_MOST_REGISTERS(registers, threads) __maxnreg__(registers)
#else
#define TORRE_MOST_REGISTERS(registers, threads) __launch_bounds__(threads)
#endif

namespace torre::cuda {

inline constexpr int kWarp = 32;
inline constexpr unsigned kWholeWarp = 0xffffffffU;

struct Geometry {
  dim3 grid;
  dim3 block;
  int shared_bytes = 0;
  int cluster = 1;           // blocks along x
  bool cooperative = false;  // all blocks run at once, so they may wait for each other
};

/// A launch's settings. It points into itself, so it stays where it is made.
class LaunchConfig {
 public:
  LaunchConfig(const Geometry& geometry, const Queue& queue)
      : config_{geometry.grid, geometry.block, static_cast<size_t>(geometry.shared_bytes),
                queue.stream,  attributes_,    0} {
    if (geometry.cluster > 1) {
      add(cudaLaunchAttributeClusterDimension).clusterDim = {static_cast<unsigned>(geometry.cluster), 1, 1};
    }
    if (geometry.cooperative) add(cudaLaunchAttributeCooperative).cooperative = 1;
    if (queue.start_early)
      add(cudaLaunchAttributeProgrammaticStreamSerialization).programmaticStreamSerializationAllowed = 1;
  }
  LaunchConfig(const LaunchConfig&) = delete;

  const cudaLaunchConfig_t* get() const { return &config_; }

 private:
  cudaLaunchAttributeValue& add(cudaLaunchAttributeID id) {
    attributes_[config_.numAttrs].id = id;
    return attributes_[config_.numAttrs++].val;
  }

  cudaLaunchAttribute attributes_[3] = {};
  cudaLaunchConfig_t config_;
};

template <class... Parameters, class... Arguments>
void launch(const char* operation, void (*kernel)(Parameters...), const Geometry& geometry, const Queue& queue,
            const Arguments&... arguments) {
  gpu::check(cudaLaunchKernelEx(LaunchConfig(geometry, queue).get(), kernel, arguments...), operation);
}

/// Adjacent numbers that are loaded or stored together.
template <class T, int Count>
struct alignas(16) Adjacent {
  T values[Count];
};

/// Calls `body` with a value of the element type.
template <class Body>
void with_element(Precision precision, Body body) {
  if (precision == Precision::fp16) {
    body(half{});
  } else {
    body(float{});
  }
}

template <class Kernel>
KernelFile inspect(Kernel kernel) {
  cudaFuncAttributes attributes{};
  const cudaError_t status = cudaFuncGetAttributes(&attributes, kernel);
  return {status, attributes.ptxVersion};
}

template <class Kernel>
void allow_shared_bytes(Kernel kernel, int bytes) {
  gpu::check(cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize, bytes),
             "allowing a kernel more shared memory");
}

/// Of a multiprocessor's memory, in percent. The rest is its L1 cache.
template <class Kernel>
void prefer_shared_share(Kernel kernel, int share) {
  gpu::check(cudaFuncSetAttribute(kernel, cudaFuncAttributePreferredSharedMemoryCarveout, share),
             "setting aside shared memory");
}

/// One instance of a kernel template for each of `Keys`.
template <const auto& Keys, class Run>
class KernelTable {
 public:
  using Kernel = void (*)(Run);

  /// `instance` takes the key's index as a constant.
  template <class Instance>
  explicit KernelTable(Instance instance) : KernelTable(instance, std::make_index_sequence<Keys.size()>()) {}

  Kernel operator[](const auto& key) const { return kernels_[std::ranges::find(Keys, key) - Keys.begin()]; }
  const auto& all() const { return kernels_; }

 private:
  template <class Instance, size_t... Index>
  KernelTable(Instance instance, std::index_sequence<Index...>)
      : kernels_{instance(std::integral_constant<size_t, Index>())...} {}

  std::array<Kernel, Keys.size()> kernels_;
};

/// A kernel that was started early may touch only constants and the host's records before this call.
__device__ inline void wait_for_earlier_kernels() {
#if __CUDA_ARCH__ >= 900
  asm volatile("griddepcontrol.wait;" ::: "memory");
#endif
}

__device__ inline void let_next_kernel_start() {
#if __CUDA_ARCH__ >= 900
  asm volatile("griddepcontrol.launch_dependents;");
#endif
}

/// Asks for 128 bytes in the L2 cache.
__device__ inline void prefetch_line(const void* line) { asm volatile("prefetch.global.L2 [%0];" ::"l"(line)); }

/// tanh(ln(1 + e)) = n / (n + 2) with n = e (e + 2). From x = 20 on that is 1, and n would overflow.
__device__ inline float mish_numerator(float x) {
  float e;
  asm("ex2.approx.ftz.f32 %0, %1;" : "=f"(e) : "f"(fminf(x, 20.F) * std::numbers::log2e_v<float>));
  return e * (e + 2);
}

/// The two share a reciprocal, since the special-function units bound this step.
__device__ inline float2 mish(float2 x) {
  const float a = mish_numerator(x.x), b = mish_numerator(x.y);
  float share;
  asm("rcp.approx.ftz.f32 %0, %1;" : "=f"(share) : "f"((a + 2) * (b + 2)));
  return {x.x * (a * ((b + 2) * share)), x.y * (b * ((a + 2) * share))};
}

/// Leaves every input that is not finite so, or NaN, and an fp16 overflow then reaches the answer.
__device__ inline float activate(float x, Nonlinearity nonlinearity) {
  if (nonlinearity == Nonlinearity::mish) {
    const float n = mish_numerator(x);
    return x * __fdividef(n, n + 2);
  }
  float y = x;
  if (nonlinearity == Nonlinearity::relu) y = fmaxf(x, 0);
  if (nonlinearity == Nonlinearity::selu) y = kSeluScale * (x > 0 ? x : kSeluAlpha * (__expf(x) - 1));
  return fmaf(x, 0, y);
}

__device__ inline float sigmoid(float x) { return __fdividef(1, 1 + __expf(-x)); }

template <int Lanes = kWarp>
__device__ float sum_over_lanes(float x) {
#pragma unroll
  for (int distance = Lanes / 2; distance > 0; distance /= 2) x += __shfl_xor_sync(kWholeWarp, x, distance);
  return x;
}

__device__ inline float max_over_lanes(float x) {
#pragma unroll
  for (int distance = kWarp / 2; distance > 0; distance /= 2) x = fmaxf(x, __shfl_xor_sync(kWholeWarp, x, distance));
  return x;
}

// Two adjacent channels travel together as a float2.
__device__ inline float2 operator+(float2 a, float2 b) { return {a.x + b.x, a.y + b.y}; }
__device__ inline float2 operator-(float2 a, float2 b) { return {a.x - b.x, a.y - b.y}; }
__device__ inline float4 operator+(float4 a, float4 b) { return {a.x + b.x, a.y + b.y, a.z + b.z, a.w + b.w}; }
__device__ inline float2 operator*(float a, float2 b) { return {a * b.x, a * b.y}; }

__device__ inline float2 load_pair(const float* from) { return *reinterpret_cast<const float2*>(from); }
__device__ inline float2 load_pair(const half* from) { return __half22float2(*reinterpret_cast<const half2*>(from)); }
__device__ inline void store_pair(float* to, float2 pair) { *reinterpret_cast<float2*>(to) = pair; }
__device__ inline void store_pair(half* to, float2 pair) { *reinterpret_cast<half2*>(to) = __float22half2_rn(pair); }

__device__ inline uint32_t bits_of(half2 pair) { return reinterpret_cast<const uint32_t&>(pair); }
__device__ inline half2 halves_of(uint32_t bits) { return reinterpret_cast<const half2&>(bits); }
__device__ inline uint32_t pack(float low, float high) { return bits_of(__floats2half2_rn(low, high)); }

}  // namespace torre::cuda

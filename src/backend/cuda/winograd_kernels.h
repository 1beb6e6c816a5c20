#pragma once

// The kernels around the matrix products of a Winograd tower. A board is four tiles of 4x4 squares, and each tile is a
// row of 36 matrices, one for each point.

#include <span>

#include "backend/cuda/launch.h"
#include "backend/cuda/plan.h"
#include "backend/cuda/product_layout.h"
#include "backend/gpu/device_array.h"
#include "network/request.h"

namespace torre::cuda {

inline constexpr int kTilesPerBoard = 4;
inline constexpr int kStemChannels = 128;  // the input planes, padded
inline constexpr int kSeRun = 8;           // squeeze-excitation weights are read this many at a time

/// Transformed activations, or their products: [point][row][channel] for cuBLAS, or as product_layout.h says.
struct PointArray {
  gpu::DeviceArray values;
  int rows = 0;
  int pitch = 0;
  bool in_panels = false;
  float* units = nullptr;  // [board], in a tower that splits its numbers; products keep their activations'
};

/// Transformed filters, padded: [point][output][input] for cuBLAS, or in slices as product_layout.h says.
struct PointFilters {
  gpu::DeviceArray values;
  int inputs = 0;
  int outputs = 0;
  int slice = 0;   // 0 for cuBLAS
  float unit = 0;  // 0 unless they are split

  constexpr int pitch() const { return unit > 0 ? kSplitParts * inputs : inputs; }
  constexpr int per_point() const { return pitch() * (slice > 0 ? slice * product::kBlocksPerPoint : outputs); }
};

struct DeviceSqueezeExcitation {
  int hidden = 0;                       // a multiple of kSeRun; 0 where a block has none
  const void* squeeze = nullptr;        // [hidden][channel]
  const float* squeeze_bias = nullptr;  // [hidden]
  const void* excite = nullptr;         // [hidden / kSeRun][gate or offset][channel][kSeRun]
  const float* excite_bias = nullptr;   // [gate or offset][channel]
};

/// Everything between two products: output transform, bias, squeeze-excitation, skip, nonlinearity, input transform.
struct Transform {
  int boards = 0;
  int channels = 0;
  PointArray products;
  const float* bias = nullptr;
  DeviceSqueezeExcitation se;
  float* partial_sums = nullptr;  // [board][block][hidden], where the squeeze has a launch of its own
  const void* skip = nullptr;     // [board][square][channel], if it is to be added
  Nonlinearity nonlinearity = Nonlinearity::none;
  void* activations = nullptr;  // [board][square][channel], if they are to be kept; may be `skip`
  PointArray transformed;       // if a product follows; may be `products`
};

/// For PointFilters::unit.
float unit_of_split_filters(std::span<const float> filters);

/// `filters` is [output][input][3][3], and `to` has been cleared.
void transform_filters(const float* filters, int inputs, int outputs, const PointFilters& to, cudaStream_t stream);

void transform_requests(const Request* requests, int boards, const PointArray& to, cudaStream_t stream);

void transform_between_products(const Transform& transform, const TransformPlan& plan, const Queue& queue);

/// A multiprocessor changes its share of shared memory only when it is idle. This gives the fp16 transforms on the
/// current GPU the sm_90a product's, so that the two can run side by side.
void make_room_beside_transforms();

KernelFile inspect_winograd_kernels();

}  // namespace torre::cuda

#pragma once

// The kernels of the Fourier tower, for sm_90a and fp16. In any other image they are empty.

#include <cstdint>

#include "backend/cuda/fourier_layout.h"
#include "backend/cuda/launch.h"
#include "backend/nonlinearity.h"
#include "network/request.h"

namespace torre::cuda::fourier {

/// One layer's products. `from` and `to` are different spectra.
struct Product {
  int tiles;
  const uint32_t* from;
  uint32_t* to;
  FilterLayout shape;
  const uint32_t* filters;
  ProductLayout layout;
  unsigned* early_blocks;  // counts up from 0; null unless there are more than kEarlyTiles
};

/// Everything between two products: inverse transform, bias, squeeze-excitation, skip, nonlinearity, transform.
struct Transform {
  int boards = 0;
  int channels = 0;
  const void* basis = nullptr;        // from write_basis()
  const Request* requests = nullptr;  // pinned; before the stem they take the place of all but the last step
  uint32_t* spectra = nullptr;        // the products, which are overwritten if another follows
  bool product_follows = false;
  const float* bias = nullptr;       // as bias_count() has them
  const void* excitation = nullptr;  // [squeeze, gates or offsets][excitation_place()]
  void* skip = nullptr;              // kSquares * channels halves a board, in the kernel's own order
  bool adds_skip = false;
  bool keeps_skip = false;
  Nonlinearity nonlinearity = Nonlinearity::none;
  void* activations = nullptr;             // [board][square][channel], if they are wanted
  const unsigned* early_blocks = nullptr;  // as the product has it
  unsigned product_blocks = 0;
};

inline constexpr int kPaddedPoints = 48;
inline constexpr int kHalfBoard = kSquares / 2;
inline constexpr int kBasisBytes = 2 * kPaddedPoints * kHalfBoard * 2;

void write_basis(void* to, cudaStream_t stream);

/// `filters` is [output][input][3][3], and `to` has been cleared.
void transform_filters(const float* filters, int inputs, int outputs, const FilterLayout& shape, uint32_t* to,
                       cudaStream_t stream);

void multiply(const Product& product, const Queue& queue);
void transform(const Transform& step, int multiprocessors, const Queue& queue);

KernelFile inspect_product_kernel();
KernelFile inspect_transform_kernels();

/// These raise the kernels' launch limits on the current GPU.
void prepare_product_kernel(int shared_bytes);
void prepare_transform_kernels();

}  // namespace torre::cuda::fourier

#pragma once

#include <cublasLt.h>

#include <cstdint>

#include "backend/gpu/arena.h"

namespace torre::gpu {

/// One matrix of a batch. Strides are in elements.
struct Matrix {
  DeviceArray values;
  int64_t stride = 0;  // between stored rows
  int64_t batch_stride = 0;
  bool transposed = false;  // stored as [depth][row or column]
};

/// result[row][column] = scale * sum over k of left[row][k] * right[column][k], plus addend[row][column] if there is
/// one. Sums are taken in fp32, never TF32.
struct Product {
  int rows = 0;
  int columns = 0;
  int depth = 0;
  int batches = 1;
  Matrix left;
  Matrix right;
  Matrix result;
  float scale = 1;
  DeviceArray addend{};  // laid out as the result, and may be the result
};

/// A step after a product, in the same kernel.
struct Epilogue {
  DeviceArray bias;  // [column]
  int64_t bias_batch_stride = 0;
  bool relu = false;
};

/// Matrix products on one stream.
class Blas {
 public:
  /// Its kernels are chosen for so many `multiprocessors`; 0 stands for all.
  Blas(cudaStream_t stream, Arena& arena, int multiprocessors = 0);

  void multiply(const Product& product) const;

  /// Does nothing and returns false where cuBLAS has no such kernel for this GPU.
  bool try_multiply(const Product& product, const Epilogue& epilogue) const { return run(product, &epilogue); }

 private:
  bool run(const Product& product, const Epilogue* epilogue) const;

  cudaStream_t stream_;
  int multiprocessors_;
  void* workspace_;
  Owned<cublasLtHandle_t, cublasLtDestroy> handle_;
};

}  // namespace torre::gpu

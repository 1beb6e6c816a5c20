#include "backend/gpu/blas.h"

#include <bit>

#include "platform/error.h"
#include "platform/formatted.h"

namespace torre::gpu {
namespace {

constexpr size_t kWorkspaceBytes = size_t{8} << 20;
constexpr uintptr_t kFullAlignment = 256;

using Layout = Owned<cublasLtMatrixLayout_t, cublasLtMatrixLayoutDestroy>;
using Operation = Owned<cublasLtMatmulDesc_t, cublasLtMatmulDescDestroy>;
using Preference = Owned<cublasLtMatmulPreference_t, cublasLtMatmulPreferenceDestroy>;

void check(cublasStatus_t status, std::string_view operation) {
  if (status == CUBLAS_STATUS_SUCCESS) return;
  throw Error(formatted("cuBLAS failed while {}: {}", operation, cublasLtGetStatusString(status)));
}

template <class Setter, class Handle, class Key, class Value>
void set(Setter setter, const Handle& handle, Key key, Value value) {
  check(setter(handle.get(), key, &value, sizeof(value)), "describing a matrix product");
}

/// cuBLAS is column-major, so it sees each stored row as a column.
Layout layout_of(const Matrix& matrix, int rows, int row_length, int batches) {
  if (matrix.transposed) std::swap(rows, row_length);
  const cudaDataType type = matrix.values.precision == Precision::fp16 ? CUDA_R_16F : CUDA_R_32F;
  cublasLtMatrixLayout_t created = nullptr;
  check(cublasLtMatrixLayoutCreate(&created, type, row_length, rows, matrix.stride), "describing a matrix");
  Layout layout(created);
  set(cublasLtMatrixLayoutSetAttribute, layout, CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT, batches);
  set(cublasLtMatrixLayoutSetAttribute, layout, CUBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET, matrix.batch_stride);
  return layout;
}

Operation operation_of(const Product& product, const Epilogue* epilogue, int32_t multiprocessors) {
  cublasLtMatmulDesc_t created = nullptr;
  check(cublasLtMatmulDescCreate(&created, CUBLAS_COMPUTE_32F, CUDA_R_32F), "describing a matrix product");
  Operation operation(created);
  const auto attribute = [&](auto key, auto value) { set(cublasLtMatmulDescSetAttribute, operation, key, value); };
  attribute(CUBLASLT_MATMUL_DESC_TRANSA, product.right.transposed ? CUBLAS_OP_N : CUBLAS_OP_T);
  attribute(CUBLASLT_MATMUL_DESC_TRANSB, product.left.transposed ? CUBLAS_OP_T : CUBLAS_OP_N);
  attribute(CUBLASLT_MATMUL_DESC_SM_COUNT_TARGET, multiprocessors);
  if (epilogue != nullptr) {
    attribute(CUBLASLT_MATMUL_DESC_EPILOGUE, epilogue->relu ? CUBLASLT_EPILOGUE_RELU_BIAS : CUBLASLT_EPILOGUE_BIAS);
    attribute(CUBLASLT_MATMUL_DESC_BIAS_POINTER, epilogue->bias.data);
    attribute(CUBLASLT_MATMUL_DESC_BIAS_BATCH_STRIDE, epilogue->bias_batch_stride);
  }
  return operation;
}

uint32_t alignment_of(const Matrix& matrix) {
  const uintptr_t strides = (matrix.stride | matrix.batch_stride) * bytes_of(matrix.values.precision);
  return 1U << std::countr_zero(reinterpret_cast<uintptr_t>(matrix.values.data) | strides | kFullAlignment);
}

Preference preference_of(const Product& product) {
  cublasLtMatmulPreference_t created = nullptr;
  check(cublasLtMatmulPreferenceCreate(&created), "describing a matrix product");
  Preference preference(created);
  const auto attribute = [&](auto key, auto value) {
    set(cublasLtMatmulPreferenceSetAttribute, preference, key, value);
  };
  attribute(CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES, uint64_t{kWorkspaceBytes});
  // The other ways to add up a split sum round its parts to fp16.
  attribute(CUBLASLT_MATMUL_PREF_REDUCTION_SCHEME_MASK, uint32_t{CUBLASLT_REDUCTION_SCHEME_COMPUTE_TYPE});
  attribute(CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_A_BYTES, alignment_of(product.right));
  attribute(CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_B_BYTES, alignment_of(product.left));
  attribute(CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_C_BYTES, alignment_of(product.result));
  attribute(CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_D_BYTES, alignment_of(product.result));
  return preference;
}

}  // namespace

Blas::Blas(cudaStream_t stream, Arena& arena, int multiprocessors)
    : stream_(stream), multiprocessors_(multiprocessors), workspace_(arena.zeroed_bytes(kWorkspaceBytes)) {
  if (arena.measuring()) return;
  cublasLtHandle_t created = nullptr;
  check(cublasLtCreate(&created), "starting");
  handle_.reset(created);
}

void Blas::multiply(const Product& product) const {
  if (run(product, nullptr)) return;
  throw Error(formatted("cuBLAS has no kernel for {} products of {}x{}x{} on this GPU", product.batches, product.rows,
                        product.columns, product.depth));
}

bool Blas::run(const Product& product, const Epilogue* epilogue) const {
  const Operation operation = operation_of(product, epilogue, multiprocessors_);
  const Layout right = layout_of(product.right, product.columns, product.depth, product.batches);
  const Layout left = layout_of(product.left, product.rows, product.depth, product.batches);
  const Layout result = layout_of(product.result, product.rows, product.columns, product.batches);

  cublasLtMatmulHeuristicResult_t best{};
  int found = 0;
  const cublasStatus_t status =
      cublasLtMatmulAlgoGetHeuristic(handle_.get(), operation.get(), right.get(), left.get(), result.get(),
                                     result.get(), preference_of(product).get(), 1, &best, &found);
  if (status != CUBLAS_STATUS_NOT_SUPPORTED) check(status, "choosing a kernel");
  if (found == 0) return false;

  const bool adds = product.addend.data != nullptr;
  const float addend_scale = adds ? 1 : 0;
  check(cublasLtMatmul(handle_.get(), operation.get(), &product.scale, product.right.values.data, right.get(),
                       product.left.values.data, left.get(), &addend_scale,
                       adds ? product.addend.data : product.result.values.data, result.get(),
                       product.result.values.data, result.get(), &best.algo, workspace_, kWorkspaceBytes, stream_),
        "multiplying matrices");
  return true;
}

}  // namespace torre::gpu

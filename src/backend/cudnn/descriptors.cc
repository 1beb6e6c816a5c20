#include "backend/cudnn/descriptors.h"

#include "platform/error.h"
#include "platform/formatted.h"

namespace torre::cudnn {
namespace {

cudnnDataType_t type_of(Precision precision) {
  return precision == Precision::fp16 ? CUDNN_DATA_HALF : CUDNN_DATA_FLOAT;
}

template <class Owner, class Create, class Set, class... Settings>
Owner make(std::string_view operation, Create create, Set set, Settings... settings) {
  typename Owner::pointer created = nullptr;
  check(create(&created), operation);
  Owner owner(created);
  check(set(created, settings...), operation);
  return owner;
}

Tensor packed(cudnnTensorFormat_t format, cudnnDataType_t type, Extents sizes) {
  return make<Tensor>("describing a tensor", cudnnCreateTensorDescriptor, cudnnSetTensor4dDescriptor, format, type,
                      sizes[0], sizes[1], sizes[2], sizes[3]);
}

}  // namespace

void check(cudnnStatus_t status, std::string_view operation) {
  if (status == CUDNN_STATUS_SUCCESS) return;
  throw Error(formatted("cuDNN failed while {}: {}", operation, cudnnGetErrorString(status)));
}

Handle make_handle(cudaStream_t stream) { return make<Handle>("starting", cudnnCreate, cudnnSetStream, stream); }

Tensor channels_last(Precision precision, Extents sizes) {
  return packed(CUDNN_TENSOR_NHWC, type_of(precision), sizes);
}
Tensor channels_first(Precision precision, Extents sizes) {
  return packed(CUDNN_TENSOR_NCHW, type_of(precision), sizes);
}
Tensor signed_bytes(Extents sizes) { return packed(CUDNN_TENSOR_NCHW, CUDNN_DATA_INT8, sizes); }

Tensor strided(Precision precision, Extents sizes, Extents strides) {
  return make<Tensor>("describing a tensor", cudnnCreateTensorDescriptor, cudnnSetTensor4dDescriptorEx,
                      type_of(precision), sizes[0], sizes[1], sizes[2], sizes[3], strides[0], strides[1], strides[2],
                      strides[3]);
}

Filter filter_3x3(Precision precision, int inputs, int outputs) {
  return make<Filter>("describing filters", cudnnCreateFilterDescriptor, cudnnSetFilter4dDescriptor, type_of(precision),
                      CUDNN_TENSOR_NHWC, outputs, inputs, 3, 3);
}

Correlation padded_correlation(Precision precision) {
  constexpr std::string_view kOperation = "describing a convolution";
  auto correlation = make<Correlation>(kOperation, cudnnCreateConvolutionDescriptor, cudnnSetConvolution2dDescriptor, 1,
                                       1, 1, 1, 1, 1, CUDNN_CROSS_CORRELATION, CUDNN_DATA_FLOAT);
  // cuDNN's default would allow TF32.
  const cudnnMathType_t math = precision == Precision::fp16 ? CUDNN_TENSOR_OP_MATH : CUDNN_FMA_MATH;
  check(cudnnSetConvolutionMathType(correlation.get(), math), kOperation);
  return correlation;
}

Function function_of(cudnnActivationMode_t mode, double coefficient) {
  return make<Function>("describing an activation", cudnnCreateActivationDescriptor, cudnnSetActivationDescriptor, mode,
                        CUDNN_NOT_PROPAGATE_NAN, coefficient);
}

Operator operator_of(cudnnOpTensorOp_t operation) {
  return make<Operator>("describing an operator", cudnnCreateOpTensorDescriptor, cudnnSetOpTensorDescriptor, operation,
                        CUDNN_DATA_FLOAT, CUDNN_PROPAGATE_NAN);
}

}  // namespace torre::cudnn

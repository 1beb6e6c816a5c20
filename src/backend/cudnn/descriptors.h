#pragma once

// Errors and ownership for cuDNN. Only calls that cuDNN 8.9 has on sm_60 are used in this folder.

#include <cudnn.h>

#include <array>
#include <string_view>

#include "backend/gpu/device_array.h"
#include "backend/gpu/runtime.h"

namespace torre::cudnn {

void check(cudnnStatus_t status, std::string_view operation);

using Handle = gpu::Owned<cudnnHandle_t, cudnnDestroy>;
using Tensor = gpu::Owned<cudnnTensorDescriptor_t, cudnnDestroyTensorDescriptor>;
using Filter = gpu::Owned<cudnnFilterDescriptor_t, cudnnDestroyFilterDescriptor>;
using Correlation = gpu::Owned<cudnnConvolutionDescriptor_t, cudnnDestroyConvolutionDescriptor>;
using Function = gpu::Owned<cudnnActivationDescriptor_t, cudnnDestroyActivationDescriptor>;
using Operator = gpu::Owned<cudnnOpTensorDescriptor_t, cudnnDestroyOpTensorDescriptor>;

/// Batch, channels, height and width.
using Extents = std::array<int, 4>;

Handle make_handle(cudaStream_t stream);
Tensor channels_last(Precision precision, Extents sizes);
Tensor channels_first(Precision precision, Extents sizes);
Tensor signed_bytes(Extents sizes);
Tensor strided(Precision precision, Extents sizes, Extents strides);

/// [output][rank offset][file offset][input].
Filter filter_3x3(Precision precision, int inputs, int outputs);

/// Zero padding, sums in fp32, and no TF32.
Correlation padded_correlation(Precision precision);

Function function_of(cudnnActivationMode_t mode, double coefficient = 0);
Operator operator_of(cudnnOpTensorOp_t operation);

}  // namespace torre::cudnn

#pragma once

// The heads' steps between their matrix products, and the answer itself.

#include <cstdint>

#include "backend/cuda/launch.h"
#include "backend/gpu/device_array.h"
#include "backend/gpu/head_outputs.h"
#include "network/request.h"

namespace torre::cuda {

/// values[row][column] = nonlinearity(values[row][column] + bias[column]). The values are a multiple of 8.
void add_bias(gpu::DeviceArray values, gpu::DeviceArray bias, int rows, int width, Nonlinearity nonlinearity,
              const Queue& queue);

void normalize_rows(gpu::DeviceArray from, gpu::DeviceArray to, gpu::DeviceArray gamma, gpu::DeviceArray beta, int rows,
                    int width, float epsilon, const Queue& queue);

/// In place, over rows of kSquares scores.
void softmax_rows(gpu::DeviceArray scores, int rows, const Queue& queue);

/// to[board][output] = features[board][input] * weights[output][input], from fp16 to fp32. For a few boards this
/// starts and ends sooner than cuBLAS. `inputs` is a multiple of 512, and `outputs` of 16. It needs sm_80.
void multiply_few_boards(const void* features, const void* weights, float* to, int boards, int inputs, int outputs,
                         const Queue& queue);

struct Finish {
  int boards = 0;
  const Request* requests = nullptr;  // pinned, like the next two
  Answer* answers = nullptr;
  uint32_t* finished = nullptr;  // [board]: set to 1 once the host can read the answer

  const float* hidden = nullptr;  // [board][hidden_width] of the merged scalar heads, before bias and nonlinearity
  int hidden_width = 0;
  const float* hidden_bias = nullptr;
  Nonlinearity nonlinearity = Nonlinearity::none;
  const float* output_weights = nullptr;  // [kScalarOutputs][hidden_width]
  const float* output_bias = nullptr;
  bool wdl = false;

  gpu::DeviceArray logits;  // [board][table_size]
  int table_size = 0;
  const gpu::LogitPlace* places = nullptr;
};

void finish_answers(const Finish& finish, const Queue& queue);

KernelFile inspect_head_kernels();

}  // namespace torre::cuda

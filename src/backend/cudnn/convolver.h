#pragma once

#include <array>
#include <map>
#include <mutex>

#include "backend/cudnn/descriptors.h"
#include "backend/gpu/arena.h"
#include "network/network.h"

namespace torre::cudnn {

/// The input planes, padded, since cuDNN has its fastest kernels for multiples of 64.
inline constexpr int kStemInputs = 128;

/// A Convolution, padded with zeros, whose result comes out times `scale`.
struct DeviceConvolution {
  DeviceConvolution(const Convolution& convolution, Precision precision, gpu::Arena& arena, float result_scale = 1,
                    int least_inputs = 0);

  int inputs;
  int outputs;
  float scale;
  gpu::DeviceArray filters;  // [output][rank offset][file offset][input]
  gpu::DeviceArray bias;     // times `scale`
};

/// How each shape of convolution is run. All lanes of a backend share it, so they agree and search only once.
struct ConvolutionChoices {
  struct Choice {
    cudnnConvolutionFwdAlgo_t algorithm;
    int boards_per_call;
  };

  std::mutex mutex;
  std::map<std::array<int, 4>, Choice> known;  // by inputs, outputs, boards and ReLU
};

/// Convolutions on one handle.
class Convolver {
 public:
  /// `zeros` is as large as any result, and `scratch` twice as large as any input or result.
  Convolver(cudnnHandle_t handle, cudaStream_t stream, ConvolutionChoices& choices, gpu::DeviceArray zeros,
            gpu::DeviceArray scratch, gpu::Arena& arena);

  /// to = layer(from), plus what `to` held if `adds`. Returns whether the bias, and the ReLU if asked for, were applied
  /// too. The first call for a shape waits for the GPU, so it may not be part of a graph.
  bool run(const DeviceConvolution& layer, gpu::DeviceArray from, gpu::DeviceArray to, bool adds, bool relu,
           int boards) const;

 private:
  using Choice = ConvolutionChoices::Choice;

  bool run(const DeviceConvolution& layer, gpu::DeviceArray from, gpu::DeviceArray to, bool adds, bool relu, int boards,
           const Choice& choice) const;
  Choice choose(const DeviceConvolution& layer, bool relu, int boards) const;
  cudnnConvolutionFwdAlgo_t best_algorithm(const DeviceConvolution& layer, int boards) const;
  bool treats_boards_alike(const DeviceConvolution& layer, bool relu, const Choice& choice) const;

  cudnnHandle_t handle_;
  cudaStream_t stream_;
  ConvolutionChoices& choices_;
  gpu::DeviceArray zeros_;
  gpu::DeviceArray scratch_;
  void* workspace_;
};

}  // namespace torre::cudnn

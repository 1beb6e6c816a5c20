#pragma once

#include <optional>

#include "backend/cudnn/convolver.h"
#include "backend/gpu/layers.h"

namespace torre::cudnn {

/// A network's steps, made of cuDNN and cuBLAS calls alone.
///
/// Their ReLUs turn NaN into zero, so an fp16 overflow could vanish. Whatever is about to enter such a step is
/// therefore *watched*: multiplied by zeros and added to its board's alarm, which only a non-finite value can change.
class LibrarySteps final : public gpu::Steps {
 public:
  /// No step has more than `widest` numbers for a board. `alarms` is one fp32 number a board. Steps without
  /// `convolutions` cannot convolve. `multiprocessors` is as for Blas.
  LibrarySteps(cudaStream_t stream, Precision precision, int capacity, int widest, gpu::DeviceArray alarms,
               ConvolutionChoices* convolutions, int multiprocessors, gpu::Arena& arena);

  cudaStream_t stream() const { return stream_; }

  /// It takes no launch: the next step that watches anything overwrites them.
  void clear_alarms() { alarms_in_use_ = false; }

  /// Later steps wait for those that `leader` has been given so far.
  void follow(const LibrarySteps& leader) const;

  const gpu::Blas& blas() const override { return blas_; }
  void dense(const gpu::Product& product, gpu::DeviceArray bias, Nonlinearity nonlinearity, int boards) const override;
  void normalize(gpu::DeviceArray from, gpu::DeviceArray to, gpu::DeviceArray gamma, gpu::DeviceArray beta, int width,
                 int boards) const override;
  void softmax(gpu::DeviceArray scores, int rows, int boards) const override;

  /// to = nonlinearity(layer(from) + skip). The skip is what `to` held, if `adds`.
  void convolve(const DeviceConvolution& layer, gpu::DeviceArray from, gpu::DeviceArray to, bool adds,
                Nonlinearity nonlinearity, int boards) const;

  /// As dense(), but watches nothing, and each matrix of a batch may have its own bias. The result's rows may
  /// have gaps between them, unless the nonlinearity is Mish.
  void affine(const gpu::Product& product, gpu::DeviceArray bias, int64_t bias_batch_stride,
              Nonlinearity nonlinearity) const;

  /// Each channel's mean over the squares, to one row a board.
  void pool(gpu::DeviceArray from, const gpu::Matrix& to, int channels, int boards) const;

  /// Writes the sigmoid of each board's row to the diagonals of [board][channel / group][group + 1][group].
  void sigmoid_to_diagonals(const gpu::Matrix& from, gpu::DeviceArray diagonals, int channels, int group,
                            int boards) const;

  /// to = offset + from, whose bytes are signed.
  void widen_bytes(const void* from, int count, float offset, gpu::DeviceArray to) const;

  void activate(const gpu::Matrix& values, int rows, int columns, Nonlinearity nonlinearity) const;
  void watch(gpu::DeviceArray values, int per_board, int boards) const;

 private:
  gpu::DeviceArray ones_like(gpu::DeviceArray array) const {
    return array.precision == Precision::fp16 ? fp16_ones_ : fp32_ones_;
  }
  void add_bias(const gpu::Matrix& to, int rows, int columns, int batches, gpu::DeviceArray bias,
                int64_t batch_stride) const;
  void apply(const Function& function, float scale, const gpu::Matrix& values, int rows, int columns) const;
  void mish(gpu::DeviceArray values, int count) const;

  Precision precision_;
  cudaStream_t stream_;
  gpu::Blas blas_;
  Handle handle_;
  gpu::Event handover_;
  gpu::DeviceArray alarms_;
  mutable bool alarms_in_use_ = false;
  gpu::DeviceArray zeros_;      // with as much room before them, for Mish
  gpu::DeviceArray scratch_;    // twice as large
  gpu::DeviceArray fp16_ones_;  // these three have a number for each input plane of each board
  gpu::DeviceArray fp32_ones_;
  gpu::DeviceArray fp32_zeros_;
  std::optional<Convolver> convolver_;
};

}  // namespace torre::cudnn

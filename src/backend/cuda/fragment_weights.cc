#include "backend/cuda/fragment_weights.h"

#include <algorithm>

namespace torre::cuda {

gpu::Arena::Piece excitation_fragments(const SqueezeExcitation& se, int channels, int (*row_of)(int)) {
  const auto fill = [=, &se](std::span<float> to) {
    const int filters = se.squeeze.inputs;
    const int hidden = se.squeeze.outputs;
    const int part = channels * kSeHidden;
    for (int channel = 0; channel < filters; ++channel) {
      for (int k = 0; k < hidden; ++k) {
        const int place = excitation_place(row_of(channel), k, false);
        to[excitation_place(row_of(channel), k, true)] = se.squeeze.weights[k * filters + channel];
        to[part + place] = se.excite.weights[channel * hidden + k];
        to[2 * part + place] = se.excite.weights[(filters + channel) * hidden + k];
      }
    }
  };
  return {static_cast<size_t>(excitation_count(channels)), fill};
}

std::vector<float> padded_biases(std::span<const float> own, const SqueezeExcitation* se, int channels) {
  std::vector<float> biases(bias_count(channels));
  const auto place = [&](std::span<const float> values, size_t part) {
    std::ranges::copy(values, &biases[part * channels]);
  };
  place(own, 0);
  if (se != nullptr) {
    place(std::span(se->excite.bias).first(own.size()), 1);
    place(std::span(se->excite.bias).last(own.size()), 2);
    place(se->squeeze.bias, kExcitationParts);
  }
  return biases;
}

}  // namespace torre::cuda

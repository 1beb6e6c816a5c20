#include "backend/cuda/portable_weights.h"

#include <vector>

#include "backend/cuda/fragment_weights.h"

namespace torre::cuda::portable {
namespace {

using Pieces = std::vector<gpu::Arena::Piece>;

/// The rows of a 3x3 filter become u0, u1 and u3 of portable_steps.cuh.
float transformed(const float* taps, int tap) {
  if (tap < 3) return -taps[tap];
  return tap < 6 ? (taps[tap - 3] + taps[tap] + taps[tap + 3]) / 2 : taps[tap];
}

/// One pass of a Dense or a Convolution, for `channels` outputs from `first` on.
template <class Layer>
gpu::Arena::Piece fragments(const Layer& layer, int groups, int channels, int first) {
  constexpr int kSide = std::is_same_v<Layer, Convolution> ? 3 : 1;
  constexpr int kLayerTaps = kSide * kSide;
  const auto fill = [=, &layer](std::span<float> to) {
    for (int own = 0; own < std::min(channels, layer.outputs - first); ++own) {
      for (int input = 0; input < layer.inputs; ++input) {
        const float* taps = &layer.weights[(static_cast<size_t>(first + own) * layer.inputs + input) * kLayerTaps];
        for (int tap = 0; tap < kLayerTaps; ++tap) {
          const int column = input / kGroup * kSide + tap % kSide;
          const int fragment = (column * channels / kGroup + own / kGroup) * kSide + tap / kSide;
          to[fragment_place(fragment, own % kGroup, input % kGroup)] = kSide == 1 ? *taps : transformed(taps, tap);
        }
      }
    }
  };
  return {static_cast<size_t>(groups) * kGroup * kLayerTaps * channels, fill};
}

}  // namespace

Weights upload_weights(const Network& network, const Dense& features, int channels, gpu::Arena& arena) {
  Pieces filters;
  Pieces per_square;
  Pieces excitations;
  std::vector<float> biases;
  const auto add = [&](Pieces& to, const auto& layer, int groups, const SqueezeExcitation* se = nullptr) {
    for (int first = 0; first < layer.outputs; first += channels) {
      to.push_back(fragments(layer, groups, channels, first));
      const std::vector<float> own =
          padded_biases(std::span(layer.bias).subspan(first, std::min(channels, layer.outputs - first)), se, channels);
      biases.append_range(own);
    }
    if (se != nullptr) excitations.push_back(excitation_fragments(*se, channels, [](int channel) { return channel; }));
  };

  const int groups = channels / kGroup;
  add(filters, network.stem, kStemGroups);
  for (const Block& block : network.blocks) {
    add(filters, block.first, groups);
    add(filters, block.second, groups, block.se ? &*block.se : nullptr);
  }
  add(per_square, features, groups);
  if (const auto* policy = std::get_if<ConvolutionPolicy>(&network.policy)) {
    add(filters, policy->first, groups);
    add(filters, policy->second, groups);
  }
  filters.push_back({size_t{kGroup} * kTaps * channels, [](std::span<float>) {}});  // the kernel reads a group ahead

  return {arena.upload(filters, Precision::fp16).data, arena.upload(per_square, Precision::fp16).data,
          arena.upload(excitations, Precision::fp16).data,
          arena.upload(biases, biases.size(), Precision::fp32).as<float>()};
}

}  // namespace torre::cuda::portable

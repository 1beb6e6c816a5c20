#include "backend/cuda/resident_weights.h"

#include <functional>
#include <vector>

namespace torre::cuda {
namespace {

using namespace resident;

/// The stages of one layer.
using Section = gpu::Arena::Piece;

/// A Dense (one tap) or a Convolution.
struct Filters {
  int inputs;
  int outputs;
  int taps;
  std::span<const float> weights;  // [output][input][tap]
  std::span<const float> bias;
};

Filters filters_of(const Convolution& layer) { return {layer.inputs, layer.outputs, kTaps, layer.weights, layer.bias}; }

/// One step's filters, as a mixture of the rows of one filter column.
struct Step {
  int group;
  int column;
  std::array<float, 3> rows;
};

/// In the order of resident_products.cuh. A Dense is a filter's middle.
std::vector<Step> steps_of(const Filters& layer, int groups, bool winograd) {
  using Pass = std::vector<Step>;
  std::vector<Pass> passes(winograd && layer.taps == kTaps ? 2 : 1);
  for (int tap = 0; tap < kTaps; ++tap) {
    const int row = tap / 3;
    const int column = tap % 3;
    if (layer.taps == 1 && tap != kTaps / 2) continue;
    if (!winograd) {
      passes[0].push_back({0, column, {}});
      passes[0].back().rows[row] = 1;
    } else if (row == 1) {
      passes[0].insert(passes[0].end(), {{0, column, {0.5F, 0.5F, 0.5F}}, {0, column, {0.5F, -0.5F, 0.5F}}});
      if (passes.size() > 1) passes[1].insert(passes[1].end(), {{0, column, {1, 0, 0}}, {0, column, {0, 0, 1}}});
    }
  }
  std::vector<Step> steps;
  for (const Pass& pass : passes) {
    for (int group = 0; group < groups; ++group) {
      for (const Step& step : pass) steps.push_back({group, step.column, step.rows});
    }
  }
  return steps;
}

class Packer {
 public:
  Packer(int channels, Variant variant)
      : channels_(channels),
        slice_(variant.slice),
        slices_(channels / slice_),
        winograd_(variant.winograd),
        stage_(variant) {}

  size_t values_per_stage() const { return static_cast<size_t>(slices_) * stage_.bytes / kHalfBytes; }

  Section stem(const Convolution& layer) const { return filters(filters_of(layer), stage_.stem_groups, 0, false); }

  /// Each block starts on its own channels, so its steps are rotated.
  Section convolution(const Convolution& layer, int first_output = 0) const {
    return filters(filters_of(layer), channels_ / kGroup, first_output, true);
  }

  Section per_square(const Dense& layer, int first_output) const {
    return filters({layer.inputs, layer.outputs, 1, layer.weights, layer.bias}, channels_ / kGroup, first_output,
                   false);
  }

  Section squeeze_excitation(const SqueezeExcitation& se) const {
    return {stage_.se_stages * values_per_stage(), [this, &se](std::span<float> to) {
              const int filters = se.squeeze.inputs;
              const int hidden = se.squeeze.outputs;
              for (int channel = 0; channel < filters; ++channel) {
                const auto part = [&](int number) { return se_part(to, number, channel / slice_); };
                const int own = channel % slice_;
                for (int k = 0; k < hidden; ++k) {
                  part(0)[excitation_place(own, k, true)] = se.squeeze.weights[k * filters + channel];
                  part(0)[stage_.se_bias_offset / kHalfBytes + k] = se.squeeze.bias[k];
                }
                for (int number = 1; number <= 2; ++number) {
                  const int output = (number - 1) * filters + channel;
                  for (int k = 0; k < hidden; ++k) {
                    part(number)[excitation_place(own, k, false)] = se.excite.weights[output * hidden + k];
                  }
                  part(number)[stage_.se_bias_offset / kHalfBytes + own] = se.excite.bias[output];
                }
              }
            }};
  }

 private:
  std::span<float> stage_of(std::span<float> section, size_t stage, int slice_number) const {
    return section.subspan((stage * slices_ + slice_number) * stage_.bytes / kHalfBytes, stage_.bytes / kHalfBytes);
  }

  std::span<float> se_part(std::span<float> section, int part, int slice_number) const {
    if (stage_.se_stages > 1) return stage_of(section, part, slice_number);
    return stage_of(section, 0, slice_number).subspan(part * stage_.se_part_bytes / kHalfBytes);
  }

  Section filters(const Filters& layer, int groups, int first_output, bool rotated) const {
    const std::vector<Step> steps = steps_of(layer, groups, winograd_);
    const auto fill = [=, this](std::span<float> to) {
      for (int number = 0; number < slices_; ++number) {
        const int first = first_output + number * slice_;
        for (int own = 0; own < std::min(slice_, layer.outputs - first); ++own) {
          stage_of(to, 0, number)[stage_.bias_offset / kHalfBytes + own] = layer.bias[first + own];
        }
        for (size_t i = 0; i < steps.size(); ++i) {
          const int group = (steps[i].group + (rotated ? number * slice_ / kGroup : 0)) % groups;
          const std::span<float> stage = stage_of(to, i / stage_.steps, number);
          fill_step(layer, steps[i], first, group * kGroup,
                    stage.subspan(i % stage_.steps * stage_.step_bytes / kHalfBytes));
        }
      }
    };
    return {round_up<size_t>(divide_up<size_t>(steps.size(), stage_.steps), stage_.span) * values_per_stage(), fill};
  }

  void fill_step(const Filters& layer, const Step& step, int first_output, int first_input, std::span<float> to) const {
    const int outputs = std::min(slice_, layer.outputs - first_output);
    const int inputs = std::min(kGroup, layer.inputs - first_input);
    for (int output = 0; output < outputs; ++output) {
      for (int input = 0; input < inputs; ++input) {
        const size_t filter = static_cast<size_t>(first_output + output) * layer.inputs + first_input + input;
        const auto row = [&](int number) {
          return step.rows[number] * layer.weights[filter * kTaps + 3 * number + step.column];
        };
        to[(input / kRun * slice_ + output) * kRun + input % kRun] =
            layer.taps == 1 ? step.rows[1] * layer.weights[filter] : row(0) + row(1) + row(2);
      }
    }
  }

  int channels_;
  int slice_;
  int slices_;
  bool winograd_;
  Stages stage_;
};

}  // namespace

ResidentWeights::ResidentWeights(const Network& network, const Dense& features, int channels, Variant variant,
                                 gpu::Arena& arena) {
  const Packer packer(channels, variant);
  std::vector<Section> sections = {packer.stem(network.stem)};
  for (const Block& block : network.blocks) {
    sections.push_back(packer.convolution(block.first));
    sections.push_back(packer.convolution(block.second));
    if (block.se) sections.push_back(packer.squeeze_excitation(*block.se));
  }
  // A layer with more outputs than the tower has channels takes several passes.
  for (int first = 0; first < features.outputs; first += channels)
    sections.push_back(packer.per_square(features, first));
  if (const auto* policy = std::get_if<ConvolutionPolicy>(&network.policy)) {
    sections.push_back(packer.convolution(policy->first));
    for (int first = 0; first < kConvolutionPolicyPlanes; first += channels) {
      sections.push_back(packer.convolution(policy->second, first));
    }
  }

  for (const Section& section : sections) stages += static_cast<int>(section.count / packer.values_per_stage());
  values = arena.upload(sections, Precision::fp16);
}

}  // namespace torre::cuda

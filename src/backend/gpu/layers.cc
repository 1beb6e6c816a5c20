#include "backend/gpu/layers.h"

#include <algorithm>

#include "platform/rounding.h"

namespace torre::gpu {
namespace {

Dense zero_dense(int inputs, int outputs) {
  return {inputs, outputs, std::vector<float>(static_cast<size_t>(inputs) * outputs), std::vector<float>(outputs)};
}

void place_weights(const Dense& part, std::span<float> matrix, size_t stride, int first_output, int first_input) {
  for (size_t output = 0; output < part.bias.size(); ++output) {
    std::copy_n(&part.weights[output * part.inputs], part.inputs,
                &matrix[(first_output + output) * stride + first_input]);
  }
}

void place(const Dense& part, Dense& whole, int first_output, int first_input) {
  place_weights(part, whole.weights, whole.inputs, first_output, first_input);
  std::ranges::copy(part.bias, whole.bias.begin() + first_output);
}

}  // namespace

DeviceDense::DeviceDense(const Dense& dense, int padded_inputs, int padded_outputs, Precision precision, Arena& arena)
    : inputs(padded_inputs),
      outputs(padded_outputs),
      weights(arena.upload(static_cast<size_t>(inputs) * outputs, precision,
                           [&](std::span<float> matrix) { place_weights(dense, matrix, inputs, 0, 0); })),
      bias(arena.upload(dense.bias, outputs, precision)) {}

Product DeviceDense::product(DeviceArray from, DeviceArray to, int rows) const {
  return {.rows = rows,
          .columns = outputs,
          .depth = inputs,
          .left = {from, inputs},
          .right = {weights, inputs},
          .result = {to, outputs}};
}

Dense padded_excitation(const Dense& excite, int channels) {
  Dense padded = zero_dense(excite.inputs, 2 * channels);
  const size_t filters = excite.outputs / 2;
  for (size_t output = 0; output < excite.bias.size(); ++output) {
    const size_t place = output / filters * channels + output % filters;
    std::copy_n(&excite.weights[output * excite.inputs], excite.inputs, &padded.weights[place * excite.inputs]);
    padded.bias[place] = excite.bias[output];
  }
  return padded;
}

Dense side_by_side(const std::vector<const Dense*>& layers) {
  Dense whole = zero_dense(layers.front()->inputs, 0);
  for (const Dense* layer : layers) {
    whole.outputs += layer->outputs;
    whole.weights.append_range(layer->weights);
    whole.bias.append_range(layer->bias);
  }
  return whole;
}

Dense channels_last(const Dense& flattened, int first, int width) {
  Dense reordered = zero_dense(kSquares * width, flattened.outputs);
  reordered.bias = flattened.bias;
  for (size_t output = 0; output < flattened.bias.size(); ++output) {
    for (int input = 0; input < flattened.inputs; ++input) {
      const int place = input % kSquares * width + first + input / kSquares;
      reordered.weights[output * reordered.inputs + place] = flattened.weights[output * flattened.inputs + input];
    }
  }
  return reordered;
}

ScalarHead merged_scalar_heads(const Network& network) {
  std::vector<const ScalarHead*> heads = {&network.value};
  if (network.moves_left) heads.push_back(&*network.moves_left);
  int features = 0;
  int hidden = 0;
  for (const ScalarHead* head : heads) {
    features += head->per_square.outputs;
    hidden += head->hidden.outputs;
  }
  features = round_up(features, kRowAlignment);
  hidden = round_up(hidden, 2 * kRowAlignment);

  ScalarHead merged{zero_dense(network.filters(), features), zero_dense(kSquares * features, hidden),
                    zero_dense(hidden, kScalarOutputs)};
  int first_feature = 0;
  int first_hidden = 0;
  for (const ScalarHead* head : heads) {
    place(head->per_square, merged.per_square, first_feature, 0);
    place(channels_last(head->hidden, first_feature, features), merged.hidden, first_hidden, 0);
    place(head->output, merged.output, head == &network.value ? 0 : kMovesLeftOutput, first_hidden);
    first_feature += head->per_square.outputs;
    first_hidden += head->hidden.outputs;
  }
  return merged;
}

}  // namespace torre::gpu

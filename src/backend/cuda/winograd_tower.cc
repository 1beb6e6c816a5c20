#include "backend/cuda/winograd_tower.h"

#include <algorithm>

#include "backend/cuda/product_kernel.h"
#include "backend/gpu/layers.h"
#include "platform/rounding.h"

namespace torre::cuda {
namespace {

DeviceSqueezeExcitation upload(const SqueezeExcitation& se, int channels, Precision precision, gpu::Arena& arena) {
  const int hidden = round_up(se.squeeze.outputs, kSeRun);
  const Dense excite = gpu::padded_excitation(se.excite, channels);
  const size_t outputs = excite.outputs;
  const auto fill_excite = [&](std::span<float> to) {
    for (size_t output = 0; output < outputs; ++output) {
      for (int k = 0; k < excite.inputs; ++k) {
        to[(k / kSeRun * outputs + output) * kSeRun + k % kSeRun] = excite.weights[output * excite.inputs + k];
      }
    }
  };
  return {hidden, gpu::DeviceDense(se.squeeze, channels, hidden, precision, arena).weights.data,
          arena.upload(se.squeeze.bias, hidden, Precision::fp32).as<float>(),
          arena.upload(outputs * hidden, precision, fill_excite).data,
          arena.upload(excite.bias, outputs, Precision::fp32).as<float>()};
}

}  // namespace

WinogradTower::WinogradTower(const Network& network, const Planner& planner, Precision precision, gpu::Arena& arena)
    : planner_(planner),
      in_place_(planner.has_own_product()),
      parts_(planner.splits_numbers() ? kSplitParts : 1),
      widest_(std::max(planner.channels(), kStemChannels)),
      precision_(precision),
      operands_(planner.splits_numbers() ? Precision::fp16 : precision),
      nonlinearity_(nonlinearity_of(network.activation)) {
  const int channels = planner.channels();
  const gpu::DeviceArray staging = arena.zeros(size_t{9} * widest_ * widest_, Precision::fp32);
  const auto add = [&](Role role, const Convolution& convolution, int inputs, int outputs) {
    PointFilters filters{{}, inputs, outputs, in_place_ ? product::slice_for(outputs) : 0};
    if (planner.splits_numbers()) filters.unit = arena.measuring() ? 1 : unit_of_split_filters(convolution.weights);
    filters.values = arena.zeros(size_t{kWinogradPoints} * filters.per_point(), operands_);
    layers_.push_back({role, filters, arena.upload(convolution.bias, outputs, Precision::fp32).as<float>(), {}});
    if (arena.measuring()) return;
    arena.copy(staging.data, std::as_bytes(std::span(convolution.weights)));
    transform_filters(staging.as<float>(), convolution.inputs, convolution.outputs, filters, arena.stream());
  };

  add(Role::stem, network.stem, kStemChannels, channels);
  for (const Block& block : network.blocks) {
    add(Role::inner, block.first, channels, channels);
    add(Role::closes_block, block.second, channels, channels);
    if (block.se) layers_.back().se = upload(*block.se, channels, precision, arena);
  }
  if (const auto* policy = std::get_if<ConvolutionPolicy>(&network.policy)) {
    add(Role::inner, policy->first, channels, channels);
    add(Role::policy_output, policy->second, channels, kPolicyChannels);
  }
}

int WinogradTower::rows_for(int boards) const {
  return round_up(boards * kTilesPerBoard, in_place_ ? product::kTileRows : 1);
}

WinogradTower::Buffers WinogradTower::allocate(int capacity, gpu::Arena& arena) const {
  const size_t count = size_t{kWinogradPoints} * rows_for(capacity) * widest_;
  const gpu::DeviceArray transformed = arena.zeros(parts_ * count, operands_);
  size_t sums = 0;
  for (const Layer& layer : layers_) {
    const TransformPlan plan = planner_.transform(layer.filters.outputs, layer.se.hidden, 1);
    sums = std::max<size_t>(sums, plan.squeezes_apart ? plan.blocks * layer.se.hidden : 0);
  }
  return {transformed, in_place_ ? transformed : arena.zeros(count, precision_),
          arena.zeros(sums * capacity, Precision::fp32),
          arena.zeros(planner_.splits_numbers() ? capacity : 0, Precision::fp32)};
}

void WinogradTower::enqueue(const Request* requests, int boards, const Buffers& buffers, gpu::DeviceArray trunk,
                            gpu::DeviceArray policy, const gpu::Blas& blas, const Queue& queue) const {
  const auto points = [&](gpu::DeviceArray values, int channels) {
    return PointArray{values, rows_for(boards), in_place_ ? widest_ : channels, in_place_, buffers.units.as<float>()};
  };
  const auto operands = [&](int channels) { return points(buffers.transformed, parts_ * channels); };
  transform_requests(requests, boards, operands(kStemChannels), queue.stream);
  for (const Layer& layer : layers_) {
    const int outputs = layer.filters.outputs;
    Transform transform;
    transform.boards = boards;
    transform.channels = outputs;
    transform.products = points(buffers.products, outputs);
    transform.bias = layer.bias;
    transform.se = layer.se;
    transform.partial_sums = buffers.partial_sums.as<float>();
    if (layer.role == Role::closes_block) transform.skip = trunk.data;
    if (layer.role != Role::policy_output) transform.nonlinearity = nonlinearity_;
    if (layer.role != Role::inner) transform.activations = (layer.role == Role::policy_output ? policy : trunk).data;
    if (&layer != &layers_.back()) transform.transformed = operands(outputs);

    multiply(layer.filters, operands(layer.filters.inputs), transform.products, blas, queue);
    transform_between_products(transform, planner_.transform(outputs, layer.se.hidden, boards), queue);
  }
}

void WinogradTower::multiply(const PointFilters& filters, const PointArray& from, const PointArray& to,
                             const gpu::Blas& blas, const Queue& queue) const {
  if (!in_place_) {
    const auto matrix = [](const PointArray& array) {
      return gpu::Matrix{array.values, array.pitch, int64_t{array.rows} * array.pitch};
    };
    blas.multiply({from.rows,
                   filters.outputs,
                   filters.pitch(),
                   kWinogradPoints,
                   matrix(from),
                   {filters.values, filters.pitch(), filters.per_point()},
                   matrix(to),
                   filters.unit > 0 ? filters.unit : 1});
    return;
  }
  multiply_in_place({from.values.data, from.rows / product::kTileRows, from.pitch, filters.inputs, filters.outputs,
                     filters.slice, filters.values.data, planner_.product_layout(filters.inputs, filters.slice)},
                    queue);
}

}  // namespace torre::cuda

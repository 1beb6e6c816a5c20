#include "backend/cuda/fourier_tower.h"

#include <algorithm>

#include "backend/cuda/fragment_weights.h"
#include "backend/cuda/resident_job.h"

namespace torre::cuda {
namespace {

using namespace fourier;

constexpr int kStemChannels = round_up(kInputPlanes, kPanelChannels);

/// Channel 4g + i of a panel is row g + 8i of the transform's two sets.
int row_of(int channel) {
  return channel / kPanelChannels * kPanelChannels + channel % 4 * 8 + channel % kPanelChannels / 4;
}

}  // namespace

FourierTower::FourierTower(const Network& network, int channels, const Gpu& gpu, gpu::Arena& arena)
    : channels_(channels),
      gpu_(gpu),
      basis_(arena.zeroed_bytes(kBasisBytes)),
      trunk_layers_(1 + 2 * network.blocks.size()) {
  if (!arena.measuring()) write_basis(basis_, arena.stream());
  const gpu::DeviceArray staging = arena.zeros(size_t{kTaps} * channels * channels, Precision::fp32);
  const auto add = [&](const Convolution& convolution, const FilterLayout& shape,
                       const SqueezeExcitation* se = nullptr) -> Transform& {
    auto* filters = static_cast<uint32_t*>(arena.zeroed_bytes(shape.bytes()));
    if (!arena.measuring()) {
      arena.copy(staging.data, std::as_bytes(std::span(convolution.weights)));
      transform_filters(staging.as<float>(), convolution.inputs, convolution.outputs, shape, filters, arena.stream());
    }
    Transform& after = layers_.emplace_back(Layer{shape, filters, {}}).after;
    after.channels = shape.outputs;
    after.basis = basis_;
    after.bias =
        arena.upload(padded_biases(convolution.bias, se, shape.outputs), bias_count(shape.outputs), Precision::fp32)
            .as<float>();
    if (se != nullptr)
      after.excitation = arena.upload({excitation_fragments(*se, channels, row_of)}, Precision::fp16).data;
    after.nonlinearity = nonlinearity_of(network.activation);
    return after;
  };

  add(network.stem, {kStemChannels, channels}).keeps_skip = true;
  for (const Block& block : network.blocks) {
    add(block.first, {channels, channels});
    Transform& closing = add(block.second, {channels, channels}, block.se ? &*block.se : nullptr);
    closing.adds_skip = true;
    closing.keeps_skip = &block != &network.blocks.back();
  }
  if (const auto* policy = std::get_if<ConvolutionPolicy>(&network.policy)) {
    add(policy->first, {channels, channels});
    add(policy->second, {channels, kPolicyChannels}).nonlinearity = Nonlinearity::none;
  }
}

FourierTower::Buffers FourierTower::allocate(int capacity, gpu::Arena& arena) const {
  const size_t halves = size_t{2} * kTileWords * divide_up(capacity, kTileBoards);
  return {{arena.zeros(halves, Precision::fp16), arena.zeros(halves, Precision::fp16)},
          arena.zeros(size_t{kSquares} * capacity * channels_, Precision::fp16),
          static_cast<unsigned*>(arena.zeroed_bytes(layers_.size() * sizeof(unsigned)))};
}

void FourierTower::enqueue_requests(const Request* requests, int boards, const Buffers& buffers,
                                    cudaStream_t stream) const {
  gpu::check(cudaMemsetAsync(buffers.early_blocks, 0, layers_.size() * sizeof(unsigned), stream), "clearing counts");
  transform({boards, kStemChannels, basis_, requests, buffers.spectra.front().as<uint32_t>(), true},
            gpu_.multiprocessors, {stream});
}

void FourierTower::enqueue(int boards, const Buffers& buffers, gpu::DeviceArray trunk, gpu::DeviceArray policy,
                           const Queue& queue) const {
  const auto spectra = [&](size_t layer) { return buffers.spectra[layer % 2].as<uint32_t>(); };
  for (size_t i = 0; i < layers_.size(); ++i) {
    const Layer& layer = layers_[i];
    const int tiles = divide_up(boards, kTileBoards);
    unsigned* early_blocks = tiles > kEarlyTiles ? buffers.early_blocks + i : nullptr;
    // The first product follows another launch, so it cannot start early.
    multiply({tiles,
              spectra(i),
              spectra(i + 1),
              layer.shape,
              layer.filters,
              {layer.shape, gpu_.shared_bytes_per_block},
              early_blocks},
             i == 0 ? Queue{queue.stream} : queue);
    Transform step = layer.after;
    step.boards = boards;
    step.early_blocks = early_blocks;
    step.product_blocks = layer.shape.blocks();
    step.spectra = spectra(i + 1);
    step.product_follows = i + 1 < layers_.size();
    step.skip = buffers.skip.data;
    if (!step.product_follows) step.activations = policy.data;
    if (i + 1 == trunk_layers_) step.activations = trunk.data;
    transform(step, gpu_.multiprocessors, queue);
  }
}

}  // namespace torre::cuda

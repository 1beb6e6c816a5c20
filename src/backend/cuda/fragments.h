#pragma once

// Weights as mma.sync wants them. A *fragment* is a 16x16 first operand of warp_multiply(), [lane][8].

namespace torre::cuda {

inline constexpr int kFragmentSide = 16;
inline constexpr int kSeHidden = 32;        // a narrower squeeze-excitation is padded, and a wider one is not served
inline constexpr int kExcitationParts = 3;  // the squeeze, the gates and the offsets

constexpr int fragment_place(int fragment, int row, int column) {
  return (fragment * 32 + row % 8 * 4 + column % 8 / 2) * 8 + column / 8 * 4 + row / 8 * 2 + column % 2;
}

/// A part is [group of 16 channels][half of the hidden values][fragment]. The squeeze has the hidden values as its
/// rows; gates and offsets have the channels.
constexpr int excitation_place(int channel, int hidden, bool squeeze) {
  return fragment_place(2 * (channel / kFragmentSide) + hidden / kFragmentSide,
                        (squeeze ? hidden : channel) % kFragmentSide, (squeeze ? channel : hidden) % kFragmentSide);
}

constexpr int excitation_count(int channels) { return kExcitationParts * channels * kSeHidden; }

/// A layer's biases are its own, the gates' and the offsets', each [channel], then the hidden layer's.
constexpr int bias_count(int channels) { return kExcitationParts * channels + kSeHidden; }

}  // namespace torre::cuda

#pragma once

// The geometry of the Fourier tower, which its kernels and the plan all derive from.
//
// With a ninth rank and a ninth file of zeros, a board's 3x3 correlation is cyclic, so a 9x9 Fourier transform turns it
// into one complex product for each of 41 *points*; the other 40 mirror them. That takes 164 real products where
// Winograd's F(4x4) takes 144, but a channel of a board is 82 numbers instead of 144, and bytes are what bound both.
//
// A complex number is one word of two halves. Both operands lie in device memory as shared memory wants them, in
// *panels* of 32 channels: 128 bytes a row, whose 16-byte runs are swizzled by the row's number.

#include <algorithm>
#include <array>

#include "platform/rounding.h"

namespace torre::cuda::fourier {

inline constexpr int kPeriod = 9;
inline constexpr int kPoints = (kPeriod * kPeriod + 1) / 2;
inline constexpr int kPanelChannels = 32;
inline constexpr int kRowBytes = 128;
inline constexpr int kTileBoards = 64;
inline constexpr int kStageBytes = kTileBoards * kRowBytes;
inline constexpr int kMostChannels = 512;
inline constexpr int kMostPanels = kMostChannels / kPanelChannels;
inline constexpr int kBarrierBytes = 8;

/// In words, where panels lie `panel_words` apart.
constexpr unsigned place_in_panels(unsigned row, unsigned channel, unsigned panel_words) {
  return channel / kPanelChannels * panel_words + row * kPanelChannels + (channel % kPanelChannels ^ row % 8 * 4);
}

// Transformed activations, or their products, are [tile][panel][point][board][channel]. A tile has room for the widest
// tower, so that every stride is a constant.
inline constexpr int kPointWords = kTileBoards * kPanelChannels;
inline constexpr int kPanelWords = kPoints * kPointWords;
inline constexpr int kTileWords = kMostPanels * kPanelWords;

/// Of the first point.
constexpr unsigned spectrum_place(unsigned board, unsigned channel) {
  return board / kTileBoards * kTileWords + place_in_panels(board % kTileBoards, channel, kPanelWords);
}

/// The product's blocks end at different times. Those that are left would keep a transform waiting, so it starts on the
/// first tiles as soon as every block has counted them as stored.
inline constexpr int kEarlyTiles = 2;

inline constexpr std::array kSlices = {32, 64, 80, 88, 112, 128};

/// Transformed filters are [piece][panel][column][channel]. A *piece* is a slice of one point's outputs, which a block
/// keeps in shared memory while the boards pass by.
struct FilterLayout {
  /// Three pieces a point nearly fill an H100. A layer whose pieces would be too large takes two rounds.
  constexpr FilterLayout(int input_channels, int output_channels)
      : inputs(input_channels),
        outputs(output_channels),
        rounds(outputs > 3 * kSlices.back() ? 2 : 1),
        slices(3 * rounds),
        slice(*std::ranges::lower_bound(kSlices, divide_up(outputs, slices))) {}

  constexpr int pieces() const { return kPoints * slices; }
  constexpr int blocks() const { return divide_up(kPoints, rounds) * slices; }
  constexpr int panels() const { return inputs / kPanelChannels; }
  constexpr int panel_bytes() const { return slice * kRowBytes; }
  constexpr int piece_bytes() const { return panels() * panel_bytes(); }
  constexpr size_t bytes() const { return static_cast<size_t>(pieces()) * piece_bytes(); }

  /// wgmma gives a lane two of every eight columns. The outputs are shuffled so that a lane's share of 16 columns is
  /// adjacent channels, which it can store at once.
  constexpr int place(int point, int output, int input) const {
    const int own = output % slice;
    const int column = own < slice / 16 * 16 ? own / 16 * 16 + own % 4 / 2 * 8 + own % 16 / 4 * 2 + own % 2 : own;
    return (point * slices + output / slice) * slice * inputs +
           static_cast<int>(place_in_panels(column, input, slice * kPanelChannels));
  }

  int inputs;
  int outputs;
  int rounds;
  int slices;
  int slice;
};

/// Byte offsets in the product's shared memory: the piece, a ring of activations for each of two warpgroups, barriers.
struct ProductLayout {
  static constexpr int kMostStages = 4;
  static constexpr int kAllBarrierBytes = (4 * kMostStages + 2 * kMostPanels) * kBarrierBytes;

  constexpr ProductLayout(const FilterLayout& filters, int limit)
      : rings(filters.piece_bytes()),
        stages(std::min(kMostStages, (limit - rings - kAllBarrierBytes) / (2 * kStageBytes))),
        filled(rings + 2 * stages * kStageBytes),
        emptied(filled + 2 * kMostStages * kBarrierBytes),
        panels_filled(emptied + 2 * kMostStages * kBarrierBytes),
        panels_emptied(panels_filled + kMostPanels * kBarrierBytes),
        bytes(filled + kAllBarrierBytes) {}

  constexpr bool fits() const { return stages >= 2; }

  int rings;
  int stages;   // of one ring
  int filled;   // [warpgroup][stage], like the next
  int emptied;  // signalled by every lane that reads the stage, which lets racecheck follow the ring
  int panels_filled;
  int panels_emptied;
  int bytes;
};

}  // namespace torre::cuda::fourier

// Highway compiles this file once for each instruction set, by including it again from foreach_target.h.

#include "backend/cpu/kernels.h"

#include <bit>

#include "backend/vector_targets.h"
#include "network/request.h"
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backend/cpu/kernels.cc"
#include <hwy/foreach_target.h>
// foreach_target.h comes before every other Highway header.
#include <hwy/highway.h>

#include "backend/cpu/products-inl.h"
#include "backend/cpu/strip_products-inl.h"
#include "backend/cpu/vectors-inl.h"
#include "backend/cpu/winograd-inl.h"

HWY_BEFORE_NAMESPACE();
namespace torre::cpu::HWY_NAMESPACE {
namespace {

template <Nonlinearity kKind>
struct FinishRows {
  static void run(Matrix y, int rows, int channels, Epilogue epilogue) {
    for (int row = 0; row < rows; ++row) {
      for (int c = 0; c < padded(channels); c += kLanes) {
        store(finish<kKind>(load(y.row(row) + c), epilogue, row, c), y.row(row) + c);
      }
    }
  }
};

void finish_rows(Matrix y, int rows, int channels, const Epilogue& epilogue) {
  run_with<FinishRows>(epilogue.nonlinearity, y, rows, channels, epilogue);
}

// The stem. Input planes are either nearly empty or full, so adding a filter for each set square takes a quarter of the
// work of a Winograd convolution, and the full planes can share one summed filter.

constexpr int kBorderedWidth = 10;

HWY_INLINE void spread(const Line<kTaps>& filter, uint64_t squares, Vector* bordered) {
  for (; squares != 0; squares &= squares - 1) {
    const int square = std::countr_zero(squares);
    Vector* corner = bordered + square / 8 * kBorderedWidth + square % 8;
    for (int tap = 0; tap < kTaps; ++tap) corner[(2 - tap / 3) * kBorderedWidth + 2 - tap % 3] += filter[tap];
  }
}

template <Nonlinearity kKind>
struct ConvolvePlanes {
  static void run(const Request& request, Strip strip, Epilogue epilogue, Matrix board) {
    constexpr uint64_t kFull = ~uint64_t{0};
    for (int c = 0; c < kLineFloats; c += kLanes) {
      Vector bordered[kBorderedWidth * kBorderedWidth];
      for (Vector& sum : bordered) sum = all(0);
      Line<kTaps> everywhere;
      for (Vector& sum : everywhere.vectors) sum = all(0);
      for (int plane = 0; plane < kInputPlanes; ++plane) {
        const uint64_t squares = request.planes[plane];
        if (squares == 0) continue;
        Line<kTaps> filter = load_line<kTaps>(strip.of_input(plane) + c, kLineFloats);
        if (plane == kFiftyMovePlane) {
          for (Vector& tap : filter.vectors) tap *= all(request.fifty_move_value);
        }
        if (squares == kFull) {
          for (int tap = 0; tap < kTaps; ++tap) everywhere[tap] += filter[tap];
        } else {
          spread(filter, squares, bordered);
        }
      }
      spread(everywhere, kFull, bordered);
      for (int square = 0; square < kSquares; ++square) {
        const Vector sum = bordered[(square / 8 + 1) * kBorderedWidth + square % 8 + 1];
        store(finish<kKind>(sum, epilogue, square, c), board.row(square) + c);
      }
    }
  }
};

void convolve_planes(const Request& request, Strip strip, const Epilogue& epilogue, Matrix board) {
  run_with<ConvolvePlanes>(epilogue.nonlinearity, request, strip, epilogue, board);
}

// Squeeze-excitation.

void average_squares(Matrix board, int channels, float* mean) {
  for (int c = 0; c < padded(channels); c += kLanes) {
    Vector sum = all(0);
    for (int square = 0; square < kSquares; ++square) sum += load(board.row(square) + c);
    store(sum * all(1.0F / kSquares), mean + c);
  }
}

template <Nonlinearity kKind>
struct AddGated {
  static void run(Matrix branch, int channels, const float* gates, const float* shifts, Matrix trunk) {
    for (int c = 0; c < padded(channels); c += kLanes) {
      const Vector gate = sigmoid(load(gates + c));
      const Vector shift = load(shifts + c);
      for (int square = 0; square < kSquares; ++square) {
        float* x = trunk.row(square) + c;
        store(activate<kKind>(load(x) + hn::MulAdd(gate, load(branch.row(square) + c), shift)), x);
      }
    }
  }
};

void add_gated(Matrix branch, int channels, const float* gates, const float* shifts, Nonlinearity kind, Matrix trunk) {
  run_with<AddGated>(kind, branch, channels, gates, shifts, trunk);
}

}  // namespace

const Kernels* kernel_table() {
  static const Kernels kTable{.instruction_set = hwy::TargetName(HWY_TARGET),
                              .panel_columns = kPanelColumns,
                              .vectors_per_line = kLineFloats / kLanes,
                              .multiply = multiply,
                              .finish_rows = finish_rows,
                              .dot = dot,
                              .convolve_planes = convolve_planes,
                              .transform_filters = transform_filters,
                              .transform_board = transform_board,
                              .multiply_strip = multiply_strip,
                              .restore_board = restore_board,
                              .average_squares = average_squares,
                              .add_gated = add_gated};
  return &kTable;
}

}  // namespace torre::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace torre::cpu {

HWY_EXPORT(kernel_table);

const Kernels& best_kernels() { return *HWY_DYNAMIC_DISPATCH(kernel_table)(); }

}  // namespace torre::cpu
#endif

#include "backend/cuda/fourier_kernels.h"
#include "backend/cuda/fragments.h"
#include "backend/cuda/kernel_support.cuh"

#if TORRE_SM90A
#include "backend/cuda/hopper.cuh"
#include "backend/cuda/row_excitation.cuh"
#endif

// Both transforms are matrix products whose rows are channels. A block takes one board at a time, and a warp one panel
// of it, as two sets of 16 rows. Lane 4g + t then holds channels 4g to 4g + 3: of their spectra points t, t + 4 and so
// on, and of their boards files 2t and 2t + 1. What one product leaves in registers is what the next takes from them.
//
// Phases count from the board's centre, so that real parts depend only on the sum of two opposite squares, and
// imaginary parts on their difference. That halves the products. A lane holds the last four ranks turned by 180
// degrees.

namespace torre::cuda::fourier {
namespace {

/// Of the basis. Near 1/8, which keeps the values' size; at this one its sines and cosines lose least in fp16.
constexpr float kScale = 1019 / 8192.F;
constexpr int kBlockMultiple = 128;

/// The cosine and the negated sine of a point's wave, so many half squares from the centre.
__device__ float2 wave(int point, int up, int right) {
  const int along_ranks = (point + kPeriod / 2) / kPeriod, along_files = (point + kPeriod / 2) % kPeriod - kPeriod / 2;
  float sine, cosine;
  sincospif((along_ranks * up + along_files * right) % (2 * kPeriod) * (1.F / kPeriod), &sine, &cosine);
  return {cosine, -sine};
}

/// [real or imaginary][run of 8 points][square][point]; a lane's two in a run are four points apart. The transform
/// reads it one way, and its inverse the other. Further points are all ones, and carry the bias.
__global__ void basis_kernel(half* to) {
  const int place = blockIdx.x, point = place / 8 * 8 + place % 2 * 4 + place % 8 / 2, square = threadIdx.x;
  const float2 number = point < kPoints ? kScale * wave(point, square / 8 * 2 - 7, square % 8 * 2 - 7) : float2{1, 0};
  half* real = to + (place / 8 * kHalfBoard + square) * 8 + place % 8;
  real[0] = number.x, real[kPaddedPoints * kHalfBoard] = number.y;
}

/// Products come in another order than channels, so that a lane can read one set's share of them at a time.
__device__ int product_of(int channel) {
  return channel / kPanelChannels * kPanelChannels + channel % 4 / 2 * 16 + channel % kPanelChannels / 4 * 2 +
         channel % 2;
}

/// A filter also makes up for the basis's scale, and for the mirrored point that is left out.
__global__ void filter_kernel(const float* filters, int inputs, const FilterLayout shape, uint32_t* to) {
  __shared__ float2 waves[kPoints][9];
  for (int i = threadIdx.x; i < kPoints * 9; i += blockDim.x) {
    waves[i / 9][i % 9] =
        (i < 9 ? 1 : 2) / (kPeriod * kPeriod * kScale * kScale) * wave(i / 9, i % 9 / 3 * 2 - 2, i % 3 * 2 - 2);
  }
  __syncthreads();
  const int output = blockIdx.x;
  for (int input = threadIdx.x; input < inputs; input += blockDim.x) {
    const float* taps = filters + (output * inputs + input) * 9;
    for (int point = 0; point < kPoints; ++point) {
      float2 sum{};
#pragma unroll
      for (int tap = 0; tap < 9; ++tap) sum = sum + taps[tap] * waves[point][tap];
      to[shape.place(point, product_of(output), input)] = pack(sum.x, sum.y);
    }
  }
}

enum class Source { requests, products, products_and_skip, excited_products_and_skip };

Source source_of(const Transform& step) {
  if (step.requests) return Source::requests;
  if (step.excitation) return Source::excited_products_and_skip;
  return step.adds_skip ? Source::products_and_skip : Source::products;
}

// Shared memory holds the basis, a stage for each warp, and the excitation's weights.
constexpr int kWarpStageBytes = kPoints * kRowBytes;

constexpr int excitation_offset(int threads) { return kBasisBytes + threads / kWarp * kWarpStageBytes; }
constexpr int excitation_bytes(int channels) { return excitation_count(channels) * sizeof(half); }

#if TORRE_SM90A
using namespace hopper;

constexpr int kSets = 2;
constexpr int kQuads = divide_up(kPoints, 4);  // only a lane's first point is in the last
constexpr int kSquareSteps = kSquares / 16;
constexpr int kHalfSteps = kSquareSteps / 2;
constexpr int kRunBytes = 16;
constexpr int kLowHalves = 0x5410, kHighHalves = 0x7632;  // of two words, for __byte_perm()
constexpr int kImaginaryBasis = kBasisBytes / 2;

using Sums = RowSums[kSets];
using Board = uint4[kSets][kSquareSteps];  // in fp16

struct Barriers {
  uint64_t basis;
  uint64_t excitation;
};

__device__ unsigned first_channel() { return threadIdx.x / 4 * 4; }
__device__ unsigned first_point() { return threadIdx.x % 4; }

template <class Visit>
__device__ __forceinline__ void for_each_part(Visit visit) {
#pragma unroll
  for (int part = 0; part < kSets * kSquareSteps; ++part) visit(part / kSquareSteps, part % kSquareSteps);
}

template <class Visit>
__device__ __forceinline__ void for_each_own_quad(Visit visit) {
#pragma unroll
  for (int quad = 0; quad < kQuads - 1; ++quad) visit(quad);
  if (first_point() == 0) visit(kQuads - 1);
}

/// Something for each half of the basis.
template <class T>
struct Halves {
  T even;  // or real
  T odd;   // or imaginary
};

template <bool Transposed, int Sets, int Count, int Steps>
__device__ __forceinline__ void multiply_halves(Halves<float[Sets][Count]>& sums, Halves<uint4[Sets][Steps]>& rows,
                                                const SharedOperand& basis, int step_bytes) {
  pin(sums.even), pin(sums.odd);
#pragma unroll
  for (int i = 0; i < Sets * Steps; ++i) pin(rows.even[i % Sets][i / Sets]), pin(rows.odd[i % Sets][i / Sets]);
  begin_products();
#pragma unroll
  for (int i = 0; i < Sets * Steps; ++i) {
    const int set = i % Sets, step = i / Sets;
    hopper::multiply<2 * Count, Transposed>(sums.even[set], rows.even[set][step], basis.moved_by(step * step_bytes));
    hopper::multiply<2 * Count, Transposed>(sums.odd[set], rows.odd[set][step],
                                            basis.moved_by(kImaginaryBasis + step * step_bytes));
  }
  commit_products();
  wait_for_products<0>();
  pin(sums.even), pin(sums.odd);
}

/// One warp's steps. Warps past the last channel only keep their warpgroup's products company.
class Warp {
 public:
  __device__ Warp(const Transform& step, const char* memory, Barriers& barriers)
      : step_(step),
        works_(threadIdx.x < step.channels),
        memory_(memory),
        stage_(memory + kBasisBytes + threadIdx.x / kWarp * kWarpStageBytes),
        barriers_(barriers) {}

  /// Starts a board's products on their way to the stage, where a point's runs are swizzled by its number.
  __device__ __forceinline__ void fetch_products(int board) const {
    if (!works_ || board >= step_.boards) return;
    if (!step_.early_blocks || board >= kEarlyTiles * kTileBoards) wait_for_earlier_kernels();
    const uint32_t* from = spectrum(board);
    const Address to = address_of(stage_) + first_point() * kRowBytes + (lane() / 4 ^ first_point() * 2) * kRunBytes;
    for_each_own_quad([&](int quad) { start_copy(to + 4 * quad * kRowBytes, from + 4 * quad * kPointWords); });
  }

  __device__ __forceinline__ void read_request(int board, Board& values) const {
    const Request& request = step_.requests[board];
    const uint64_t own = threadIdx.x < kInputPlanes ? request.planes[threadIdx.x] : 0;
    const uint64_t turned = uint32_t(own) | uint64_t{__brev(own >> kHalfBoard)} << kHalfBoard;
    const float counter = request.fifty_move_value;
    uint64_t masks[4];
#pragma unroll
    for (int i = 0; i < 4; ++i) masks[i] = __shfl_sync(kWholeWarp, turned, i, 4) >> 2 * (lane() % 4);
    const auto pair = [&](int i, int rank) {
      const float value = first_channel() + i == kFiftyMovePlane ? counter : 1;
      return pack(masks[i] >> 8 * rank & 1 ? value : 0, masks[i] >> 8 * rank & 2 ? value : 0);
    };
    for_each_part([&](int set, int i) {
      values[set][i] = {pair(2 * set, 2 * i), pair(2 * set + 1, 2 * i), pair(2 * set, 2 * i + 1),
                        pair(2 * set + 1, 2 * i + 1)};
    });
  }

  /// The stage holds the products, then any skip, then the next board's products.
  template <Source From>
  __device__ __forceinline__ void finish_layer(int board, uint4 bias, Board& values, float* warp_sums) const {
    constexpr bool kSkips = From != Source::products;
    Sums sums;
    invert(bias, sums, [&] { kSkips ? fetch_skip(board) : fetch_products(board + gridDim.x); });
    if constexpr (From == Source::excited_products_and_skip) excite(sums, warp_sums);
    if constexpr (kSkips) {
      wait_for_copies();
      for_each_part([&](int set, int i) { add_packed(sums[set] + 8 * i, *in_skip(staged_skip(), set, i)); });
      __syncwarp();
      fetch_products(board + gridDim.x);
    }

    const auto round_all = [&](auto pack_pair) {
      for_each_part([&](int set, int i) { values[set][i] = packed(sums[set] + 8 * i, pack_pair); });
    };
    if (!kSkips && step_.nonlinearity == Nonlinearity::none) {
      round_all([](float a, float b) { return pack(a, b); });
    } else {
      with_nonlinearity(step_.nonlinearity, round_all);
    }
    if (step_.keeps_skip && works_) {
      uint4* to = skip(board);
      for_each_part([&](int set, int i) { __stcs(in_skip(to, set, i), values[set][i]); });
    }
    if (step_.activations && works_) write_activations(board, values);
  }

  /// Half of the points at a time, for want of registers.
  __device__ __forceinline__ void write_spectrum(int board, const Board& values) const {
    constexpr int kPointsAtOnce = kPaddedPoints / 2;
    Halves<uint4[kSets][kHalfSteps]> rows;
#pragma unroll
    for (int part = 0; part < kSets * kHalfSteps; ++part) {
      const int set = part / kHalfSteps, i = part % kHalfSteps;
      rows.even[set][i] = plus(values[set][i], values[set][kHalfSteps + i]);
      rows.odd[set][i] = minus(values[set][i], values[set][kHalfSteps + i]);
    }
    const SharedOperand basis(address_of(memory_), 8 * kRunBytes, kHalfBoard * kRunBytes);
    const int end = works_ ? kPoints - first_point() : 0;
    uint32_t* to = spectrum(board);
#pragma unroll 1
    for (int first = 0; first < kPoints; first += kPointsAtOnce, to += kPointsAtOnce * kPointWords) {
      Halves<float[kSets][kPointsAtOnce / 2]> sums = {};
      multiply_halves<true>(sums, rows, basis.later(first / 8 * kHalfBoard * kRunBytes), 16 * kRunBytes);
#pragma unroll
      for (int quad = 0; quad < kPointsAtOnce / 4; ++quad) {
        const auto number = [&](int set, int row) {
          const int i = quad / 2 * 4 + 2 * row + quad % 2;
          return pack(sums.even[set][i], sums.odd[set][i]);
        };
        const uint4 numbers = {number(0, 0), number(0, 1), number(1, 0), number(1, 1)};
        if (first + 4 * quad < end) __stcg(reinterpret_cast<uint4*>(to + 4 * quad * kPointWords), numbers);
      }
    }
  }

  /// The lane's last point. The bias is the sum of those of the second and third lanes of four.
  __device__ uint4 bias_point() const {
    const float4 four = bias(0);
    const auto part = [](float x) {
      return pack(first_point() == 1 ? x : first_point() == 2 ? x - __half2float(__float2half_rn(x)) : 0, 0);
    };
    return {part(four.x), part(four.y), part(four.z), part(four.w)};
  }

 private:
  __device__ uint32_t* spectrum(int board) const {
    return step_.spectra + (spectrum_place(board, first_channel()) + first_point() * kPointWords);
  }

  /// The spectra alone nearly fill the L2 cache, so the skip is written and read as the first to leave it.
  __device__ uint4* skip(int board) const {
    const unsigned panel = (board * step_.channels + threadIdx.x) / kWarp;
    return static_cast<uint4*>(step_.skip) + (panel * kSets * kSquareSteps * kWarp + lane());
  }

  __device__ const uint4* staged_skip() const { return reinterpret_cast<const uint4*>(stage_) + lane(); }

  template <class Run>
  static __device__ Run* in_skip(Run* first, int set, int i) {
    return first + (set * kSquareSteps + i) * kWarp;
  }

  __device__ __forceinline__ void fetch_skip(int board) const {
    if (!works_) return;
    const uint4* from = skip(board);
    for_each_part(
        [&](int set, int i) { start_copy_once(address_of(in_skip(staged_skip(), set, i)), in_skip(from, set, i)); });
  }

  __device__ float4 bias(int part) const {
    return __ldg(reinterpret_cast<const float4*>(step_.bias + part * step_.channels + (works_ ? first_channel() : 0)));
  }

  template <class Refill>
  __device__ __forceinline__ void invert(uint4 bias, Sums& sums, Refill refill_stage) const {
    constexpr int kSteps = kPaddedPoints / 16;
    Halves<uint4[1][kSteps]> rows[kSets];
    wait_for_copies();
    __syncwarp();
#pragma unroll
    for (int set = 0; set < kSets; ++set) {
      const uint2* first = reinterpret_cast<const uint2*>(stage_ + first_point() * kRowBytes) +
                           (8 * set + lane() / 4 ^ first_point() * 4);
      uint2 quads[4 * kSteps] = {};
      quads[kQuads - 1] = set == 0 ? uint2{bias.x, bias.y} : uint2{bias.z, bias.w};
      for_each_own_quad([&](int quad) { quads[quad] = first[4 * quad * kRowBytes / sizeof(uint2)]; });
      // An overflow of the mean to -infinity would reach every square with that sign, and ReLU would swallow it.
      quads[0] = {guarded<false>(quads[0].x), guarded<false>(quads[0].y)};
#pragma unroll
      for (int i = 0; i < kSteps; ++i) {
        const auto halves = [four = quads + 4 * i](int which) {
          return uint4{__byte_perm(four[0].x, four[1].x, which), __byte_perm(four[0].y, four[1].y, which),
                       __byte_perm(four[2].x, four[3].x, which), __byte_perm(four[2].y, four[3].y, which)};
        };
        rows[set].even[0][i] = halves(kLowHalves), rows[set].odd[0][i] = halves(kHighHalves);
      }
    }
    __syncwarp();
    refill_stage();

    const SharedOperand basis(address_of(memory_), kHalfBoard * kRunBytes, 8 * kRunBytes);
#pragma unroll
    for (int set = 0; set < kSets; ++set) {
      Halves<float[1][kHalfBoard / 2]> parts = {};
      multiply_halves<false>(parts, rows[set], basis, 2 * kHalfBoard * kRunBytes);
#pragma unroll
      for (int i = 0; i < kHalfBoard / 2; ++i) {
        sums[set][i] = parts.even[0][i] + parts.odd[0][i];
        sums[set][kHalfBoard / 2 + i] = parts.even[0][i] - parts.odd[0][i];
      }
      pin(sums[set]);
    }
  }

  /// `warp_sums` is [warp][hidden].
  __device__ __forceinline__ void excite(Sums& sums, float* warp_sums) const {
    const auto weights = [&](int part, int set) {
      return ExcitationWeights(memory_ + excitation_offset(blockDim.x), step_.channels, part,
                               works_ ? threadIdx.x / kWarp * kSets + set : 0);
    };
    const float own_bias = hidden_bias(step_.bias, step_.channels);
    const float4 gate_bias = bias(1), offset_bias = bias(2);
    wait_for_phase(address_of(&barriers_.excitation), 0);
    Squeeze squeeze;
#pragma unroll
    for (int set = 0; set < kSets; ++set) squeeze.add(sums[set], weights(0, set));
    squeeze.write(warp_sums);
    __syncthreads();

    const uint4 hidden = hidden_of_warps(warp_sums, step_.channels / kWarp, own_bias, step_.nonlinearity);
#pragma unroll
    for (int set = 0; set < kSets; ++set) {
      const auto layer = [&](int part, float4 four) {
        return excited(hidden, weights(part, set), set == 0 ? float2{four.x, four.y} : float2{four.z, four.w});
      };
      gate_rows(sums[set], layer(1, gate_bias), layer(2, offset_bias));
    }
  }

  __device__ __forceinline__ void write_activations(int board, const Board& values) const {
    half* first = static_cast<half*>(step_.activations) + board * kSquares * step_.channels + first_channel();
#pragma unroll
    for (int i = 0; i < kSquares / 4; ++i) {
      const int rank = i / 2, file = i % 2;
      const int held = 8 * rank + lane() % 4 * 2 + file;
      const int square = rank < 4 ? held : kSquares - 1 - (held - kHalfBoard);
      const auto pair = [&](uint4 rows) {
        return __byte_perm(rank % 2 == 0 ? rows.x : rows.z, rank % 2 == 0 ? rows.y : rows.w,
                           file == 0 ? kLowHalves : kHighHalves);
      };
      *reinterpret_cast<uint2*>(first + square * step_.channels) = {pair(values[0][rank / 2]),
                                                                    pair(values[1][rank / 2])};
    }
  }

  const Transform& step_;
  bool works_;
  const char* memory_;
  const char* stage_;
  Barriers& barriers_;
};

__device__ void fetch_constants(const Transform& step, Address memory, Barriers& barriers) {
  const auto fetch = [](uint64_t& barrier, Address to, const void* from, int bytes) {
    init_barrier(address_of(&barrier), 1);
    arrive_expecting(address_of(&barrier), bytes);
    copy_from_global(to, from, bytes, address_of(&barrier));
  };
  fetch(barriers.basis, memory, step.basis, kBasisBytes);
  if (step.excitation) {
    fetch(barriers.excitation, memory + excitation_offset(blockDim.x), step.excitation,
          excitation_bytes(step.channels));
  }
}
#endif

template <Source From>
__global__ __launch_bounds__(kMostChannels) void transform_kernel(const __grid_constant__ Transform step) {
#if TORRE_SM90A
  extern __shared__ __align__(kRowBytes) char memory[];
  __shared__ __align__(16) float warp_sums[2][kMostPanels * kSeHidden];  // boards take turns
  __shared__ Barriers barriers;
  const Warp warp(step, memory, barriers);
  if (threadIdx.x == 0) fetch_constants(step, address_of(memory), barriers);
  if (threadIdx.x == kWarp && step.early_blocks) wait_for_count(step.early_blocks, step.product_blocks);
  __syncthreads();
  let_next_kernel_start();
  uint4 bias{};
  if constexpr (From != Source::requests) {
    // Warpgroups that get their products one after another are not all at the same step at once. A squeeze would bring
    // them together again.
    constexpr bool kInTurns = From != Source::excited_products_and_skip;
    const int group = threadIdx.x / kWarpgroup;
    if (kInTurns && group > 0) wait_for_turn(group);
    warp.fetch_products(blockIdx.x);
    if (kInTurns && threadIdx.x + kWarpgroup < blockDim.x) pass_turn(group + 1);
    bias = warp.bias_point();
  }
  wait_for_phase(address_of(&barriers.basis), 0);
#pragma unroll 1
  for (int board = blockIdx.x, turn = 0; board < step.boards; board += gridDim.x, turn ^= 1) {
    Board values;
    if constexpr (From == Source::requests) {
      warp.read_request(board, values);
    } else {
      warp.finish_layer<From>(board, bias, values, warp_sums[turn]);
    }
    if (step.product_follows) warp.write_spectrum(board, values);
  }
#endif
}

const std::array kTransformKernels = {transform_kernel<Source::requests>, transform_kernel<Source::products>,
                                      transform_kernel<Source::products_and_skip>,
                                      transform_kernel<Source::excited_products_and_skip>};

}  // namespace

void write_basis(void* to, cudaStream_t stream) {
  launch("writing the Fourier basis", basis_kernel, {kPaddedPoints, kHalfBoard}, {stream}, static_cast<half*>(to));
}

void transform_filters(const float* filters, int inputs, int outputs, const FilterLayout& shape, uint32_t* to,
                       cudaStream_t stream) {
  launch("transforming filters", filter_kernel, {dim3(outputs), kBlockMultiple}, {stream}, filters, inputs, shape, to);
}

void transform(const Transform& step, int multiprocessors, const Queue& queue) {
  const int threads = round_up(step.channels, kBlockMultiple);
  const int blocks = std::min(step.boards, kMostChannels / threads * multiprocessors);
  launch("transforming boards", kTransformKernels[static_cast<int>(source_of(step))],
         {dim3(blocks), dim3(threads),
          excitation_offset(threads) + (step.excitation ? excitation_bytes(step.channels) : 0)},
         queue, step);
}

KernelFile inspect_transform_kernels() { return inspect(basis_kernel); }

void prepare_transform_kernels() {
  for (const auto kernel : kTransformKernels)
    allow_shared_bytes(kernel, excitation_offset(kMostChannels) + excitation_bytes(kMostChannels));
}

}  // namespace torre::cuda::fourier

#include "network/tensor.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstdint>
#include <cstring>
#include <utility>

#include "platform/formatted.h"

namespace torre {
namespace {

static_assert(std::endian::native == std::endian::little, "tensors are read in the byte order of the file");

enum TensorField { kMinimum = 1, kMaximum = 2, kValues = 3, kEncoding = 4 };

constexpr uint32_t kExponentBits = 0x7f800000;

/// Branch-free, so that the loop around it is vectorised.
float from_float16(uint32_t half) {
  // Moved into a float's fields, the magnitude is too small by the difference of the exponent biases.
  const float magnitude = std::bit_cast<float>((half & 0x7fffU) << 13) * 0x1p112F;
  const uint32_t not_finite = (half & 0x7c00U) == 0x7c00U ? kExponentBits : 0;
  return std::bit_cast<float>(std::bit_cast<uint32_t>(magnitude) | not_finite | (half & 0x8000U) << 16);
}

template <typename Stored, typename Convert>
bool convert_run(const char* bytes, float scale, std::span<float> values, Convert convert) {
  uint32_t not_finite = 0;
  for (size_t i = 0; i < values.size(); ++i) {
    Stored stored{};
    std::memcpy(&stored, bytes + i * sizeof(Stored), sizeof(Stored));
    const float value = convert(stored) * scale;
    not_finite |= static_cast<uint32_t>((std::bit_cast<uint32_t>(value) & kExponentBits) == kExponentBits);
    values[i] = value;
  }
  return not_finite == 0;
}

}  // namespace

Tensor::Tensor(Message message) : message_(std::move(message)), bytes_(message_.bytes(kValues)) {
  const uint64_t encoding = message_.integer(kEncoding).value_or(0);
  if (encoding > static_cast<uint64_t>(Encoding::float32)) fail(formatted("unknown tensor encoding {}", encoding));
  if (encoding != 0) encoding_ = static_cast<Encoding>(encoding);
  if (bytes_.size() % value_bytes() != 0) {
    fail(formatted("wrong length: {} bytes are not a whole number of {}-byte values", bytes_.size(), value_bytes()));
  }
}

size_t Tensor::size() const { return bytes_.size() / value_bytes(); }

void Tensor::require_present() const {
  if (empty()) fail("the tensor is missing");
}

int Tensor::count_rows(size_t row_size, int least, int most) const {
  require_present();
  if (least == most) return least;  // decoding then reports a wrong length, with the exact number expected
  if (size() % row_size != 0) {
    fail(formatted("wrong length: expected a multiple of {} values, found {}", row_size, size()));
  }
  const size_t rows = size() / row_size;
  if (std::cmp_less(rows, least) || std::cmp_greater(rows, most)) {
    fail(formatted("a width of {} is outside the limits of {} to {}", rows, least, most));
  }
  return static_cast<int>(rows);
}

std::vector<float> Tensor::decode(size_t count) const {
  const float unscaled = 1;
  return decode_rows(count, {&unscaled, 1});
}

std::vector<float> Tensor::decode_rows(size_t row_size, std::span<const float> scales) const {
  require_present();
  if (size() != row_size * scales.size()) {
    fail(formatted("wrong length: expected {} values, found {}", row_size * scales.size(), size()));
  }
  std::vector<float> values;
  values.reserve(size());
  for (const float scale : scales) {
    const size_t first = values.size();
    values.resize(first + row_size);  // a row at a time, so that the clearing stays in the cache
    const std::span<float> row = std::span(values).subspan(first);
    if (decode_run(first, scale, row)) continue;
    if (decode_run(first, 1, row)) fail("a weight is not finite once batch norm is folded in");
    const auto culprit = std::find_if(row.begin(), row.end(), [](float value) { return !std::isfinite(value); });
    fail(formatted("value {} of {} is not finite", first + (culprit - row.begin()) + 1, size()));
  }
  return values;
}

bool Tensor::decode_run(size_t first, float scale, std::span<float> values) const {
  const char* bytes = bytes_.data() + first * value_bytes();
  switch (encoding_) {
    case Encoding::float16:
      return convert_run<uint16_t>(bytes, scale, values, [](uint32_t half) { return from_float16(half); });
    case Encoding::bfloat16:
      return convert_run<uint16_t>(bytes, scale, values, [](uint32_t top) { return std::bit_cast<float>(top << 16); });
    case Encoding::float32:
      return convert_run<float>(bytes, scale, values, [](float value) { return value; });
    case Encoding::linear16:
      break;
  }
  // In float, the rounding of the step would shift all of a layer's weights the same way, and add up over its inputs.
  const double minimum = message_.real(kMinimum);
  const double step = (message_.real(kMaximum) - minimum) / UINT16_MAX;
  return convert_run<uint16_t>(bytes, scale, values,
                               [=](int steps) { return static_cast<float>(minimum + step * steps); });
}

}  // namespace torre

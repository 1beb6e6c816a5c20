// Highway compiles this file once for each instruction set, by including it again from foreach_target.h.

#include "backend/softmax.h"

#include <limits>

#include "backend/vector_targets.h"
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backend/softmax.cc"
#include <hwy/foreach_target.h>
// foreach_target.h comes before every other Highway header.
#include <hwy/contrib/math/math-inl.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace torre::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

bool softmax_of(float* values, size_t count, float scale) {
  constexpr float kVanishing = -200;  // its exponential is zero
  const hn::CappedTag<float, 8> tag;
  constexpr size_t kLanes = hn::MaxLanes(tag);
  const size_t whole = count / kLanes * kLanes;
  float rest[kLanes];
  for (size_t i = 0; i < kLanes; ++i)
    rest[i] = whole + i < count ? values[whole + i] : std::numeric_limits<float>::lowest();

  auto largest = hn::LoadU(tag, rest);
  auto zeros = largest * hn::Zero(tag);
  for (size_t i = 0; i < whole; i += kLanes) {
    largest = hn::Max(largest, hn::LoadU(tag, values + i));
    zeros += hn::LoadU(tag, values + i) * hn::Zero(tag);
  }
  largest = hn::MaxOfLanes(tag, largest);
  const auto fault = hn::SumOfLanes(tag, zeros);

  auto sum = hn::Zero(tag);
  for (size_t i = 0; i < count; i += kLanes) {
    float* place = i < whole ? values + i : rest;
    const auto exponent = hn::Max((hn::LoadU(tag, place) - largest) * hn::Set(tag, scale), hn::Set(tag, kVanishing));
    const auto weight = hn::IfThenElseZero(hn::FirstN(tag, count - i), hn::Exp(tag, exponent));
    hn::StoreU(weight, tag, place);
    sum += weight;
  }
  const auto share = hn::Set(tag, 1) / (hn::SumOfLanes(tag, sum) + fault);
  for (size_t i = 0; i < whole; i += kLanes) hn::StoreU(hn::LoadU(tag, values + i) * share, tag, values + i);
  for (size_t i = whole; i < count; ++i) values[i] = rest[i - whole] * hn::GetLane(share);
  return hn::GetLane(fault) == 0;
}

}  // namespace torre::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace torre {

HWY_EXPORT(softmax_of);

bool softmax(std::span<float> values, float scale) {
  return HWY_DYNAMIC_DISPATCH(softmax_of)(values.data(), values.size(), scale);
}

}  // namespace torre
#endif

#pragma once

// The last steps of an evaluation, for backends that take them on the host. Call finish_value() first: it sets q, which
// softmax_policy() may then mark as out of range.

#include <bit>
#include <cstdint>
#include <span>

#include "network/request.h"

namespace torre {

enum class HalfBits : int16_t {};

/// CUDA's own conversion branches, and would be a quarter of the work on an answer. Here the first product corrects the
/// exponent, and the other two turn the highest one into infinity, for NaN too.
inline float widened(HalfBits number) {
  const uint32_t bits = static_cast<uint32_t>(number) << 13 & 0x8fffffffU;
  return std::bit_cast<float>(bits) * 0x1p112F * 0x1p112F * 0x1p-112F;
}

inline float widened(float number) { return number; }

/// Sets q and wdl from the value head's one or three logits; q is NaN if one of them is not finite.
void finish_value(std::span<const float> value_logits, Answer& answer);

/// Turns the logits of the request's moves, in answer.policy, into probabilities; q becomes NaN if one is not finite.
void softmax_policy(const Request& request, Answer& answer);

}  // namespace torre

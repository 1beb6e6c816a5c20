#pragma once

// The last steps of an evaluation, for backends that take them on the host. Call finish_value() first: it sets q, which
// softmax_policy() may then mark as out of range.

#include <span>

#include "network/request.h"

namespace torre {

/// Sets q and wdl from the value head's one or three logits; q is NaN if one of them is not finite.
void finish_value(std::span<const float> value_logits, Answer& answer);

/// Turns the logits of the request's moves, in answer.policy, into probabilities; q becomes NaN if one is not finite.
void softmax_policy(const Request& request, Answer& answer);

}  // namespace torre

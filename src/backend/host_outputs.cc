#include "backend/host_outputs.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "backend/softmax.h"

namespace torre {

constexpr float kOutOfRange = std::numeric_limits<float>::quiet_NaN();

void finish_value(std::span<const float> value_logits, Answer& answer) {
  if (value_logits.size() == std::size(answer.wdl)) {
    std::copy(value_logits.begin(), value_logits.end(), answer.wdl);
    softmax(answer.wdl, 1);
    answer.q = answer.wdl[0] - answer.wdl[2];
  } else {
    std::fill(std::begin(answer.wdl), std::end(answer.wdl), 0.0F);
    answer.q = std::isfinite(value_logits[0]) ? std::tanh(value_logits[0]) : kOutOfRange;
  }
}

void softmax_policy(const Request& request, Answer& answer) {
  if (!softmax(std::span(answer.policy, request.move_count), request.inverse_temperature)) answer.q = kOutOfRange;
}

}  // namespace torre

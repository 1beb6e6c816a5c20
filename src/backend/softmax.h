#pragma once

#include <span>

namespace torre {

/// Replaces `values` by the softmax of `scale` times them; `scale` is not negative. If one is not finite, all
/// become NaN and the result is false.
bool softmax(std::span<float> values, float scale);

}  // namespace torre

#pragma once

#include <cstddef>

namespace torre {

inline constexpr size_t kMebibyte = size_t{1} << 20;

}  // namespace torre

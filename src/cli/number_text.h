#pragma once

#include <cstdint>
#include <string>

namespace torre::cli {

/// 1,234,567, whatever the locale.
inline std::string with_separators(uint64_t number) {
  std::string digits = std::to_string(number);
  for (size_t end = digits.size(); end > 3; end -= 3) digits.insert(end - 3, 1, ',');
  return digits;
}

}  // namespace torre::cli

#pragma once

#include <format>
#include <string>
#include <string_view>

namespace torre {

std::string formatted_from(std::string_view pattern, std::format_args arguments);

/// std::format, compiled once. Called directly, it adds seconds to the build of every file that uses it.
template <typename... Arguments>
std::string formatted(std::format_string<Arguments...> pattern, Arguments&&... arguments) {
  return formatted_from(pattern.get(), std::make_format_args(arguments...));
}

}  // namespace torre

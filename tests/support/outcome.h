#pragma once

#include <string>
#include <type_traits>

#include "platform/error.h"

namespace torre::test {

/// The message of the Error that `work` throws; else the text that it returns, or "accepted" if it returns none.
template <typename Work>
std::string outcome_of(Work work) try {
  if constexpr (std::is_void_v<std::invoke_result_t<Work>>) {
    work();
    return "accepted";
  } else {
    return work();
  }
} catch (const Error& error) {
  return error.what();
}

}  // namespace torre::test

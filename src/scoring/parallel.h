#pragma once

#include <functional>

namespace torre {

/// The most that a user may ask for.
inline constexpr int kMostThreads = 256;

/// Runs work(0) to work(threads - 1) at once, the first on the calling thread, and waits for them all. If any of them
/// threw, so does this.
void run_in_parallel(int threads, const std::function<void(int)>& work);

}  // namespace torre

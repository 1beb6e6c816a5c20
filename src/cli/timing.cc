#include "cli/timing.h"

#include <algorithm>
#include <chrono>
#include <cmath>

#include "scoring/parallel.h"

namespace torre::cli {
namespace {

constexpr double kWarmUpShare = 0.1;

class Stopwatch {
 public:
  double seconds() const { return std::chrono::duration<double>(std::chrono::steady_clock::now() - start_).count(); }

 private:
  std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
};

/// Returns each call's latency.
std::vector<double> repeat(const std::function<void(int)>& call, int caller, const Stopwatch& stopwatch, double seconds,
                           size_t least_calls) {
  std::vector<double> latencies;
  for (double start = stopwatch.seconds(); start < seconds || latencies.size() < least_calls;) {
    call(caller);
    const double end = stopwatch.seconds();
    latencies.push_back(end - start);
    start = end;
  }
  return latencies;
}

}  // namespace

Timing summarise(std::vector<double> latencies, double elapsed) {
  std::sort(latencies.begin(), latencies.end());
  const auto quantile = [&](double share) {
    const double place = share * static_cast<double>(latencies.size() - 1);
    const auto below = static_cast<size_t>(place);
    return std::lerp(latencies[below], latencies[std::min(below + 1, latencies.size() - 1)], place - std::floor(place));
  };
  return {latencies.size(), elapsed, quantile(0.5), quantile(0.1), quantile(0.9)};
}

Timing time_calls(int callers, double seconds, const std::function<void(int)>& call) {
  // A first call may spend long on set-up such as CUDA graphs, so the time for warming up starts after it. Only a call
  // that outlasts the whole measurement is not repeated.
  run_in_parallel(callers, [&](int caller) {
    if (repeat(call, caller, Stopwatch(), 0, 1).front() < seconds) {
      repeat(call, caller, Stopwatch(), kWarmUpShare * seconds, 1);
    }
  });

  std::vector<std::vector<double>> latencies(callers);
  const Stopwatch stopwatch;
  run_in_parallel(callers, [&](int caller) { latencies[caller] = repeat(call, caller, stopwatch, seconds, 2); });
  const double elapsed = stopwatch.seconds();

  std::vector<double> all;
  for (const std::vector<double>& own : latencies) all.append_range(own);
  return summarise(std::move(all), elapsed);
}

}  // namespace torre::cli

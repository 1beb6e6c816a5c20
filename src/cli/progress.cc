#include "cli/progress.h"

#include <algorithm>

#include "cli/console.h"
#include "cli/number_text.h"
#include "platform/formatted.h"

namespace torre::cli {

std::string progress_text(const Tally& tally, double seconds) {
  const auto rate = static_cast<uint64_t>(static_cast<double>(tally.positions) / seconds);
  std::string text = formatted("{} positions, {}/s", with_separators(tally.positions), with_separators(rate));
  if (tally.share_done > 0.0) {
    const double share = std::min(*tally.share_done, 1.0);  // a file may grow while it is read
    const auto left = static_cast<uint64_t>(seconds * (1 - share) / share);
    text += formatted(", {:.0f}%, {}:{:02}:{:02} left", 100 * share, left / 3600, left / 60 % 60, left % 60);
  }
  return text;
}

ProgressLine::~ProgressLine() { show_status(""); }

void ProgressLine::update(const Tally& tally) {
  constexpr std::chrono::milliseconds kInterval(250);
  const Clock::time_point now = Clock::now();
  if (now - shown_ < kInterval) return;
  shown_ = now;
  show_status(progress_text(tally, std::chrono::duration<double>(now - start_).count()));
}

}  // namespace torre::cli

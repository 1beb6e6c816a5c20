#include "cli/agreement.h"

#include <cmath>
#include <limits>

#include "chess/fen.h"
#include "chess/uci.h"
#include "platform/error.h"
#include "platform/formatted.h"

namespace torre::cli {

void require_agreement(const Record& found, const Record& expected, bool fp16) {
  // Well above rounding, which in Lc0's fp16 reaches 0.02 on real networks, and well below what a wrong kernel does.
  const float tolerance = fp16 ? 0.05F : 0.001F;
  const auto compare = [&](std::string_view figure, float got, float wanted, float unit = 1) {
    if (std::abs(got - wanted) <= tolerance * unit) return;
    throw Error(formatted("{} is {}, but {} on the CPU, in {}", figure, got, wanted, chess::to_fen(found.position)));
  };
  constexpr float kMissing = std::numeric_limits<float>::quiet_NaN();
  constexpr float kPliesInAGame = 100;

  const Evaluation& got = found.evaluation;
  const Evaluation& wanted = expected.evaluation;
  compare("q", got.q, wanted.q);
  for (size_t i = 0; wanted.wdl && i < wanted.wdl->size(); ++i) {
    compare("a win, draw or loss chance", got.wdl ? (*got.wdl)[i] : kMissing, (*wanted.wdl)[i]);
  }
  if (wanted.moves_left) compare("moves left", got.moves_left.value_or(kMissing), *wanted.moves_left, kPliesInAGame);
  for (size_t i = 0; i < expected.moves.size(); ++i) {
    compare("the probability of " + chess::to_uci(expected.moves[i]), found.policy[i], expected.policy[i]);
  }
}

}  // namespace torre::cli

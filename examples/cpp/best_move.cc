// Usage: best_move WEIGHTS [MOVE...]    Prints the network's move after those moves, and its value.
#include <torre.h>

#include <algorithm>
#include <cstdio>
#include <print>
#include <vector>

int main(int argc, char** argv) try {
  if (argc < 2) throw torre::UsageError("usage: best_move WEIGHTS [MOVE...]");
  torre::Evaluator evaluator(argv[1]);

  torre::chess::Game game;
  for (int i = 2; i < argc; ++i) game.play(torre::chess::parse_uci(game.current(), argv[i]));
  const torre::chess::LegalMoves moves(game.current());
  if (moves.empty()) throw torre::Error("the game is over");

  std::vector<float> policy(moves.size());
  const std::vector<torre::Query> batch{{game.positions(), moves, policy}};
  std::vector<torre::Evaluation> evaluations(batch.size());
  std::future<void> done = evaluator.submit(batch, evaluations);
  done.get();  // an engine would gather its next batch first

  const auto best = std::ranges::max_element(policy);
  std::println("{} p {:g} q {:g}", torre::chess::to_uci(moves[best - policy.begin()]), *best, evaluations[0].q);
} catch (const torre::Error& error) {
  std::println(stderr, "{}", error.what());
  return 1;
}

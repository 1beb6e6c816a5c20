#include "support/samples.h"

#include <cmath>
#include <future>

#include "backend/machine.h"
#include "backend/reference.h"
#include "chess/fen.h"
#include "chess/random_game.h"
#include "platform/error.h"

namespace torre::test {
namespace {

struct Tolerance {
  float value;
  float moves_left;
  float probability;
};

// A fault in any one layer moves these networks' outputs by tenths.
constexpr Tolerance kFp32 = {1e-4F, 5e-3F, 2e-4F};
constexpr Tolerance kFp16 = {1e-2F, 0.4F, 1.5e-2F};

testing::AssertionResult near(const Result& found, const Result& expected, const Tolerance& tolerance) {
  testing::AssertionResult verdict = testing::AssertionSuccess();
  const auto compare = [&](const char* name, float value, float wanted, float allowed) {
    if (verdict && !(std::abs(value - wanted) <= allowed)) {
      verdict = testing::AssertionFailure() << name << " is " << value << ", not " << wanted;
    }
  };
  const Evaluation& ours = found.evaluation;
  const Evaluation& theirs = expected.evaluation;
  if (ours.wdl.has_value() != theirs.wdl.has_value() || ours.moves_left.has_value() != theirs.moves_left.has_value()) {
    return testing::AssertionFailure() << "the heads differ";
  }
  compare("q", ours.q, theirs.q, tolerance.value);
  for (int i = 0; ours.wdl && i < 3; ++i) compare("wdl", (*ours.wdl)[i], (*theirs.wdl)[i], tolerance.value);
  compare("moves left", ours.moves_left.value_or(0), theirs.moves_left.value_or(0), tolerance.moves_left);
  for (size_t i = 0; i < expected.policy.size(); ++i) {
    compare("a probability", found.policy.at(i), expected.policy[i], tolerance.probability);
  }
  return verdict;
}

}  // namespace

bool identical(const Result& a, const Result& b) { return near(a, b, {0, 0, 0}); }

Samples::Samples() {
  for (const int plies : {0, 13, 48}) games_.push_back(chess::random_game(plies, plies));
  for (const char* fen :
       {"R6R/3Q4/1Q4Q1/4Q3/2Q4Q/Q4Q2/pp1Q4/kBNN1KB1 w - - 0 1", "n1n5/PPPk4/8/8/8/8/4Kppp/5N1N b - - 0 1",
        "7k/5Q2/6K1/8/8/8/8/8 b - - 3 60", "8/5k2/3p4/1p1Pp2p/pP2Pp1P/P4P1K/8/8 b - - 97 120"}) {
    games_.emplace_back(chess::parse_fen(fen));
  }
  for (const chess::Game& game : games_) moves_.emplace_back(game.current());
}

std::vector<Result> Samples::evaluate(Evaluator& evaluator, size_t batch, size_t first) const {
  std::vector<Result> results(batch);
  std::vector<Query> queries;
  for (size_t i = 0; i < batch; ++i) {
    const size_t sample = (first + i) % size();
    results[i].policy.assign(moves_[sample].size(), NAN);
    queries.push_back({games_[sample].positions(), moves_[sample], results[i].policy});
  }
  std::vector<Evaluation> evaluations(batch, {NAN, {}, {}});
  evaluator.evaluate(queries, evaluations);
  for (size_t i = 0; i < batch; ++i) results[i].evaluation = evaluations[i];
  return results;
}

std::vector<Result> Samples::reference(const Network& network, float temperature) const {
  std::vector<Result> results(size());
  const auto compute = [&](size_t i) {
    Request request{};
    encode(games_[i].positions(), moves_[i], network.input_format, HistoryFill::fen_only, request);
    request.inverse_temperature = 1 / temperature;
    Answer answer{};
    evaluate_reference(network, request, answer);
    results[i].evaluation.q = answer.q;
    if (network.has_wdl()) results[i].evaluation.wdl = std::to_array(answer.wdl);
    if (network.moves_left) results[i].evaluation.moves_left = answer.moves_left;
    results[i].policy.assign(answer.policy, answer.policy + request.move_count);
  };
  std::vector<std::future<void>> jobs(size());
  for (size_t i = 0; i < size(); ++i) jobs[i] = std::async(std::launch::async, compute, i);
  for (std::future<void>& job : jobs) job.get();
  return results;
}

testing::AssertionResult agree(const std::vector<Result>& found, const std::vector<Result>& expected, bool fp16,
                               size_t first) {
  for (size_t i = 0; i < found.size(); ++i) {
    testing::AssertionResult verdict = near(found[i], expected[(first + i) % expected.size()], fp16 ? kFp16 : kFp32);
    if (!verdict) return verdict << " at place " << i << " of " << found.size();
    if (!identical(found[i], found[i % expected.size()])) {
      return testing::AssertionFailure() << "one position has different answers at places " << i % expected.size()
                                         << " and " << i << " of " << found.size();
    }
  }
  return testing::AssertionSuccess();
}

std::shared_ptr<const Network> shared_network(const NetworkRecipe& recipe) {
  return std::make_shared<const Network>(seeded_network(recipe));
}

Evaluator evaluator_for(std::shared_ptr<const Network> network, std::string backend, std::string options) {
  EvaluatorOptions settings;
  settings.backend = std::move(backend);
  settings.backend_options = std::move(options);
  return {std::move(network), std::move(settings)};
}

std::optional<std::string> obstacle_to(const std::string& backend, const std::string& options) {
  const BackendOptions parsed = parse_backend_options(backend, options);
  try {
    const Choice choice = choose_backends(parsed, this_machine()).choices.front();
    using Kind = KernelOptions::Kind;
    const Kind kind = parsed.kernels.kind;
    if (kind == Kind::any || kind == Kind::winograd) return {};
    const Images images = this_machine().images(*choice.gpu);
    if (images.compiled_for < kAmpere) return "these kernels need a build and a GPU from sm_80 on";
    if (!parsed.kernels.forces_portable() && !images.hopper) return "these kernels need an sm_90a build and GPU";
  } catch (const Error& error) {
    return error.what();
  }
  return {};
}

}  // namespace torre::test

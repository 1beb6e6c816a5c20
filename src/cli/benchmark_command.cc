
#include <algorithm>
#include <array>
#include <cmath>
#include <utility>

#include "chess/random_game.h"
#include "chess/text.h"
#include "cli/agreement.h"
#include "cli/benchmark_report.h"
#include "cli/commands.h"
#include "cli/console.h"
#include "network/load.h"
#include "network/seeded.h"
#include "platform/error.h"
#include "platform/formatted.h"
#include "scoring/batch.h"

namespace torre::cli {
namespace {

constexpr std::array kDefaultBatchSizes = {1, 4, 16, 32, 64, 128, 256, 512, 1024, 2048, 4096};
constexpr size_t kCheckedPositions = 8;
constexpr size_t kPoolStarts = 4093;  // a prime, so that no usual batch size keeps meeting the same positions
constexpr double kLongestCall = 0.5;  // as a share of a row's time

NetworkRecipe recipe_for(std::string_view shape) {
  const auto sizes = chess::parse_number_pair<int>(shape, 'x');
  if (!sizes) {
    throw UsageError(formatted("--shape: expected blocks x filters, such as 20x256, not {}", chess::quote(shape)));
  }
  NetworkRecipe recipe{.blocks = sizes->first, .filters = sizes->second};
  recipe.se_channels = std::min(recipe.se_channels, recipe.filters / 2);
  return recipe;
}

/// Positions from all phases of random games, each with its history. A longer pool starts as a shorter one does.
Batch varied_positions(const Network& network, int caller, size_t count) {
  constexpr int kPlies = 100;
  constexpr size_t kStride = 7;  // odd, so that the side to move alternates
  Batch pool(network);
  for (uint64_t number = 0; pool.size() < count; ++number) {
    const chess::Game game = chess::random_game(static_cast<uint64_t>(caller) << 32 | number, kPlies);
    const std::span<const chess::Position> positions = game.positions();
    for (size_t ply = number % kStride; ply < positions.size() && pool.size() < count; ply += kStride) {
      pool.add(positions.first(ply + 1));
    }
  }
  return pool;
}

/// One caller's own positions and result buffers. Each call takes the next stretch of them.
struct alignas(64) Caller {
  Batch pool;
  size_t next = 0;

  void call(Evaluator& evaluator, size_t batch) {
    pool.evaluate(evaluator, std::exchange(next, (next + batch) % kPoolStarts), batch);
  }
};

Batch cpu_answers(const std::shared_ptr<const Network>& network) {
  EvaluatorOptions options;
  options.backend = "cpu";
  Evaluator cpu(network, options);
  Batch answers = varied_positions(*network, 0, kCheckedPositions);
  answers.evaluate(cpu);
  return answers;
}

class Benchmark {
 public:
  Benchmark(const std::shared_ptr<const Network>& network, const BenchmarkOptions& options, int largest_batch)
      : evaluator_(network, options.evaluator), expected_(cpu_answers(network)), seconds_(options.seconds) {
    for (int caller = 0; caller < options.threads; ++caller) {
      callers_.push_back({varied_positions(*network, caller, kPoolStarts + largest_batch)});
    }
  }

  const std::vector<Placement>& placements() const { return evaluator_.placements(); }

  BenchmarkRow measure(int batch) {
    check(batch);
    const Timing timing = time_calls(static_cast<int>(callers_.size()), seconds_,
                                     [&](int caller) { callers_[caller].call(evaluator_, batch); });
    if (const uint64_t redone = evaluator_.redone_in_fp32(); redone != 0) {
      throw Error(
          formatted("{} positions overflowed fp16 and were redone, so the figures would not be those of "
                    "fp16; time this network with --backend cuda",
                    redone));
    }
    return {batch, timing, evaluator_.plan(batch)};
  }

 private:
  /// Each batch size may have kernels of its own, so each is checked.
  void check(int batch) {
    Batch& pool = callers_.front().pool;
    for (size_t first = 0; first < expected_.size(); first += batch) pool.evaluate(evaluator_, first, batch);
    const auto& devices = placements();
    const bool fp16 = std::ranges::any_of(devices, [](const Placement& each) { return each.precision == "fp16"; });
    try {
      for (size_t i = 0; i < expected_.size(); ++i) {
        require_agreement(pool[i], expected_[i], fp16);
      }
    } catch (const Error& error) {
      throw Error(formatted("wrong answer at batch size {} ({}): {}", batch, evaluator_.plan(batch), error.what()));
    }
  }

  Evaluator evaluator_;
  Batch expected_;
  double seconds_;
  std::vector<Caller> callers_;
};

/// Judges by the best rate so far, which one slow row cannot spoil.
bool is_hopeless(int batch, const BenchmarkReport& report, double seconds) {
  return !report.rows.empty() && batch * report.threads > kLongestCall * seconds * report.best().evals_per_second();
}

void announce_skipped(const std::vector<int>& sizes, double seconds) {
  std::string list;
  for (const int size : sizes) list += formatted("{}{}", list.empty() ? "" : ",", size);
  print_notice(formatted("skipped batch sizes that would take over {:g} s a call; to time them, add --batch-sizes {}",
                         kLongestCall * seconds, list));
}

}  // namespace

ExitStatus run_benchmark(const BenchmarkOptions& options) {
  if (!std::isfinite(options.seconds) || options.seconds <= 0)
    throw UsageError("--seconds: expected a positive number");
  const std::shared_ptr<const Network> network =
      options.weights ? load_network(*options.weights)
                      : std::make_shared<const Network>(seeded_network(recipe_for(options.shape)));
  const bool may_skip = options.batch_sizes.empty();
  const std::span<const int> batch_sizes = may_skip ? std::span<const int>(kDefaultBatchSizes) : options.batch_sizes;
  Benchmark benchmark(network, options, *std::ranges::max_element(batch_sizes));

  BenchmarkReport report;
  report.network = network->provenance.source;
  report.shape = formatted("{}x{}", network->blocks.size(), network->filters());
  report.trained = options.weights.has_value();
  report.placements = benchmark.placements();
  report.threads = options.threads;

  const bool is_table = options.format == Format::table;
  if (is_table) print_result(table_heading(report));
  for (const int batch : batch_sizes) {
    if (may_skip && is_hopeless(batch, report, options.seconds)) {
      report.skipped.push_back(batch);
      continue;
    }
    report.rows.push_back(benchmark.measure(batch));
    if (is_table) print_result(table_row(report.rows.back()));
  }
  if (is_table) {
    print_result(table_conclusion(report));
  } else {
    print_result(options.format == Format::csv ? to_csv(report) : to_json(report));
  }
  if (!report.skipped.empty()) announce_skipped(report.skipped, options.seconds);
  return ExitStatus::done;
}

}  // namespace torre::cli

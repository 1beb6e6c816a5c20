
#include <iostream>

#include "chess/text.h"
#include "cli/commands.h"
#include "cli/console.h"
#include "cli/progress.h"
#include "cli/summary_report.h"
#include "platform/formatted.h"
#include "scoring/score.h"

namespace torre::cli {
namespace {

Shard parse_shard(std::string_view text) {
  const auto part = chess::parse_number_pair<uint64_t>(text, '/');
  if (!part || part->second == 0 || part->first > part->second) {
    throw UsageError(formatted("--shard {}: expected I/N, with I from 0 to N-1 or from 1 to N", chess::quote(text)));
  }
  return {part->first, part->second};
}

std::unique_ptr<RecordFormat> record_format(const EvalOptions& options, const Network& network, bool typed) {
  if (options.summary) return nullptr;
  if (options.format == Format::csv) return csv_format(options.listing);
  if (options.format == Format::json) return jsonl_format(options.listing);
  return table_format(network, options.listing, /*always_boards=*/typed);
}

void stop_at(std::string_view problem) { throw Error(std::string(problem)); }

Tally score_collection(const EvalOptions& options, Collection& collection, bool typed) {
  Evaluator evaluator(options.weights, options.evaluator);
  const std::unique_ptr<RecordFormat> format = record_format(options, evaluator.network(), typed);
  if (typed) print_notice("type a FEN or \"startpos\" on each line, then optionally \"moves e2e4 ...\"");

  // Records that scroll by are progress enough.
  const bool shows_progress = !typed && is_terminal(stderr) && (options.summary || !is_terminal(stdout));
  ProgressLine progress;
  const auto report_progress = [&](const Tally& tally) {
    if (shows_progress) progress.update(tally);
  };
  // In a dialogue, a second worker would be waiting for input while the first had a failure to report.
  const size_t batch_size = options.batch_size.value_or(typed ? 1 : default_batch_size(evaluator));
  return score(collection, {.evaluator = evaluator,
                            .format = format.get(),
                            .kept_names = options.listing.kept_names,
                            .write = print_result,
                            .report_skipped = options.strict ? stop_at : print_notice,
                            .report_progress = report_progress,
                            .batch_size = batch_size,
                            .threads = options.threads.value_or(batch_size == 1 ? 1 : default_threads())});
}

}  // namespace

ExitStatus run_eval(const EvalOptions& options) {
  std::vector<std::filesystem::path> files(options.files.begin(), options.files.end());
  if (files.empty()) files.emplace_back("-");
  const bool typed = files.size() == 1 && files.front() == "-" && is_terminal(stdin);
  Collection collection(std::move(files), *std::cin.rdbuf(), parse_shard(options.shard),
                        /*is_dialogue=*/typed || options.batch_size == 1);

  const Tally tally = score_collection(options, collection, typed);
  if (options.summary) print_result(summary_report(tally.summary, options.format));
  if (tally.positions == 0 && tally.skipped == 0) print_notice("the input holds no positions");
  if (tally.skipped == 0) return ExitStatus::done;
  print_notice(formatted("records skipped: {}; positions scored: {}", tally.skipped, tally.positions));
  return ExitStatus::records_skipped;
}

}  // namespace torre::cli

#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "evaluator/evaluator.h"
#include "scoring/collection.h"
#include "scoring/record_format.h"
#include "scoring/summary.h"

namespace torre {

struct Tally {
  uint64_t positions = 0;
  uint64_t skipped = 0;              // records, and faults of a file
  std::optional<double> share_done;  // if the size of the input is known
  Summary summary;
};

/// The three functions are called by one thread at a time, in input order. Any of them may throw to end the run.
struct ScoringJob {
  Evaluator& evaluator;
  const RecordFormat* format;  // none to make a summary in place of records
  std::vector<std::string> kept_names;
  std::function<void(std::string_view)> write;           // receives whole records
  std::function<void(std::string_view)> report_skipped;  // receives a reason, once the records before it are written
  std::function<void(const Tally&)> report_progress;     // after each batch
  size_t batch_size = 1;
  int threads = 1;
};

/// The CPU gains nothing from large batches, and would keep the first answer waiting.
size_t default_batch_size(const Evaluator& evaluator);

/// Each worker holds a batch, so the default has a ceiling. A second one keeps a GPU busy even beside a single core.
int default_threads();

/// Streams a collection through the network. The output is the same for any number of threads. If the input fails,
/// all that came before is written first. One thread never reads further than the batch in hand.
Tally score(Collection& collection, const ScoringJob& job);

}  // namespace torre

#include "scoring/score.h"

#include <algorithm>
#include <condition_variable>
#include <deque>
#include <exception>
#include <memory>
#include <mutex>
#include <utility>

#include "platform/cores.h"
#include "scoring/batch_cutter.h"
#include "scoring/parallel.h"
#include "scoring/record_buffer.h"

namespace torre {
namespace {

/// An excerpt that is being parsed, or waits for those before it.
struct Parsing {
  std::shared_ptr<Samples> samples;
  std::optional<double> share_read;
  std::exception_ptr failure;
  bool done = false;
};

/// What came of one batch.
struct Outcome {
  struct Problem {
    size_t place;  // among the records
    std::string reason;
  };

  RecordBuffer records;
  std::vector<Verdict> verdicts;
  std::vector<Problem> problems;
  size_t positions = 0;
  std::optional<double> share_read;
  bool done = false;
};

void score_batch(const ScoringJob& job, const Cut& cut, Batch& batch, Outcome& outcome) {
  batch.clear();
  cut.for_each([&](const Sample& sample) {
    if (!sample.is_skipped()) batch.borrow(sample.history);
  });
  batch.evaluate(job.evaluator);

  outcome.records.clear();
  outcome.verdicts.clear();
  outcome.problems.clear();
  outcome.positions = 0;
  outcome.share_read = cut.share_read;
  const Origin* origin = nullptr;
  std::string_view kept_text;
  std::optional<Task> task_before = cut.task_before;
  cut.for_each([&](const Sample& sample) {
    if (sample.is_skipped()) return outcome.problems.push_back({outcome.records.end(), sample.origin.problem});
    const Record record = batch[outcome.positions++];
    if (job.format == nullptr) return outcome.verdicts.push_back(Verdict::of(sample, record));
    if (std::exchange(origin, &sample.origin) != &sample.origin) {
      kept_text = outcome.records.keep(job.format->kept_text(sample.origin));
    }
    outcome.records.append(*job.format,
                           {sample, record, kept_text, task_before, cut.is_whole_input && batch.size() == 1});
    task_before = sample.task;
  });
}

/// Every worker does whichever is due first: writing the next outcome, scoring a batch, or reading and parsing an
/// excerpt. One at a time may write and one may read; the lock is held only between those steps. Buffers are used
/// again, because fresh pages would cost more than the work done in them.
class Pipeline {
 public:
  Pipeline(Collection& collection, const ScoringJob& job)
      : collection_(collection),
        job_(job),
        sample_options_{job.kept_names, job.format == nullptr},
        cutter_(job.batch_size),
        outcomes_(static_cast<size_t>(job.threads) + kSpareOutcomes) {}

  void run_worker() {
    Excerpt excerpt;
    Batch batch(job_.evaluator.network());
    Lock lock(mutex_);
    try {
      while (!failed_ && !finished()) {
        if (!writing_ && outcome(written_).done) {
          write(lock);
        } else if (cutter_.has_batch() && started_ - written_ < outcomes_.size()) {
          score(lock, batch);
        } else if (!reading_ && !input_ended_ && !cutter_.has_batch() && std::ssize(parsings_) < job_.threads) {
          read(lock, excerpt);
        } else {
          changed_.wait(lock);
        }
      }
    } catch (...) {
      if (!lock) lock.lock();
      failed_ = true;
      changed_.notify_all();
      throw;
    }
    changed_.notify_all();
  }

  Tally result() {
    if (input_failure_) std::rethrow_exception(input_failure_);
    return std::move(tally_);
  }

 private:
  using Lock = std::unique_lock<std::mutex>;

  /// Lets workers go on while an earlier batch is late.
  static constexpr size_t kSpareOutcomes = 4;

  bool finished() const { return input_ended_ && parsings_.empty() && !cutter_.has_batch() && written_ == started_; }

  Outcome& outcome(uint64_t turn) { return outcomes_[turn % outcomes_.size()]; }

  /// Another worker is woken first, since there may be more to do; it wakes the next in the same way.
  template <typename Work>
  void unlocked(Lock& lock, Work work) {
    lock.unlock();
    changed_.notify_one();
    work();
    lock.lock();
  }

  void read(Lock& lock, Excerpt& excerpt) {
    Parsing& parsing = parsings_.emplace_back();
    const auto attempt = [&](auto work) {
      unlocked(lock, [&] {
        try {
          work();
        } catch (...) {
          parsing.failure = std::current_exception();
        }
      });
    };
    bool more = false;
    reading_ = true;
    attempt([&] { more = collection_.next(job_.batch_size, excerpt); });
    reading_ = false;
    if (more) {
      parsing.samples = unused_samples();
      parsing.share_read = excerpt.share_read;
      attempt([&] { parsing.samples->parse(excerpt, sample_options_); });
    }
    input_ended_ = input_ended_ || !more || parsing.failure;
    parsing.done = true;
    pass_on_parsings();
  }

  void pass_on_parsings() {
    for (; !parsings_.empty() && parsings_.front().done; parsings_.pop_front()) {
      const Parsing& parsing = parsings_.front();
      if (!input_failure_) input_failure_ = parsing.failure;
      if (!input_failure_ && parsing.samples) cutter_.add(parsing.samples, parsing.share_read);
    }
    if (input_ended_ && parsings_.empty()) cutter_.finish();
  }

  /// References to samples are dropped only under the lock, so their count can be trusted.
  std::shared_ptr<Samples> unused_samples() {
    const auto unused =
        std::ranges::find_if(all_samples_, [](const auto& samples) { return samples.use_count() == 1; });
    return unused != all_samples_.end() ? *unused : all_samples_.emplace_back(std::make_shared<Samples>());
  }

  void score(Lock& lock, Batch& batch) {
    const Cut cut = cutter_.take();
    Outcome& mine = outcome(started_++);
    unlocked(lock, [&] { score_batch(job_, cut, batch, mine); });
    mine.done = true;
  }

  void write(Lock& lock) {
    Outcome& due = outcome(written_);
    writing_ = true;
    unlocked(lock, [&] { deliver(due); });
    writing_ = false;
    due.done = false;
    ++written_;
  }

  void deliver(Outcome& due) {
    for (const Outcome::Problem& problem : due.problems) {
      due.records.write_up_to(problem.place, job_.write);
      job_.report_skipped(problem.reason);
    }
    due.records.write_up_to(due.records.end(), job_.write);
    for (const Verdict& verdict : due.verdicts) tally_.summary.add(verdict);
    tally_.positions += due.positions;
    tally_.skipped += due.problems.size();
    tally_.share_done = due.share_read;
    job_.report_progress(tally_);
  }

  Collection& collection_;
  const ScoringJob& job_;
  const SampleOptions sample_options_;

  std::mutex mutex_;
  std::condition_variable changed_;
  bool failed_ = false;

  bool reading_ = false;
  bool input_ended_ = false;
  std::exception_ptr input_failure_;  // the first in input order
  std::deque<Parsing> parsings_;
  std::vector<std::shared_ptr<Samples>> all_samples_;
  BatchCutter cutter_;

  std::vector<Outcome> outcomes_;  // a ring
  uint64_t started_ = 0;
  uint64_t written_ = 0;
  bool writing_ = false;
  Tally tally_;  // belongs to the worker that writes
};

}  // namespace

size_t default_batch_size(const Evaluator& evaluator) {
  return evaluator.placements().front().backend == "cpu" ? 256 : 4096;
}

int default_threads() { return std::clamp(usable_cores(), 2, 16); }

Tally score(Collection& collection, const ScoringJob& job) {
  if (job.format != nullptr) job.write(job.format->header());
  Pipeline pipeline(collection, job);
  run_in_parallel(job.threads, [&](int) { pipeline.run_worker(); });
  return pipeline.result();
}

}  // namespace torre

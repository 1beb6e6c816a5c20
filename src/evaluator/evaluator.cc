#include "evaluator/evaluator.h"

#include <algorithm>
#include <cmath>

#include "backend/cpu/cpu_backend.h"
#include "backend/machine.h"
#include "chess/text.h"
#include "evaluator/dispatcher.h"
#include "evaluator/task_queue.h"
#include "network/load.h"
#include "platform/error.h"
#include "platform/formatted.h"

namespace torre {
namespace {

constexpr int kLargestRedoBatch = 64;
// Enough to encode some batches while others run.
constexpr int kSubmittedAtOnce = 8;

Placement placement_of(const Choice& choice) {
  Placement placement{backend_name(choice.family, choice.precision),
                      choice.gpu ? gpu_label(*choice.gpu) : processor_name(),
                      choice.precision == Precision::fp16 ? "fp16" : "fp32",
                      {}};
  if (choice.gpu) {
    const Survey& survey = this_machine().survey(choice.family);
    placement.libraries.push_back({"driver for CUDA", cuda_version_text(survey.driver_version)});
    for (const LoadedLibrary& library : survey.libraries) placement.libraries.push_back({library.name, library.loaded});
  }
  return placement;
}

}  // namespace

HistoryFill parse_history_fill(std::string_view name) {
  for (const auto& [known, fill] : kHistoryFillNames) {
    if (name == known) return fill;
  }
  throw UsageError(formatted("unknown history fill {}: use fen_only, always or no", chess::quote(name)));
}

class Evaluator::Implementation {
 public:
  Implementation(const std::function<std::shared_ptr<const Network>()>& get_network, EvaluatorOptions options)
      : options_(std::move(options)),
        backend_options_(parse_backend_options(options_.backend, options_.backend_options)) {
    if (!std::isnormal(options_.temperature) || options_.temperature < 0) {
      throw UsageError(formatted("the temperature must be a number above 0, not {}", options_.temperature));
    }
    // The choice starts the driver and makes the GPU's context, which takes as long as reading a large network.
    const std::launch policy = backend_options_.family == Family::cpu ? std::launch::deferred : std::launch::async;
    std::future<Decision> deciding =
        std::async(policy, [this] { return choose_backends(backend_options_, this_machine()); });
    network_ = get_network();
    if (!network_) throw UsageError("an evaluator needs a network, such as load_network() gives");
    const Decision decision = deciding.get();
    for (const std::string& reason : decision.left_out) notify("not using " + reason);

    std::vector<std::unique_ptr<Backend>> backends;
    std::function<std::unique_ptr<Backend>()> open_fp32;
    for (const Choice& choice : decision.choices) {
      const Placement& placement = placements_.emplace_back(placement_of(choice));
      const std::string number = choice.gpu ? formatted("GPU {}, ", choice.gpu->index) : "";
      notify(formatted("using {} on {}{}: {}", placement.backend, number, placement.device, choice.reason));
      backends.push_back(open_backend(network_, choice, backend_options_));
      if (choice.precision == Precision::fp16 && !open_fp32)
        open_fp32 = [this, choice] { return open_in_fp32(choice); };
    }
    dispatcher_ = std::make_unique<Dispatcher>(network_, options_, std::move(backends), std::move(open_fp32));
  }

  Dispatcher& dispatcher() const { return *dispatcher_; }
  TaskQueue& submitted() { return submitted_; }
  const Network& network() const { return *network_; }
  const std::vector<Placement>& placements() const { return placements_; }

 private:
  void notify(const std::string& line) const {
    if (options_.notify) options_.notify(line);
  }

  std::unique_ptr<Backend> open_in_fp32(Choice choice) const {
    choice.precision = Precision::fp32;
    BackendOptions options;
    options.max_batch = kLargestRedoBatch;
    std::unique_ptr<Backend> backend;
    std::string place = "with backend " + backend_name(choice.family, choice.precision);
    try {
      backend = open_backend(network_, choice, options);
    } catch (const Error& error) {
      backend = open_backend(network_, Choice{}, options);
      place = formatted("on the CPU ({})", error.what());
    }
    notify("some positions overflow fp16; they are evaluated again in fp32 " + place);
    return backend;
  }

  std::shared_ptr<const Network> network_;
  EvaluatorOptions options_;
  BackendOptions backend_options_;
  std::vector<Placement> placements_;
  std::unique_ptr<Dispatcher> dispatcher_;
  TaskQueue submitted_{kSubmittedAtOnce};  // last, because its tasks use the rest
};

Evaluator::Evaluator(std::shared_ptr<const Network> network, EvaluatorOptions options)
    : implementation_(std::make_unique<Implementation>([&] { return network; }, std::move(options))) {}

Evaluator::Evaluator(const std::filesystem::path& weights, EvaluatorOptions options)
    : implementation_(std::make_unique<Implementation>([&] { return load_network(weights); }, std::move(options))) {}

Evaluator::Evaluator(Evaluator&&) noexcept = default;
Evaluator& Evaluator::operator=(Evaluator&&) noexcept = default;
Evaluator::~Evaluator() = default;

void Evaluator::evaluate(std::span<const Query> queries, std::span<Evaluation> evaluations) {
  implementation_->dispatcher().evaluate(queries, evaluations);
}

void Evaluator::evaluate_planes(std::span<const PlaneQuery> queries, std::span<Evaluation> evaluations) {
  implementation_->dispatcher().evaluate_planes(queries, evaluations);
}

std::future<void> Evaluator::submit(std::span<const Query> queries, std::span<Evaluation> evaluations) {
  Dispatcher* dispatcher = &implementation_->dispatcher();
  return implementation_->submitted().add([=] { dispatcher->evaluate(queries, evaluations); });
}

std::future<void> Evaluator::submit_planes(std::span<const PlaneQuery> queries, std::span<Evaluation> evaluations) {
  Dispatcher* dispatcher = &implementation_->dispatcher();
  return implementation_->submitted().add([=] { dispatcher->evaluate_planes(queries, evaluations); });
}

const Network& Evaluator::network() const { return implementation_->network(); }

const std::vector<Placement>& Evaluator::placements() const { return implementation_->placements(); }

std::string Evaluator::plan(int batch) const { return implementation_->dispatcher().plan(batch); }

uint64_t Evaluator::redone_in_fp32() const { return implementation_->dispatcher().redone_in_fp32(); }

}  // namespace torre

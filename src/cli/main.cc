#include <CLI/CLI.hpp>
#include <exception>
#include <functional>
#include <map>
#include <new>
#include <sstream>
#include <string>
#include <vector>

#include "cli/commands.h"
#include "cli/console.h"
#include "platform/error.h"
#include "scoring/parallel.h"

namespace torre::cli {
namespace {

constexpr int kLargestBatch = 65536;

/// The first choice must be the one that `value` already has.
template <typename Value>
void add_choice(CLI::App& command, const std::string& name, Value& value,
                const std::vector<std::pair<std::string, Value>>& choices, const std::string& help) {
  std::vector<std::string> names;
  names.reserve(choices.size());
  for (const auto& choice : choices) names.push_back(choice.first);
  const std::map<std::string, Value> values(choices.begin(), choices.end());
  command.add_option_function<std::string>(
             name, [&value, values](const auto& text) { value = values.at(text); }, help)
      ->check(CLI::IsMember(names))
      ->type_name("NAME")
      ->default_str(names.front());
}

void add_backend_options(CLI::App& command, EvaluatorOptions& options) {
  options.notify = print_notice;
  command.add_option("-b,--backend", options.backend, "auto, cpu, cuda, cuda-fp16, cudnn or cudnn-fp16")
      ->type_name("NAME")
      ->capture_default_str();
  command.add_option("-o,--backend-opts", options.backend_options, "Such as gpu=1,max_batch=256")
      ->type_name("KEY=VALUE,...");
}

template <typename Path>
CLI::Option* add_weights(CLI::App& command, Path& path, const std::string& names = "-w,--weights") {
  return command.add_option(names, path, "A Leela residual network, gzipped or not")->type_name("FILE");
}

template <typename Count>
CLI::Option* add_count(CLI::App& command, const std::string& name, Count& count, int least, int most,
                       const std::string& help) {
  return command.add_option(name, count, help)->check(CLI::Range(least, most).description(""))->type_name("N");
}

CLI::App* add_benchmark(CLI::App& app, BenchmarkOptions& options) {
  CLI::App& command = *app.add_subcommand("benchmark", "Measure latency and evaluations a second by batch size");
  CLI::Option* weights = add_weights(command, options.weights);
  command.add_option("--shape", options.shape, "Without weights, time an untrained network of this size")
      ->type_name("BLOCKSxFILTERS")
      ->capture_default_str()
      ->excludes(weights);
  add_backend_options(command, options.evaluator);
  add_count(command, "--batch-sizes", options.batch_sizes, 1, kLargestBatch,
            "Such as 1,32,256; by default 1 to 4096, without those that are too slow")
      ->delimiter(',');
  add_count(command, "--threads", options.threads, 1, kMostThreads, "Callers at once")->capture_default_str();
  command.add_option("--seconds", options.seconds, "Time for each batch size")->capture_default_str();
  add_choice(command, "--format", options.format,
             {{"table", Format::table}, {"csv", Format::csv}, {"json", Format::json}}, "Output format");
  return &command;
}

CLI::App* add_eval(CLI::App& app, EvalOptions& options) {
  CLI::App& command =
      *app.add_subcommand("eval", "Give the network's value and move probabilities for games and positions");
  command
      .add_option("files", options.files,
                  "PGN, CSV with a FEN column, or lines of FEN, EPD or \"startpos moves e2e4 ...\"; plain, gzip or "
                  "zstd; standard input if none")
      ->type_name("FILE");
  add_weights(command, options.weights)->required();
  add_backend_options(command, options.evaluator);
  add_choice(command, "--format", options.format,
             {{"table", Format::table}, {"csv", Format::csv}, {"jsonl", Format::json}}, "Output format");
  CLI::Option* top =
      add_count(command, "--top", options.listing.top, 0, kMaxMoves, "Moves to list; by default 3, or all in jsonl");
  CLI::Option* keep =
      command.add_option("--keep", options.listing.kept_names, "PGN tags, CSV columns or EPD opcodes to carry along")
          ->type_name("NAME,...")
          ->delimiter(',')
          ->allow_extra_args(false);
  command.add_flag("--summary", options.summary, "Give accuracy, likelihood and solve rate in place of the records")
      ->excludes(top)
      ->excludes(keep);
  command.add_flag("--strict", options.strict, "Stop at the first bad record");
  command.add_option("--shard", options.shard, "Take only part I of N; number the parts from 0 or from 1")
      ->type_name("I/N");
  add_choice(command, "--history-fill", options.evaluator.history_fill,
             {kHistoryFillNames.begin(), kHistoryFillNames.end()},
             "What stands for the positions before the first known one");
  command.add_flag("--chess960", options.listing.chess960, "Write all castling as the king taking its rook");
  command.add_option("--temperature", options.evaluator.temperature, "Divide the policy's logits by this")
      ->capture_default_str();
  add_count(command, "--threads", options.threads, 1, kMostThreads, "Workers; by default one a core, up to 16");
  add_count(command, "--batch-size", options.batch_size, 1, kLargestBatch,
            "Positions to read before answering; by default 4096 on a GPU, 256 on the CPU, 1 from a terminal");
  return &command;
}

CLI::App* add_uci(CLI::App& app, UciSettings& settings) {
  CLI::App& command = *app.add_subcommand("uci", "Play the network's own move in a chess GUI, without search");
  add_weights(command, settings.weights);
  add_backend_options(command, settings.evaluator);
  return &command;
}

CLI::App* add_describe(CLI::App& app, DescribeOptions& options) {
  CLI::App& command = *app.add_subcommand("describe", "Check a network file and say what it holds");
  add_weights(command, options.weights, "-w,--weights,weights")->required();
  add_choice(command, "--format", options.format,
             {{"table", Format::table}, {"csv", Format::csv}, {"json", Format::json}}, "Output format");
  return &command;
}

CLI::App* add_doctor(CLI::App& app, Format& format) {
  CLI::App& command =
      *app.add_subcommand("doctor", "Show the GPUs, libraries and kernel images, and test each backend");
  add_choice(command, "--format", format, {{"table", Format::table}, {"json", Format::json}}, "Output format");
  return &command;
}

ExitStatus run(int argc, char** argv) {
  CLI::App app("Evaluates chess positions with Leela residual networks, on a GPU or the CPU.", "torre");
  app.set_version_flag("--version", "torre " TORRE_VERSION);
  app.require_subcommand(0, 1);  // with a minimum of 1, a misspelt command would not be named
  BenchmarkOptions benchmark_options;
  EvalOptions eval_options;
  UciSettings uci_settings;
  DescribeOptions describe_options;
  Format doctor_format = Format::table;
  const CLI::App* benchmark = add_benchmark(app, benchmark_options);
  const CLI::App* eval = add_eval(app, eval_options);
  const CLI::App* uci = add_uci(app, uci_settings);
  const CLI::App* describe = add_describe(app, describe_options);
  const CLI::App* doctor = add_doctor(app, doctor_format);

  try {
    app.parse(argc, argv);
  } catch (const CLI::Success& request) {  // for help or the version
    std::ostringstream text;
    app.exit(request, text);
    print_result(text.str());
    return ExitStatus::done;
  } catch (const CLI::ParseError& error) {
    const std::vector<CLI::App*> chosen = app.get_subcommands();
    const std::string command = chosen.empty() ? "" : chosen.front()->get_name() + " ";
    throw UsageError(std::string(error.what()) + "; see \"torre " + command + "--help\"");
  }
  if (benchmark->parsed()) return run_benchmark(benchmark_options);
  if (eval->parsed()) return run_eval(eval_options);
  if (uci->parsed()) return run_uci(uci_settings);
  if (describe->parsed()) return run_describe(describe_options);
  if (doctor->parsed()) return run_doctor(doctor_format);
  throw UsageError("a command is needed, such as benchmark, eval or describe; see \"torre --help\"");
}

ExitStatus run_and_report(int argc, char** argv) {
  try {
    prepare_console();
    return run(argc, argv);
  } catch (const OutputClosed&) {
    return ExitStatus::done;
  } catch (const UsageError& error) {
    print_notice(error.what());
    return ExitStatus::wrong_usage;
  } catch (const std::bad_alloc&) {
    print_notice("out of memory; try fewer threads or smaller batches");
  } catch (const std::exception& error) {
    print_notice(error.what());
  }
  return ExitStatus::failed;
}

}  // namespace
}  // namespace torre::cli

int main(int argc, char** argv) { return static_cast<int>(torre::cli::run_and_report(argc, argv)); }

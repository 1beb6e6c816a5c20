#include "cli/uci_settings.h"

#include <limits>
#include <utility>

#include "chess/text.h"
#include "platform/error.h"
#include "platform/formatted.h"
#include "scoring/safe_text.h"

namespace torre::cli {
namespace {

constexpr std::string_view kEmpty = "<empty>";
constexpr int kMostLines = 500;
constexpr int kLargestSeed = std::numeric_limits<int>::max();
constexpr double kHighestTemperature = 100;

template <typename Number>
Number number(std::string_view name, std::string_view text, Number least, Number most) {
  const std::optional<Number> value = chess::parse_number<Number>(text);
  if (value && *value >= least && *value <= most) return *value;
  throw UsageError(formatted("{}: expected a number from {} to {}, found {}", name, least, most, chess::quote(text)));
}

bool truth(std::string_view name, std::string_view text) {
  if (chess::same_name(text, "true")) return true;
  if (chess::same_name(text, "false")) return false;
  throw UsageError(formatted("{}: expected true or false, found {}", name, chess::quote(text)));
}

/// Clients repeat options before each game, which should not load the network again.
template <typename Value>
UciSettings::Affected set_for_evaluator(Value& setting, const Value& value) {
  return std::exchange(setting, value) == value ? UciSettings::Affected::nothing : UciSettings::Affected::evaluator;
}

}  // namespace

std::string UciSettings::declarations() const {
  const auto text = [](std::string_view value) { return printable(value.empty() ? kEmpty : value); };
  std::string_view fill;
  std::string fills;
  for (const auto& [name, value] : kHistoryFillNames) {
    if (value == evaluator.history_fill) fill = name;
    fills += formatted(" var {}", name);
  }
  return formatted(
      "option name WeightsFile type string default {}\n"
      "option name Backend type combo default {} var auto var cpu var cuda var cuda-fp16 var cudnn var cudnn-fp16 "
      "var cuda-auto var cudnn-auto\n"
      "option name BackendOptions type string default {}\n"
      "option name HistoryFill type combo default {}{}\n"
      "option name MultiPV type spin default {} min 1 max {}\n"
      "option name UCI_Chess960 type check default {}\n"
      "option name UCI_ShowWDL type check default {}\n"
      "option name Temperature type string default {}\n"
      "option name Seed type spin default {} min 0 max {}\n",
      text(weights), text(evaluator.backend), text(evaluator.backend_options), fill, fills, multi_pv, kMostLines,
      chess960, show_wdl, temperature, seed, kLargestSeed);
}

UciSettings::Affected UciSettings::set(std::string_view name, std::string_view value) {
  const auto is = [&](std::string_view known) { return chess::same_name(name, known); };
  const std::string text(value == kEmpty ? "" : value);
  if (is("WeightsFile")) return set_for_evaluator(weights, text);
  if (is("Backend")) return set_for_evaluator(evaluator.backend, text);
  if (is("BackendOptions")) return set_for_evaluator(evaluator.backend_options, text);
  if (is("HistoryFill")) return set_for_evaluator(evaluator.history_fill, parse_history_fill(value));
  if (is("Seed")) {
    seed = number(name, value, 0, kLargestSeed);
    return Affected::random_numbers;
  }
  if (is("MultiPV")) {
    multi_pv = number(name, value, 1, kMostLines);
  } else if (is("UCI_Chess960")) {
    chess960 = truth(name, value);
  } else if (is("UCI_ShowWDL")) {
    show_wdl = truth(name, value);
  } else if (is("Temperature")) {
    temperature = number(name, value, 0.0, kHighestTemperature);
  } else {
    throw UsageError(formatted("unknown option {}: the command \"uci\" lists them", chess::quote(name)));
  }
  return Affected::nothing;
}

}  // namespace torre::cli

#include "cli/describe.h"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "cli/number_text.h"
#include "network/cost.h"
#include "platform/formatted.h"
#include "scoring/safe_text.h"

namespace torre::cli {
namespace {

using Json = nlohmann::ordered_json;

const char* input_format_name(InputFormat format) {
  switch (format) {
    case InputFormat::classical:
      return "classical";
    case InputFormat::castling_plane:
      return "castling plane";
    case InputFormat::canonical:
      return "canonical";
    case InputFormat::canonical_hectoplies:
      return "canonical, hectoplies";
    case InputFormat::canonical_hectoplies_armageddon:
      return "canonical, hectoplies, armageddon";
    case InputFormat::canonical_v2:
      return "canonical v2";
    case InputFormat::canonical_v2_armageddon:
      return "canonical v2, armageddon";
  }
  return "unknown";
}

const char* policy_name(const Policy& policy) {
  if (std::holds_alternative<ClassicalPolicy>(policy)) return "classical";
  return std::holds_alternative<ConvolutionPolicy>(policy) ? "convolution" : "attention";
}

int widest_squeeze(const Network& network) {
  int channels = 0;
  for (const Block& block : network.blocks) channels = std::max(channels, block.se ? block.se->squeeze.outputs : 0);
  return channels;
}

Json text_or_null(const std::string& text) { return text.empty() ? Json() : Json(text); }

Json facts_of(const Network& network) {
  const Provenance& provenance = network.provenance;
  const auto* attention = std::get_if<AttentionPolicy>(&network.policy);
  const NetworkCost cost = cost_of(network);
  return {
      {"network", provenance.source},
      {"shape", formatted("{}x{}", network.blocks.size(), network.filters())},
      {"blocks", network.blocks.size()},
      {"filters", network.filters()},
      {"se_channels", widest_squeeze(network)},
      {"activation", network.activation == Activation::mish ? "mish" : "relu"},
      {"policy", policy_name(network.policy)},
      {"policy_encoders", attention != nullptr ? Json(attention->encoders.size()) : Json()},
      {"value", network.has_wdl() ? "wdl" : "scalar"},
      {"moves_left", network.moves_left.has_value()},
      {"input_format", static_cast<int>(network.input_format)},
      {"input_format_name", input_format_name(network.input_format)},
      {"parameters", cost.parameters},
      {"operations_per_position", cost.operations},
      {"training_steps", provenance.training_steps ? Json(*provenance.training_steps) : Json()},
      {"minimum_lc0_version", text_or_null(provenance.minimum_lc0_version)},
      {"licence", text_or_null(provenance.licence)},
  };
}

std::string table_cell(const Json& value) {
  if (value.is_boolean()) return value.get<bool>() ? "yes" : "no";
  if (value.is_number()) return with_separators(value.get<uint64_t>());
  return printable(value.get<std::string>());
}

std::string to_table(const Json& facts) {
  std::string table;
  for (const auto& fact : facts.items()) {
    if (fact.value().is_null()) continue;
    std::string label = fact.key();
    std::replace(label.begin(), label.end(), '_', ' ');
    table += formatted("{:<25}{}\n", label, table_cell(fact.value()));
  }
  return table;
}

std::string to_csv(const Json& facts) {
  std::string header;
  std::string row;
  for (const auto& fact : facts.items()) {
    header += fact.key() + ',';
    const Json& value = fact.value();
    if (!value.is_null()) row += value.is_string() ? csv_text(value.get<std::string>()) : value.dump();
    row += ',';
  }
  header.back() = row.back() = '\n';
  return header + row;
}

}  // namespace

std::string describe_network(const Network& network, Format format) {
  const Json facts = facts_of(network);
  if (format == Format::table) return to_table(facts);
  if (format == Format::csv) return to_csv(facts);
  return facts.dump(2, ' ', /*ensure_ascii=*/true, Json::error_handler_t::replace) + '\n';
}

}  // namespace torre::cli

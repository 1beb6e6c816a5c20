#include "cli/benchmark_report.h"

#include <algorithm>
#include <cmath>
#include <nlohmann/json.hpp>
#include <ranges>

#include "cli/number_text.h"
#include "platform/formatted.h"
#include "scoring/safe_text.h"

namespace torre::cli {
namespace {

constexpr double kMilliseconds = 1000;

std::string rate_text(const BenchmarkRow& row) {
  const double rate = row.evals_per_second();
  return rate < 100 ? formatted("{:.1f}", rate) : with_separators(std::llround(rate));
}

}  // namespace

const BenchmarkRow& BenchmarkReport::best() const {
  return *std::ranges::max_element(rows, {}, &BenchmarkRow::evals_per_second);
}

std::string table_heading(const BenchmarkReport& report) {
  std::string text = formatted("network   {}, {}\n", report.shape,
                               report.trained ? printable(report.network) : "untrained (seeded random weights)");
  for (const Placement& placement : report.placements) {
    text += formatted("device    {}\nbackend   {}, {}\nversions  torre {}", placement.device, placement.backend,
                      placement.precision, TORRE_VERSION);
    for (const LibraryVersion& library : placement.libraries) {
      text += formatted(", {} {}", library.name, library.version);
    }
    text += '\n';
  }
  return text + formatted("callers   {}\n\n{:>6}{:>13}{:>9}{:>13}  plan\n", report.threads, "batch", "latency ms",
                          "spread", "evals/s");
}

std::string table_row(const BenchmarkRow& row) {
  const Timing& timing = row.timing;
  return formatted("{:6}{:13.3f}{:8.1f}%{:>13}  {}\n", row.batch, kMilliseconds * timing.median,
                   100 * (timing.p90 - timing.p10) / timing.median, rate_text(row), row.plan);
}

std::string table_conclusion(const BenchmarkReport& report) {
  return formatted("\nbest batch size: {}, with {} evaluations a second\n", report.best().batch,
                   rate_text(report.best()));
}

std::string to_csv(const BenchmarkReport& report) {
  const auto devices = report.placements | std::views::transform(&Placement::device) |
                       std::views::join_with(std::string_view("; ")) | std::ranges::to<std::string>();
  const Placement& first = report.placements.front();

  std::string text =
      "batch,threads,evals_per_second,latency_ms,latency_p10_ms,latency_p90_ms,calls,plan,shape,backend,precision,"
      "device\n";
  for (const BenchmarkRow& row : report.rows) {
    text += formatted("{},{},{:.1f},{:.4f},{:.4f},{:.4f},{},{},{},{},{},{}\n", row.batch, report.threads,
                      row.evals_per_second(), kMilliseconds * row.timing.median, kMilliseconds * row.timing.p10,
                      kMilliseconds * row.timing.p90, row.timing.calls, csv_text(row.plan), report.shape, first.backend,
                      first.precision, csv_text(devices));
  }
  return text;
}

std::string to_json(const BenchmarkReport& report) {
  using Json = nlohmann::ordered_json;
  Json devices = Json::array();
  for (const Placement& placement : report.placements) {
    Json libraries = Json::object();
    for (const LibraryVersion& library : placement.libraries) libraries[library.name] = library.version;
    devices.push_back({{"device", placement.device},
                       {"backend", placement.backend},
                       {"precision", placement.precision},
                       {"libraries", libraries}});
  }
  Json rows = Json::array();
  for (const BenchmarkRow& row : report.rows) {
    rows.push_back({{"batch", row.batch},
                    {"evals_per_second", row.evals_per_second()},
                    {"latency_ms", kMilliseconds * row.timing.median},
                    {"latency_p10_ms", kMilliseconds * row.timing.p10},
                    {"latency_p90_ms", kMilliseconds * row.timing.p90},
                    {"calls", row.timing.calls},
                    {"plan", row.plan}});
  }
  const Json json = {{"version", TORRE_VERSION},
                     {"network", {{"source", report.network}, {"shape", report.shape}, {"trained", report.trained}}},
                     {"devices", devices},
                     {"threads", report.threads},
                     {"rows", rows},
                     {"skipped", report.skipped},
                     {"best_batch", report.best().batch}};
  // A file's name need not be UTF-8.
  return json.dump(2, ' ', false, Json::error_handler_t::replace) + '\n';
}

}  // namespace torre::cli

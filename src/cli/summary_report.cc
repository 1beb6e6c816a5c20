#include "cli/summary_report.h"

#include "cli/number_text.h"
#include "platform/formatted.h"

namespace torre::cli {
namespace {

std::string exact(std::optional<double> number, const char* if_absent) {
  return number ? formatted("{}", *number) : if_absent;
}

std::string percentage(std::optional<double> share) { return share ? formatted("{:.2f}%", 100 * *share) : "-"; }

std::string table_line(const SummaryRow& row) {
  return formatted("{:9}{:10}{:>14}{:>10}{:>16}{:>9}\n", row.source, row.rating, with_separators(row.positions),
                   percentage(row.accuracy), row.log_likelihood ? formatted("{:.4f}", *row.log_likelihood) : "-",
                   percentage(row.solve_rate));
}

std::string csv_line(const SummaryRow& row) {
  return formatted("{},{},{},{},{},{}\n", row.source, row.rating, row.positions, exact(row.accuracy, ""),
                   exact(row.log_likelihood, ""), exact(row.solve_rate, ""));
}

std::string json_line(const SummaryRow& row) {
  return formatted(
      R"({{"source": "{}", "rating": "{}", "positions": {}, "accuracy": {}, "log_likelihood": {}, "solve_rate": {}}}{})",
      row.source, row.rating, row.positions, exact(row.accuracy, "null"), exact(row.log_likelihood, "null"),
      exact(row.solve_rate, "null"), '\n');
}

}  // namespace

std::string summary_report(const Summary& summary, Format format) {
  std::string text;
  if (format == Format::table) text = "source   rating         positions  accuracy  log-likelihood   solved\n";
  if (format == Format::csv) text = "source,rating,positions,accuracy,log_likelihood,solve_rate\n";
  for (const SummaryRow& row : summary.rows()) {
    text += format == Format::table ? table_line(row) : format == Format::csv ? csv_line(row) : json_line(row);
  }
  return text;
}

}  // namespace torre::cli

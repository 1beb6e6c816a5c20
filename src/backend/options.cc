#include "backend/options.h"

#include <algorithm>
#include <array>

#include "chess/text.h"
#include "platform/error.h"
#include "platform/formatted.h"

namespace torre {
namespace {

constexpr int kLargestMaxBatch = 8192;
constexpr int kLastGpu = 255;

struct Setting {
  std::string_view key;
  std::vector<std::string_view> values;
};

using chess::trimmed;

/// An item with no "=" continues the list before it, as in "gpu=0,1,max_batch=64".
std::vector<Setting> split_settings(std::string_view text) {
  std::vector<Setting> settings;
  while (!text.empty()) {
    const size_t end = std::min(text.find(','), text.size());
    const std::string_view item = trimmed(text.substr(0, end));
    text.remove_prefix(std::min(end + 1, text.size()));
    if (item.empty()) continue;
    if (const size_t equals = item.find('='); equals != std::string_view::npos) {
      settings.push_back({trimmed(item.substr(0, equals)), {trimmed(item.substr(equals + 1))}});
    } else if (!settings.empty() && settings.back().key == "gpu") {
      settings.back().values.push_back(item);
    } else {
      throw UsageError(formatted("backend option '{}' has no value: write key=value", item));
    }
  }
  return settings;
}

[[noreturn]] void refuse(std::string_view key, std::string_view value, std::string_view expected) {
  throw UsageError(formatted("backend option {}: expected {}, found '{}'", key, expected, value));
}

int number(std::string_view key, std::string_view text, int least, int most) {
  const std::optional<int> value = chess::parse_number<int>(text);
  if (!value || *value < least || *value > most) {
    refuse(key, text, formatted("a number from {} to {}", least, most));
  }
  return *value;
}

BackendOptions named(std::string_view backend) {
  BackendOptions options;
  if (backend == "auto" || backend == "cuda-auto" || backend == "cudnn-auto") return options;
  for (const Family family : {Family::cpu, Family::cuda, Family::cudnn}) {
    for (const Precision precision : {Precision::fp32, Precision::fp16}) {
      if (backend != backend_name(family, precision)) continue;
      options.family = family;
      options.precision = precision;
      return options;
    }
  }
  throw UsageError(formatted("unknown backend '{}': use auto, cpu, cuda, cuda-fp16, cudnn or cudnn-fp16", backend));
}

void apply(const Setting& setting, BackendOptions& options) {
  const std::string_view key = setting.key;
  const std::string_view value = setting.values.front();
  if (key == "gpu") {
    options.gpus.clear();
    if (value == "all" && setting.values.size() == 1) return;
    for (const std::string_view gpu : setting.values) options.gpus.push_back(number(key, gpu, 0, kLastGpu));
  } else if (key == "max_batch") {
    options.max_batch = number(key, value, 1, kLargestMaxBatch);
  } else if (key == "custom_winograd") {
    if (value != "true" && value != "false") refuse(key, value, "true or false");
    if (value == "true" && options.family == Family::cudnn) {
      throw UsageError(
          "the cudnn backends run none of torre's kernels: for custom_winograd=true use cuda or cuda-fp16");
    }
    options.custom_kernels = value == "true";
  } else if (key == "kernels") {
    // In the order of KernelOptions::Kind.
    constexpr std::array<std::string_view, 8> kKinds = {"any",      "winograd",          "winograd-sm90a",    "fourier",
                                                        "resident", "resident-winograd", "resident-portable", "spread"};
    const auto kind = std::ranges::find(kKinds, value);
    if (kind == kKinds.end())
      refuse(key, value,
             "any, winograd, winograd-sm90a, fourier, resident, resident-winograd, resident-portable or spread");
    options.kernels.kind = static_cast<KernelOptions::Kind>(kind - kKinds.begin());
  } else if (key == "slice") {
    options.kernels.slice = number(key, value, 32, 256);
  } else if (key == "boards") {
    options.kernels.boards = number(key, value, 1, 4);
  } else if (key == "shared_kib") {
    options.kernels.shared_kib = number(key, value, 48, 1024);
  } else {
    throw UsageError(
        formatted("unknown backend option '{}': the keys are gpu, max_batch, custom_winograd, kernels, slice, boards "
                  "and shared_kib",
                  key));
  }
}

}  // namespace

BackendOptions parse_backend_options(std::string_view backend, std::string_view text) {
  BackendOptions options = named(backend);
  for (const Setting& setting : split_settings(text)) {
    apply(setting, options);
    if (options.family == Family::cpu && setting.key != "max_batch") {
      throw UsageError(formatted("backend option {} is for GPUs: the cpu backend takes only max_batch", setting.key));
    }
  }
  if (options.family == Family::cuda && !options.custom_kernels) options.family = Family::cudnn;
  return options;
}

std::string backend_name(Family family, Precision precision) {
  if (family == Family::cpu) return "cpu";
  return std::string(family == Family::cuda ? "cuda" : "cudnn") + (precision == Precision::fp16 ? "-fp16" : "");
}

}  // namespace torre

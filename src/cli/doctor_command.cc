
#include <nlohmann/json.hpp>

#include "backend/cpu/cpu_backend.h"
#include "backend/machine.h"
#include "cli/commands.h"
#include "cli/console.h"
#include "cli/self_test.h"
#include "platform/error.h"
#include "platform/formatted.h"
#include "platform/units.h"
#include "scoring/safe_text.h"

namespace torre::cli {
namespace {

using Json = nlohmann::ordered_json;

Json describe_module(Family family) {
  const Survey& survey = this_machine().survey(family);
  Json libraries = Json::array();
  for (const LoadedLibrary& library : survey.libraries) {
    libraries.push_back({{"name", library.name},
                         {"built_against", library.built_against},
                         {"loaded", library.loaded},
                         {"path", library.path}});
  }
  const std::optional<std::string> obstacle = module_obstacle(family, survey);
  return {{"name", backend_name(family, Precision::fp32)},
          {"problem", obstacle ? Json(*obstacle) : Json()},
          {"libraries", libraries}};
}

Json try_backend(const std::string& backend, const std::string& options) {
  const auto verdict = [&](const char* result, const char* detail) {
    return Json{{"backend", backend}, {"result", result}, {"detail", detail}};
  };
  try {
    choose_backends(parse_backend_options(backend, options), this_machine());
  } catch (const Error& error) {
    return verdict("unusable", error.what());
  }
  try {
    return verdict("passed", self_test(backend, options).c_str());
  } catch (const Error& error) {
    return verdict("failed", error.what());
  }
}

Json automatic_choice(const std::string& options) {
  const Choice choice = choose_backends(parse_backend_options("auto", options), this_machine()).choices.front();
  return {{"backend", backend_name(choice.family, choice.precision)}, {"reason", choice.reason}};
}

Json describe_gpu(const Gpu& gpu) {
  const std::string options = formatted("gpu={}", gpu.index);
  Json tests = Json::array();
  for (const char* backend : {"cuda-fp16", "cuda", "cudnn-fp16", "cudnn"})
    tests.push_back(try_backend(backend, options));
  return {{"index", gpu.index},
          {"name", gpu_label(gpu)},
          {"memory_mib", gpu.memory_bytes / kMebibyte},
          {"auto", automatic_choice(options)},
          {"self_tests", tests}};
}

Json diagnose() {
  const Survey& cuda = this_machine().survey(Family::cuda);
  const Survey& seeing = cuda.state == Survey::State::not_loaded ? this_machine().survey(Family::cudnn) : cuda;
  Json gpus = Json::array();
  for (const Gpu& gpu : seeing.gpus) gpus.push_back(describe_gpu(gpu));
  return {{"version", TORRE_VERSION},
          {"driver_cuda_version", seeing.driver_version > 0 ? Json(cuda_version_text(seeing.driver_version)) : Json()},
          {"images", cuda.targets},
          {"modules", {describe_module(Family::cuda), describe_module(Family::cudnn)}},
          {"gpus", gpus},
          {"cpu", {{"name", processor_name()}, {"self_tests", Json::array({try_backend("cpu", "")})}}},
          {"auto", automatic_choice("")}};
}

std::string text_of(const Json& value) { return printable(value.get<std::string>()); }

std::string choice_line(const Json& choice) {
  return formatted("{}: {}\n", text_of(choice["backend"]), text_of(choice["reason"]));
}

std::string test_lines(const Json& device) {
  std::string text;
  for (const Json& test : device["self_tests"]) {
    text += formatted("  {:14}{}: {}\n", text_of(test["backend"]), text_of(test["result"]), text_of(test["detail"]));
  }
  return text;
}

std::string report_table(const Json& report) {
  const Json& driver = report["driver_cuda_version"];
  std::string text = formatted("torre           {}\ndriver          {}\nimages         ", TORRE_VERSION,
                               driver.is_null() ? "none found" : "serves CUDA " + text_of(driver));
  for (const Json& image : report["images"]) text += formatted(" {}", text_of(image));
  text += formatted("{}\nauto            {}", report["images"].empty() ? " none" : "", choice_line(report["auto"]));
  for (const Json& module : report["modules"]) {
    text += formatted("\n{:16}{}\n", text_of(module["name"]) + " module",
                      module["problem"].is_null() ? "ready" : text_of(module["problem"]));
    for (const Json& library : module["libraries"]) {
      text += formatted("  {:14}built against {}, loaded {} from {}\n", text_of(library["name"]),
                        text_of(library["built_against"]), text_of(library["loaded"]), text_of(library["path"]));
    }
  }
  for (const Json& gpu : report["gpus"]) {
    text += formatted("\nGPU {:<12}{}, {} MiB\n  {:14}{}{}", gpu["index"].get<int>(), text_of(gpu["name"]),
                      gpu["memory_mib"].get<size_t>(), "auto", choice_line(gpu["auto"]), test_lines(gpu));
  }
  return text + formatted("\nCPU             {}\n{}", text_of(report["cpu"]["name"]), test_lines(report["cpu"]));
}

bool failed_a_test(const Json& device) {
  const Json& tests = device["self_tests"];
  return std::any_of(tests.begin(), tests.end(), [](const Json& test) { return test["result"] == "failed"; });
}

}  // namespace

ExitStatus run_doctor(Format format) {
  const Json report = diagnose();
  print_result(format == Format::json ? report.dump(2, ' ', false, Json::error_handler_t::replace) + '\n'
                                      : report_table(report));
  const bool failed =
      failed_a_test(report["cpu"]) || std::any_of(report["gpus"].begin(), report["gpus"].end(), failed_a_test);
  return failed ? ExitStatus::failed : ExitStatus::done;
}

}  // namespace torre::cli

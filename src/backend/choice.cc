#include "backend/choice.h"

#include <algorithm>
#include <array>
#include <ranges>
#include <string_view>

#include "platform/error.h"
#include "platform/formatted.h"

namespace torre {
namespace {

using Obstacle = std::optional<std::string>;

constexpr int kOldestCapability = 60;
// CUDA 13 and cuDNN 9.11 both dropped every GPU before Turing.
constexpr int kTuring = 75;
constexpr int kCuda13 = 13000;
constexpr int kCudnn911 = 91100;
constexpr int kBlackwell = 100;
constexpr int kFirstCudaForBlackwell = 12080;

std::string joined(const std::vector<std::string>& parts, std::string_view separator) {
  return parts | std::views::join_with(separator) | std::ranges::to<std::string>();
}

/// fp16 pays only on tensor cores. These Turing cards share capability 7.5 with the RTX 20 series but have none.
bool has_tensor_cores(const Gpu& gpu) {
  constexpr std::array<std::string_view, 11> kWithout = {"GTX 16", "MX450", "MX550", "T400",  "T500",    "T550",
                                                         "T600",   "T1000", "T1200", "T2000", "CMP 30HX"};
  const auto in_name = [&](std::string_view model) { return gpu.name.contains(model); };
  return gpu.capability >= 70 && (gpu.capability != kTuring || std::ranges::none_of(kWithout, in_name));
}

/// Machine code runs on its own and later minor versions of one major; with a suffix, only as the runtime allows.
bool has_machine_code(const Survey& survey, const Gpu& gpu) {
  return std::ranges::any_of(survey.targets, [&](const std::string& target) {
    if (!target.starts_with("sm_")) return false;
    const int built = std::stoi(target.substr(3));
    return target.ends_with('a') ? built == gpu.capability
                                 : built / 10 == gpu.capability / 10 && built <= gpu.capability;
  });
}

std::string how_to_rebuild(const Survey& survey, const Gpu& gpu) {
  if (gpu.capability < kOldestCapability) return "torre's kernels need sm_60 or newer";
  if (gpu.capability < kTuring && survey.runtime_version >= kCuda13) {
    return "CUDA 13 dropped it, so reconfigure with a CUDA 12 toolkit: -Dnvcc=PATH -Dgencode=auto";
  }
  if (gpu.capability >= kBlackwell && survey.runtime_version < kFirstCudaForBlackwell) {
    return "reconfigure with CUDA 12.8 or newer: -Dnvcc=PATH -Dgencode=auto";
  }
  return "reconfigure with -Dgencode=auto";
}

std::string built_for(const Survey& survey, const Gpu& gpu) {
  return formatted("built for {}, this GPU is sm_{}, {}", joined(survey.targets, " "), gpu.capability,
                   how_to_rebuild(survey, gpu));
}

Obstacle kernel_obstacle(const Survey& survey, const Gpu& gpu, const Images& images) {
  switch (images.state) {
    case Images::State::usable:
      break;
    case Images::State::missing:
      return "no kernel image: " + built_for(survey, gpu);
    case Images::State::ptx_too_new:
      return formatted("the PTX from CUDA {} is too new for this driver, which serves CUDA {}: update it, or {}",
                       cuda_version_text(survey.runtime_version), cuda_version_text(survey.driver_version),
                       how_to_rebuild(survey, gpu));
    case Images::State::ptx_not_compiled:
      return formatted("the driver did not compile the PTX ({}): {}", images.fault, built_for(survey, gpu));
    case Images::State::gpu_unavailable:
      return formatted("the GPU cannot be opened ({}): see what holds it with nvidia-smi", images.fault);
  }
  return {};
}

std::string kernel_reason(const Survey& survey, const Gpu& gpu, const Images& images, bool could_use_sm90a) {
  if (could_use_sm90a && images.hopper) return "kernels for sm_90a";
  if (!has_machine_code(survey, gpu)) return "portable kernels compiled from PTX; " + built_for(survey, gpu);
  if (could_use_sm90a) return "portable kernels; for the faster sm_90a ones reconfigure with -Dgencode=auto";
  return "portable kernels";
}

Obstacle cudnn_obstacle(const Survey& survey, const Gpu& gpu) {
  if (gpu.capability < kTuring && (survey.cudnn_version >= kCudnn911 || survey.runtime_version >= kCuda13)) {
    return formatted("this cuDNN dropped sm_{}: use cuDNN 8.9 to 9.10 for CUDA 12", gpu.capability);
  }
  if (gpu.capability / 10 > survey.cudnn_newest_capability / 10) {
    return formatted("this cuDNN knows GPUs up to sm_{}, not sm_{}: use a newer cuDNN", survey.cudnn_newest_capability,
                     gpu.capability);
  }
  return {};
}

/// The first of `families` that runs on the GPU; else the CPU, its reason being what stopped each of them.
Choice choose_for(const Gpu& gpu, const std::vector<Family>& families, const BackendOptions& options,
                  Evidence& evidence) {
  const Precision precision = options.precision.value_or(has_tensor_cores(gpu) ? Precision::fp16 : Precision::fp32);
  std::vector<std::string> obstacles;
  for (const Family family : families) {
    const Survey& survey = evidence.survey(family);
    Obstacle obstacle = module_obstacle(family, survey);
    if (!obstacle && family == Family::cuda) {
      const Images images = evidence.images(gpu);
      obstacle = kernel_obstacle(survey, gpu, images);
      const bool could_use_sm90a = gpu.capability == kHopper && !options.kernels.forces_portable();
      if (!obstacle) return {family, precision, gpu, kernel_reason(survey, gpu, images, could_use_sm90a)};
      if (images.state == Images::State::gpu_unavailable) return {.gpu = {}, .reason = *obstacle};
    } else if (!obstacle) {
      obstacle = cudnn_obstacle(survey, gpu);
      if (!obstacle) {
        return {family, precision, gpu, "plain cuDNN; " + (obstacles.empty() ? "asked for" : obstacles.front())};
      }
    }
    obstacles.push_back(*obstacle);
  }
  return {.gpu = {}, .reason = joined(obstacles, "; and ")};
}

std::vector<Gpu> listed_gpus(const BackendOptions& options, const std::vector<Gpu>& present) {
  if (options.gpus.empty()) return present;
  std::vector<Gpu> listed;
  for (const int index : options.gpus) {
    if (index >= std::ssize(present)) {
      throw Error(formatted("there is no GPU {}: this machine shows {}, numbered from 0 ('torre doctor' lists them)",
                            index, present.size()));
    }
    listed.push_back(present[index]);
  }
  return listed;
}

std::vector<Family> candidate_families(const BackendOptions& options) {
  if (options.family) return {*options.family};
  if (!options.custom_kernels) return {Family::cudnn};
  return {Family::cuda, Family::cudnn};
}

}  // namespace

std::optional<std::string> module_obstacle(Family family, const Survey& survey) {
  switch (survey.state) {
    case Survey::State::ready:
      break;
    case Survey::State::not_built:
      return family == Family::cuda ? "built without CUDA: install a CUDA toolkit and reconfigure with -Dcuda=enabled"
                                    : "built without cuDNN: install it and reconfigure with -Dcudnn=enabled";
    case Survey::State::not_loaded:
      return survey.fault;
    case Survey::State::no_driver:
      return "no NVIDIA driver is installed; with an NVIDIA GPU, install one";
    case Survey::State::old_driver:
      return formatted(
          "the NVIDIA driver serves CUDA {} but torre was built with CUDA {}: update the driver, or "
          "reconfigure with an older toolkit (-Dnvcc=PATH)",
          cuda_version_text(survey.driver_version), cuda_version_text(survey.runtime_version));
    case Survey::State::no_device:
      return "the NVIDIA driver shows no GPU: check nvidia-smi and CUDA_VISIBLE_DEVICES";
    case Survey::State::driver_fault:
      return formatted("the NVIDIA driver does not start ({}): check nvidia-smi, and restart after a driver update",
                       survey.fault);
  }
  return {};
}

Decision choose_backends(const BackendOptions& options, Evidence& evidence) {
  const auto on_cpu = [](const std::string& reason) { return Decision{{{.gpu = {}, .reason = reason}}, {}}; };
  if (options.family == Family::cpu) return on_cpu("asked for");
  const auto refuse_if_named = [&](const std::string& reason) {
    if (!options.family) return;
    throw Error(formatted("backend {} cannot run: {}",
                          backend_name(*options.family, options.precision.value_or(Precision::fp32)), reason));
  };

  // Both modules see the same driver, so the second is worth asking only if the first is damaged.
  const std::vector<Family> families = candidate_families(options);
  const Survey* survey = &evidence.survey(families.front());
  if (survey->state == Survey::State::not_loaded && evidence.survey(families.back()).state == Survey::State::ready) {
    survey = &evidence.survey(families.back());
  }
  if (const Obstacle obstacle = module_obstacle(families.front(), *survey)) {
    refuse_if_named(*obstacle);
    return on_cpu(*obstacle);
  }

  Decision decision;
  for (const Gpu& gpu : listed_gpus(options, survey->gpus)) {
    Choice choice = choose_for(gpu, families, options, evidence);
    if (choice.gpu) {
      decision.choices.push_back(std::move(choice));
    } else {
      decision.left_out.push_back(formatted("GPU {}, {}: {}", gpu.index, gpu_label(gpu), choice.reason));
      refuse_if_named(decision.left_out.back());
    }
  }
  return decision.choices.empty() ? on_cpu(joined(decision.left_out, "; ")) : decision;
}

std::string gpu_label(const Gpu& gpu) { return formatted("{} (sm_{})", gpu.name, gpu.capability); }

}  // namespace torre

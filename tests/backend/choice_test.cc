#include "backend/choice.h"

#include <gtest/gtest.h>

#include "platform/error.h"

namespace torre {
namespace {

const Gpu kP100{0, "Tesla P100-PCIE-16GB", 60};
const Gpu kGtx1080{0, "NVIDIA GeForce GTX 1080", 61};
const Gpu kGtx1650{0, "NVIDIA GeForce GTX 1650", 75};
const Gpu kT4{0, "Tesla T4", 75};
const Gpu kRtx3060{0, "NVIDIA GeForce RTX 3060", 86};
const Gpu kA100{0, "NVIDIA A100-SXM4-40GB", 80};
const Gpu kH100{0, "NVIDIA H100 80GB HBM3", 90};
const Gpu kRtx5090{0, "NVIDIA GeForce RTX 5090", 120};

/// A machine with CUDA 12.9 and cuDNN 9.10, which serve all of these cards, and a build for them.
struct StandIn final : Evidence {
  explicit StandIn(std::vector<Gpu> gpus) {
    cuda.state = Survey::State::ready;
    cuda.driver_version = cuda.runtime_version = 12090;
    for (Gpu& gpu : gpus) {
      gpu.index = static_cast<int>(cuda.gpus.size());
      cuda.gpus.push_back(gpu);
      cuda.targets.push_back("sm_" + std::to_string(gpu.capability) + (gpu.capability == 90 ? "a" : ""));
      states.push_back(Images::State::usable);
    }
    cudnn = cuda;
    cudnn.cudnn_version = 91002;
    cudnn.cudnn_newest_capability = 120;
  }

  const Survey& survey(Family family) override {
    cudnn_loaded |= family == Family::cudnn;
    return family == Family::cuda ? cuda : cudnn;
  }

  Images images(const Gpu& gpu) override {
    return {states[gpu.index], "the runtime's words", cuda.targets.front() == "sm_90a"};
  }

  StandIn& built_for(std::string target, Images::State state) {
    cuda.targets = {std::move(target)};
    states.assign(states.size(), state);
    return *this;
  }

  /// "backend: reason" for each choice, or the error.
  std::string choose(std::string_view backend = "auto", std::string_view options = "") {
    std::string text;
    try {
      const Decision decision = choose_backends(parse_backend_options(backend, options), *this);
      for (const Choice& choice : decision.choices)
        text += backend_name(choice.family, choice.precision) + ": " + choice.reason + "\n";
      for (const std::string& reason : decision.left_out) text += "left out " + reason + "\n";
    } catch (const Error& error) {
      text = std::string("error: ") + error.what();
    }
    return text;
  }

  Survey cuda;
  Survey cudnn;
  std::vector<Images::State> states;
  bool cudnn_loaded = false;
};

testing::AssertionResult says(const std::string& text, std::string_view start, std::string_view part) {
  if (text.starts_with(start) && text.contains(part)) return testing::AssertionSuccess();
  return testing::AssertionFailure() << text;
}

TEST(Choice, EachCardGetsItsPrecisionOnEitherPath) {
  const std::pair<Gpu, std::string> cards[] = {{kP100, ""},      {kGtx1080, ""},      {kGtx1650, ""},
                                               {kT4, "-fp16"},   {kRtx3060, "-fp16"}, {kA100, "-fp16"},
                                               {kH100, "-fp16"}, {kRtx5090, "-fp16"}};
  for (const auto& [gpu, suffix] : cards) {
    StandIn machine({gpu});
    EXPECT_EQ(machine.choose(),
              "cuda" + suffix + (gpu.capability == 90 ? ": kernels for sm_90a\n" : ": portable kernels\n"));
    EXPECT_FALSE(machine.cudnn_loaded);
    EXPECT_EQ(machine.built_for("sm_70", Images::State::missing).choose(),
              "cudnn" + suffix + ": plain cuDNN; no kernel image: built for sm_70, this GPU is sm_" +
                  std::to_string(gpu.capability) + ", reconfigure with -Dgencode=auto\n");
  }
}

TEST(Choice, SaysWhenABetterImageIsPossible) {
  EXPECT_EQ(StandIn({kH100}).choose("cuda"), "cuda: kernels for sm_90a\n");
  EXPECT_EQ(StandIn({kH100}).built_for("sm_90", Images::State::usable).choose("auto", "kernels=spread"),
            "cuda-fp16: portable kernels\n");
  EXPECT_TRUE(says(StandIn({kH100}).built_for("sm_90", Images::State::usable).choose(), "cuda-fp16: portable",
                   "-Dgencode=auto"));
  EXPECT_TRUE(
      says(StandIn({kRtx3060}).built_for("compute_75", Images::State::usable).choose(), "cuda-fp16", "from PTX"));
  EXPECT_EQ(StandIn({kRtx3060}).built_for("sm_80", Images::State::usable).choose(), "cuda-fp16: portable kernels\n");
}

TEST(Choice, TellsPtxFaultsFromAMissingImage) {
  StandIn machine({kRtx3060});
  machine.cuda.driver_version = 12020;
  EXPECT_TRUE(says(machine.built_for("compute_80", Images::State::ptx_too_new).choose(), "cudnn-fp16",
                   "PTX from CUDA 12.9 is too new for this driver, which serves CUDA 12.2"));
  EXPECT_TRUE(says(machine.built_for("compute_80", Images::State::ptx_not_compiled).choose(), "cudnn-fp16",
                   "the runtime's words"));
  EXPECT_TRUE(says(machine.built_for("sm_86", Images::State::gpu_unavailable).choose(), "cpu", "cannot be opened"));
}

TEST(Choice, TellsTheDriverFaultsApart) {
  using State = Survey::State;
  const std::pair<State, const char*> faults[] = {{State::not_built, "built without CUDA"},
                                                  {State::no_driver, "no NVIDIA driver"},
                                                  {State::old_driver, "update the driver"},
                                                  {State::no_device, "shows no GPU"},
                                                  {State::driver_fault, "does not start"}};
  for (const auto& [state, words] : faults) {
    StandIn machine({});
    machine.cuda.state = state;
    EXPECT_TRUE(says(machine.choose(), "cpu: ", words));
    EXPECT_TRUE(says(machine.choose("cuda-fp16"), "error: backend cuda-fp16 cannot run: ", words));
    EXPECT_FALSE(machine.cudnn_loaded);
  }
}

TEST(Choice, ADamagedModuleLeavesTheOther) {
  StandIn machine({kT4});
  machine.cuda = {};
  machine.cuda.state = Survey::State::not_loaded;
  machine.cuda.fault = "torre-cuda.so is missing";
  EXPECT_TRUE(says(machine.choose(), "cudnn-fp16", "torre-cuda.so is missing"));
}

TEST(Choice, KnowsWhichToolkitsAndCudnnsDroppedOrLackACard) {
  StandIn pascal({kP100});
  pascal.built_for("sm_80", Images::State::missing).cudnn.cudnn_version = 91100;
  EXPECT_TRUE(says(pascal.choose(), "cpu", "use cuDNN 8.9 to 9.10"));
  pascal.cuda.runtime_version = 13000;
  EXPECT_TRUE(says(pascal.choose(), "cpu", "CUDA 12 toolkit"));

  StandIn blackwell({kRtx5090});
  blackwell.built_for("sm_86", Images::State::missing).cudnn.cudnn_newest_capability = 90;
  blackwell.cuda.runtime_version = 12040;
  EXPECT_TRUE(says(blackwell.choose(), "cpu", "CUDA 12.8 or newer"));
  EXPECT_TRUE(says(blackwell.choose("cudnn"), "error", "use a newer cuDNN"));
}

TEST(Choice, ABackendAskedForByNameNeverBecomesAnother) {
  StandIn machine({kH100});
  EXPECT_TRUE(says(machine.built_for("sm_80", Images::State::missing).choose("cuda"), "error: backend cuda cannot run",
                   "built for sm_80, this GPU is sm_90, reconfigure with -Dgencode=auto"));
  EXPECT_EQ(machine.choose("cpu"), "cpu: asked for\n");
}

TEST(Choice, CustomWinogradFalseKeepsThePrecision) {
  for (const auto& [backend, expected] :
       {std::pair{"auto", "cudnn-fp16:"}, {"cuda", "cudnn:"}, {"cuda-fp16", "cudnn-fp16:"}}) {
    EXPECT_TRUE(says(StandIn({kA100}).choose(backend, "custom_winograd=false"), expected, "asked for"));
  }
}

TEST(Choice, EachListedGpuGetsItsOwnBackend) {
  StandIn machine({kRtx3060, kGtx1080});
  machine.states[1] = Images::State::missing;
  EXPECT_TRUE(says(machine.choose("auto", "gpu=all"), "cuda-fp16", "\ncudnn: "));
  EXPECT_TRUE(says(machine.choose("auto", "gpu=1, 0,max_batch=8"), "cudnn: ", "\ncuda-fp16"));
  EXPECT_TRUE(says(machine.choose("auto", "gpu=2"), "error", "there is no GPU 2"));
  machine.cudnn = {};
  EXPECT_TRUE(says(machine.choose("auto", "gpu=all"), "cuda-fp16", "\nleft out GPU 1"));
}

TEST(BackendOptions, MistakesAreUsageErrors) {
  for (const char* text : {"speed=11", "gpu", "gpu=", "gpu=-1", "gpu=all,0", "max_batch=0", "max_batch=1e3",
                           "max_batch=8,9", "custom_winograd=no", "kernels=fast"}) {
    EXPECT_THROW(parse_backend_options("auto", text), UsageError) << text;
  }
  EXPECT_THROW(parse_backend_options("cpu-fp16", ""), UsageError);
  EXPECT_THROW(parse_backend_options("cpu", "gpu=0"), UsageError);
  EXPECT_THROW(parse_backend_options("cudnn", "custom_winograd=true"), UsageError);
  EXPECT_FALSE(parse_backend_options("cudnn-auto", "").family);
}

}  // namespace
}  // namespace torre

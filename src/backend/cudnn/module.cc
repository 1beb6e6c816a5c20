

#include "backend/cudnn/descriptors.h"
#include "backend/cudnn/program.h"
#include "backend/gpu/survey.h"
#include "backend/gpu_module.h"
#include "platform/formatted.h"
#include "platform/shared_library.h"

namespace torre::cudnn {
namespace {

int loaded(libraryPropertyType part) {
  int value = 0;
  check(cudnnGetProperty(part, &value), "asking for its version");
  return value;
}

class CudnnModule final : public GpuModule {
 public:
  Survey survey() const override {
    Survey survey = gpu::survey_runtime();
    survey.cudnn_version = static_cast<int>(cudnnGetVersion());
    survey.cudnn_newest_capability = static_cast<int>(cudnnGetMaxDeviceVersion() / 10);
    survey.libraries.push_back(
        {"cuDNN", formatted("{}.{}.{}", CUDNN_MAJOR, CUDNN_MINOR, CUDNN_PATCHLEVEL),
         formatted("{}.{}.{}", loaded(MAJOR_VERSION), loaded(MINOR_VERSION), loaded(PATCH_LEVEL)),
         binary_containing(reinterpret_cast<const void*>(&cudnnGetVersion)).string()});
    return survey;
  }

  /// This module has no kernels that could be missing.
  Images images(const Gpu& /*gpu*/) const override { return {Images::State::usable, "", false}; }

  std::unique_ptr<Backend> open(const Network& network, const Gpu& gpu, Precision precision,
                                const BackendOptions& options) const override {
    return gpu::make_gpu_backend(gpu, options.max_batch,
                                 [&](gpu::Arena& arena) { return load_program(network, gpu, precision, arena); });
  }
};

}  // namespace
}  // namespace torre::cudnn

TORRE_MODULE_EXPORT const torre::GpuModule* torre_gpu_module() {
  static const torre::cudnn::CudnnModule module;
  return &module;
}

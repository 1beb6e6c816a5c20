#include <sstream>

#include "backend/cuda/fourier_kernels.h"
#include "backend/cuda/head_kernels.h"
#include "backend/cuda/portable_kernel.h"
#include "backend/cuda/product_kernel.h"
#include "backend/cuda/program.h"
#include "backend/cuda/resident_kernels.h"
#include "backend/cuda/spread_kernel.h"
#include "backend/cuda/winograd_kernels.h"
#include "backend/gpu/survey.h"
#include "backend/gpu_module.h"

namespace torre::cuda {
namespace {

Images::State state_of(cudaError_t status) {
  switch (status) {
    case cudaErrorNoKernelImageForDevice:
    case cudaErrorInvalidDeviceFunction:
    case cudaErrorInvalidKernelImage:
    case cudaErrorSymbolNotFound:
      return Images::State::missing;
    case cudaErrorUnsupportedPtxVersion:
      return Images::State::ptx_too_new;
    case cudaErrorInvalidPtx:
    case cudaErrorJitCompilerNotFound:
    case cudaErrorJitCompilationDisabled:
      return Images::State::ptx_not_compiled;
    default:
      return Images::State::gpu_unavailable;
  }
}

/// The first failure among all the kernel files, or else the oldest architecture that one was compiled for.
KernelFile inspect_every_file(const Gpu& gpu) {
  KernelFile worst{cudaSetDevice(gpu.index), gpu.capability};
  for (const auto inspect : {inspect_winograd_kernels, inspect_head_kernels, inspect_resident_kernels,
                             inspect_product_kernel, portable::inspect_kernel, portable::inspect_spread_kernel,
                             fourier::inspect_product_kernel, fourier::inspect_transform_kernels}) {
    if (worst.status != cudaSuccess) break;
    const KernelFile file = inspect();
    worst = {file.status, std::min(worst.compiled_for, file.compiled_for)};
  }
  return worst;
}

DeviceFacts prepare_kernels(const Gpu& gpu, int compiled_for, const KernelOptions& options) {
  DeviceFacts device{gpu, compiled_for, has_sm90a_kernels(), {}, gpu::free_bytes()};
  const int all = gpu.shared_bytes_per_block;
  if (options.shared_kib > 0) device.gpu.shared_bytes_per_block = std::min(all, options.shared_kib * 1024);
  if (compiled_for >= kAmpere) {
    portable::prepare_kernels(all, 100 * device.gpu.shared_bytes_per_block / all);
    portable::prepare_spread_kernel(all);
  }
  if (device.sm90a_kernels) {
    device.clusters = prepare_resident_kernels(all);
    prepare_product_kernel(all);
    make_room_beside_transforms();
    fourier::prepare_product_kernel(all);
    fourier::prepare_transform_kernels();
  }
  return device;
}

class CudaModule final : public GpuModule {
 public:
  Survey survey() const override {
    Survey survey = gpu::survey_runtime();
    std::istringstream targets(TORRE_GENCODE_TARGETS);
    for (std::string target; targets >> target;) survey.targets.push_back(target);
    return survey;
  }

  Images images(const Gpu& gpu) const override {
    const auto [status, compiled_for] = inspect_every_file(gpu);
    if (status != cudaSuccess) return {state_of(status), cudaGetErrorString(status)};
    return {Images::State::usable, "", has_sm90a_kernels(), compiled_for};
  }

  std::unique_ptr<Backend> open(const Network& network, const Gpu& gpu, Precision precision,
                                const BackendOptions& options) const override {
    const KernelFile kernels = inspect_every_file(gpu);
    gpu::check(kernels.status, "loading the kernels");
    const DeviceFacts device = prepare_kernels(gpu, kernels.compiled_for, options.kernels);
    return gpu::make_gpu_backend(gpu, options.max_batch, [&](gpu::Arena& arena) {
      return load_program(network, device, precision, options, arena);
    });
  }
};

}  // namespace
}  // namespace torre::cuda

TORRE_MODULE_EXPORT const torre::GpuModule* torre_gpu_module() {
  static const torre::cuda::CudaModule module;
  return &module;
}

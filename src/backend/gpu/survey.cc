#include "backend/gpu/survey.h"

#include <cublasLt.h>

#include "backend/gpu/runtime.h"
#include "platform/formatted.h"
#include "platform/shared_library.h"

namespace torre::gpu {
namespace {

LoadedLibrary cublas_library() {
  const size_t loaded = cublasLtGetVersion();
  return {"cuBLAS", formatted("{}.{}.{}", CUBLAS_VER_MAJOR, CUBLAS_VER_MINOR, CUBLAS_VER_PATCH),
          formatted("{}.{}.{}", loaded / 10000, loaded / 100 % 100, loaded % 100),
          binary_containing(reinterpret_cast<const void*>(&cublasLtGetVersion)).string()};
}

Gpu describe_gpu(int index) {
  cudaDeviceProp properties{};
  check(cudaGetDeviceProperties(&properties, index), "asking for a GPU's properties");
  return {index,
          properties.name,
          properties.major * 10 + properties.minor,
          properties.totalGlobalMem,
          properties.multiProcessorCount,
          static_cast<int>(properties.sharedMemPerBlockOptin)};
}

Survey::State state_of(cudaError_t status, int driver_version) {
  if (status == cudaSuccess) return Survey::State::ready;
  if (status == cudaErrorNoDevice) return Survey::State::no_device;
  // With no driver at all the runtime also says that it is insufficient.
  if (driver_version == 0 || status == cudaErrorStubLibrary) return Survey::State::no_driver;
  return status == cudaErrorInsufficientDriver ? Survey::State::old_driver : Survey::State::driver_fault;
}

}  // namespace

Survey survey_runtime() {
  Survey survey;
  cudaDriverGetVersion(&survey.driver_version);
  if (cudaRuntimeGetVersion(&survey.runtime_version) != cudaSuccess) survey.runtime_version = CUDART_VERSION;
  survey.libraries = {{"CUDA runtime", cuda_version_text(CUDART_VERSION), cuda_version_text(survey.runtime_version),
                       binary_containing(reinterpret_cast<const void*>(&cudaRuntimeGetVersion)).string()},
                      cublas_library()};
  int count = 0;
  const cudaError_t status = cudaGetDeviceCount(&count);
  survey.state = state_of(status, survey.driver_version);
  if (status != cudaSuccess) {
    survey.fault = cudaGetErrorString(status);
    return survey;
  }
  for (int index = 0; index < count; ++index) survey.gpus.push_back(describe_gpu(index));
  return survey;
}

}  // namespace torre::gpu

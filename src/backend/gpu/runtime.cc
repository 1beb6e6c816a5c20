#include "backend/gpu/runtime.h"

#include "platform/error.h"
#include "platform/formatted.h"

namespace torre::gpu {

void check(cudaError_t status, std::string_view operation) {
  if (status == cudaSuccess) return;
  throw Error(
      formatted("CUDA failed while {}: {} ({})", operation, cudaGetErrorString(status), cudaGetErrorName(status)));
}

Stream make_stream() {
  cudaStream_t stream = nullptr;
  check(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking), "creating a stream");
  return Stream(stream);
}

Event make_event() {
  cudaEvent_t event = nullptr;
  check(cudaEventCreateWithFlags(&event, cudaEventDisableTiming), "creating an event");
  return Event(event);
}

}  // namespace torre::gpu

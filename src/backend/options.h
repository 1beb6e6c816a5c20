#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "backend/backend.h"

namespace torre {

enum class Family { cpu, cuda, cudnn };

/// Limits on the cuda backend's plan, for tests and measurements.
struct KernelOptions {
  enum class Kind { any, winograd, winograd_sm90a, fourier, resident, resident_winograd, resident_portable, spread };

  bool forces_portable() const {
    return kind == Kind::winograd || kind == Kind::resident_portable || kind == Kind::spread;
  }

  Kind kind = Kind::any;
  int slice = 0;       // output channels of one thread block of the resident kernel; 0 leaves it to the plan
  int boards = 0;      // boards of one such block; 0 leaves it to the plan
  int shared_kib = 0;  // of shared memory for a block, as on a smaller card; 0 for all that the GPU has
};

/// What the user asked for. An absent family or precision is left to the choice.
struct BackendOptions {
  std::optional<Family> family;
  std::optional<Precision> precision;
  bool custom_kernels = true;
  std::vector<int> gpus = {0};  // empty stands for all
  int max_batch = 1024;         // the largest chunk; a larger batch is cut
  KernelOptions kernels;
};

/// Reads a backend's name and its "key=value,..." text. Throws UsageError.
BackendOptions parse_backend_options(std::string_view backend, std::string_view text);

/// The name that asks for this backend, such as "cuda-fp16".
std::string backend_name(Family family, Precision precision);

}  // namespace torre

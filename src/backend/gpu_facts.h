#pragma once

// What the GPU modules report, as plain values. Capabilities are written 86 for 8.6, CUDA versions 12060 for 12.6.

#include <cstddef>
#include <string>
#include <vector>

namespace torre {

inline constexpr int kAmpere = 80;
inline constexpr int kHopper = 90;

/// "12.6" for 12060.
inline std::string cuda_version_text(int version) {
  return std::to_string(version / 1000) + "." + std::to_string(version % 1000 / 10);
}

struct Gpu {
  int index = 0;
  std::string name;
  int capability = 0;
  size_t memory_bytes = 0;
  int multiprocessors = 0;
  int shared_bytes_per_block = 0;
};

struct LoadedLibrary {
  std::string name;
  std::string built_against;
  std::string loaded;
  std::string path;  // the module itself for a library that is linked statically
};

/// What one module sees of the machine.
struct Survey {
  enum class State { ready, not_built, not_loaded, no_driver, old_driver, no_device, driver_fault };

  State state = State::not_built;
  std::string fault;       // the loader's or the runtime's own words, for not_loaded and driver_fault
  int driver_version = 0;  // the newest CUDA that the driver serves
  int runtime_version = 0;
  std::vector<Gpu> gpus;
  std::vector<LoadedLibrary> libraries;
  std::vector<std::string> targets;  // of the cuda module's images, such as "sm_90a" and "compute_90"
  int cudnn_version = 0;             // as cudnnGetVersion() gives it: 8907, 91900
  int cudnn_newest_capability = 0;
};

/// What the runtime says of torre's kernel files on one GPU.
struct Images {
  enum class State { usable, missing, ptx_too_new, ptx_not_compiled, gpu_unavailable };

  State state = State::missing;
  std::string fault;     // the runtime's own words, unless usable
  bool hopper = false;   // the loaded images hold the sm_90a kernels, which are empty in every other image
  int compiled_for = 0;  // the capability that they were compiled for: 75 for compute_75 PTX on any GPU
};

}  // namespace torre

#include "platform/cores.h"

#include <algorithm>
#include <cstdint>
#include <fstream>
#include <thread>

#include "platform/rounding.h"

#ifdef __linux__
#include <sched.h>
#endif

namespace torre {

int usable_cores() {
  int64_t cores = std::thread::hardware_concurrency();
#ifdef __linux__
  if (cpu_set_t allowed; sched_getaffinity(0, sizeof(allowed), &allowed) == 0) cores = CPU_COUNT(&allowed);
  // Without a quota the file begins with "max", which does not read as a number.
  std::ifstream limit("/sys/fs/cgroup/cpu.max");
  if (int64_t quota = 0, period = 0; limit >> quota >> period && period > 0) {
    cores = std::min(cores, divide_up(quota, period));
  }
#endif
  return static_cast<int>(std::max<int64_t>(cores, 1));
}

}  // namespace torre

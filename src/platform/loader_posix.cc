#include <dlfcn.h>
#include <sys/auxv.h>

#include "platform/error.h"
#include "platform/loader.h"
#include "platform/shared_library.h"

namespace torre {

const char* const loader::kModuleSuffix = ".so";

void* loader::open(const std::filesystem::path& file) {
  void* module = dlopen(file.c_str(), RTLD_NOW | RTLD_LOCAL | RTLD_NODELETE);
  if (module == nullptr) {
    const char* cause = dlerror();
    throw Error(
        "cannot load " + file.string() + ": " + cause +
        "; restore that library (with pip, from NVIDIA's wheels), or run `meson setup --reconfigure` and rebuild");
  }
  return module;
}

void* loader::find_symbol(void* module, const char* symbol) { return dlsym(module, symbol); }

std::filesystem::path binary_containing(const void* address) {
  Dl_info binary{};
  Dl_info program{};
  if (dladdr(address, &binary) == 0) return {};
  // For the program itself dladdr offers only argv[0], which the caller chose.
  dladdr(reinterpret_cast<const void*>(getauxval(AT_PHDR)), &program);  // NOLINT(performance-no-int-to-ptr)
  std::error_code gone;
  return std::filesystem::canonical(binary.dli_fbase == program.dli_fbase ? "/proc/self/exe" : binary.dli_fname, gone);
}

}  // namespace torre

#include "platform/shared_library.h"

#include <string>
#include <vector>

#include "platform/error.h"
#include "platform/folders.h"
#include "platform/loader.h"

namespace torre {
namespace {

namespace fs = std::filesystem;

std::vector<fs::path> module_folders(const fs::path& binary_folder, std::string_view name) {
  const fs::path group = binary_folder.parent_path();
  const bool nested = group.filename() == "tests" || group.filename() == "src";
  const fs::path in_build = fs::path("src") / "backend" / name.substr(name.find('-') + 1);
  const fs::path installed(u8"" TORRE_MODULE_DIR);

  std::vector<fs::path> folders{binary_folder, binary_folder / "torre", binary_folder / in_build};
  if (nested) folders.push_back(group.parent_path() / in_build);
  folders.push_back((binary_folder / installed.lexically_relative(u8"" TORRE_BIN_DIR)).lexically_normal());
  return folders;
}

fs::path find_module(std::string_view name) {
  static const char anchor = 0;
  const fs::path binary = binary_containing(&anchor);
  const std::string file = std::string(name) + loader::kModuleSuffix;
  if (binary.empty()) throw Error("cannot look for " + file + ": the system does not say where torre is");

  std::string searched;
  for (const fs::path& folder : module_folders(binary.parent_path(), name)) {
    std::error_code unreadable;
    if (fs::is_regular_file(folder / file, unreadable)) return folder / file;
    searched += (searched.empty() ? "" : ", ") + folder.string();
  }
  throw Error(file + " is in none of " + searched + "; the summary of `meson setup` says whether it is built");
}

}  // namespace

void* load_module_symbol(std::string_view name, const char* symbol) {
  const fs::path file = find_module(name);
  void* address = loader::find_symbol(loader::open(file), symbol);
  if (address == nullptr) {
    throw Error(file.string() + " does not export " + symbol +
                ": it belongs to another version of torre; rebuild or reinstall");
  }
  return address;
}

}  // namespace torre

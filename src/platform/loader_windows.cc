#include <windows.h>

#include <memory>
#include <mutex>
#include <optional>
#include <set>
#include <string>
#include <system_error>
#include <vector>

#include "platform/error.h"
#include "platform/folders.h"
#include "platform/loader.h"
#include "platform/shared_library.h"

namespace torre {
namespace {

namespace fs = std::filesystem;

constexpr DWORD kLongestPath = 32768;

using Library = std::unique_ptr<std::remove_pointer_t<HMODULE>, decltype(&FreeLibrary)>;

/// Calls a Win32 function that fills a buffer with a path, or a list of them, and returns its length.
template <class Fill>
std::wstring filled_by(Fill fill) {
  std::wstring text(kLongestPath, L'\0');
  text.resize(fill(text.data(), kLongestPath));
  return text;
}

std::wstring path_variable() {
  return filled_by([](wchar_t* text, DWORD size) { return GetEnvironmentVariableW(L"PATH", text, size); });
}

/// Windows has no run path, and cuDNN opens its parts by bare name, so the validated folders go to the front of PATH.
void prepare_dll_search() {
  // The folder that is set here takes the working directory's place in the search.
  SetDllDirectoryW(binary_containing(&kLongestPath).parent_path().c_str());
  const std::wstring folders = fs::path(u8"" TORRE_DLL_DIRS).make_preferred().wstring();
  if (!folders.empty()) SetEnvironmentVariableW(L"PATH", (folders + L';' + path_variable()).c_str());
}

/// The DLLs in the import table of `file`, which is mapped but not run.
std::vector<std::string> imports_of(const fs::path& file) {
  const Library image(LoadLibraryExW(file.c_str(), nullptr, LOAD_LIBRARY_AS_IMAGE_RESOURCE), FreeLibrary);
  // The low bits of the handle tell how the file was mapped; only as an image do addresses work as offsets.
  constexpr ULONG_PTR kMappedAsImage = 2;
  const auto handle = reinterpret_cast<ULONG_PTR>(image.get());
  if (handle == 0 || (handle & 1) != 0) return {};
  const char* base = reinterpret_cast<const char*>(handle & ~kMappedAsImage);
  const auto* dos = reinterpret_cast<const IMAGE_DOS_HEADER*>(base);
  const auto* headers = reinterpret_cast<const IMAGE_NT_HEADERS*>(base + dos->e_lfanew);
  if (headers->OptionalHeader.Magic != IMAGE_NT_OPTIONAL_HDR_MAGIC) return {};
  const DWORD table = headers->OptionalHeader.DataDirectory[IMAGE_DIRECTORY_ENTRY_IMPORT].VirtualAddress;

  std::vector<std::string> names;
  if (table == 0) return names;
  for (const auto* entry = reinterpret_cast<const IMAGE_IMPORT_DESCRIPTOR*>(base + table); entry->Name != 0; ++entry) {
    names.emplace_back(base + entry->Name);
  }
  return names;
}

/// Looks where the loader does; empty if `name` is not there.
fs::path locate_dll(const fs::path& name, const fs::path& module_folder) {
  const std::wstring folders = module_folder.wstring() + L';' +
                               binary_containing(&kLongestPath).parent_path().wstring() + L';' +
                               filled_by(GetSystemDirectoryW) + L';' + path_variable();
  return filled_by([&](wchar_t* text, DWORD size) {
    return SearchPathW(folders.c_str(), name.c_str(), nullptr, size, text, nullptr);
  });
}

/// Error 126 does not say which DLL is absent, and it may be several imports away from the module.
std::optional<std::string> name_missing_dll(const fs::path& module) {
  std::set<std::string> seen;
  std::vector<fs::path> pending{module};
  while (!pending.empty()) {
    const fs::path file = std::move(pending.back());
    pending.pop_back();
    for (const std::string& name : imports_of(file)) {
      const bool is_api_set = name.starts_with("api-ms-") || name.starts_with("ext-ms-");  // These are not files.
      if (is_api_set || GetModuleHandleA(name.c_str()) != nullptr || !seen.insert(name).second) continue;
      const fs::path found = locate_dll(name, module.parent_path());
      if (found.empty()) return name + " is missing, which " + file.filename().string() + " needs";
      pending.push_back(found);
    }
  }
  return std::nullopt;
}

}  // namespace

const char* const loader::kModuleSuffix = ".dll";

void* loader::open(const fs::path& file) {
  static std::once_flag prepared;
  std::call_once(prepared, prepare_dll_search);

  DWORD error_mode = 0;
  SetThreadErrorMode(SEM_FAILCRITICALERRORS, &error_mode);  // A message box would hang a program with no user.
  const HMODULE module =
      LoadLibraryExW(fs::path(file).make_preferred().c_str(), nullptr, LOAD_WITH_ALTERED_SEARCH_PATH);
  const DWORD code = GetLastError();
  SetThreadErrorMode(error_mode, nullptr);
  if (module != nullptr) return module;

  const std::string failure = "cannot load " + file.string() + ": ";
  if (const auto missing = code == ERROR_MOD_NOT_FOUND ? name_missing_dll(file) : std::nullopt) {
    throw Error(failure + *missing + "; add its folder to PATH, or run `meson setup --reconfigure` and rebuild");
  }
  throw Error(failure + std::system_category().message(static_cast<int>(code)) + " (error " + std::to_string(code) +
              "); rebuild or reinstall");
}

void* loader::find_symbol(void* module, const char* symbol) {
  return reinterpret_cast<void*>(GetProcAddress(static_cast<HMODULE>(module), symbol));
}

fs::path binary_containing(const void* address) {
  constexpr DWORD kFlags = GET_MODULE_HANDLE_EX_FLAG_FROM_ADDRESS | GET_MODULE_HANDLE_EX_FLAG_UNCHANGED_REFCOUNT;
  HMODULE module = nullptr;
  if (address == nullptr || !GetModuleHandleExW(kFlags, static_cast<LPCWSTR>(address), &module)) return {};
  return filled_by([&](wchar_t* text, DWORD size) { return GetModuleFileNameW(module, text, size); });
}

}  // namespace torre

#include "node/agent/gpus/nvml.hpp"

#include <dlfcn.h>
#include <elf.h>
#include <link.h>

#include <fstream>

#include "base/error.hpp"

namespace cellshare::nvml {
namespace {

constexpr const char* kFileName = "libnvidia-ml.so.1";

void* load_shared_object(const std::filesystem::path& file) {
  void* handle = dlopen(file.c_str(), RTLD_LAZY | RTLD_LOCAL);
  if (handle == nullptr) reject("{}", dlerror());
  return handle;
}

// Mapping a library that its installer is still copying ends in SIGBUS. A linker puts the section
// table last, so a file that reaches the table's end is whole.
bool completely_written(const std::filesystem::path& file) {
  Elf64_Ehdr header{};
  if (!std::ifstream(file, std::ios::binary)
           .read(reinterpret_cast<char*>(&header), sizeof header)) {
    return false;
  }
  std::error_code error;
  const auto size = std::filesystem::file_size(file, error);
  return !error && size >= header.e_shoff + std::uint64_t{header.e_shnum} * header.e_shentsize;
}

}  // namespace

void Library::Unload::operator()(void* handle) const {
  dlclose(handle);
}

void* Library::find(const char* symbol, const char* older_symbol) const {
  void* address = dlsym(handle_.get(), symbol);
  if (address != nullptr || older_symbol == nullptr) return address;
  return dlsym(handle_.get(), older_symbol);
}

std::unique_ptr<Library> Library::open(std::span<const std::filesystem::path> folders) {
  std::string first_failure;
  for (const auto& folder : folders) {
    const std::filesystem::path file = folder / kFileName;
    std::error_code ignored;
    if (!folder.empty() && !std::filesystem::exists(file, ignored)) continue;
    try {
      if (!folder.empty() && !completely_written(file)) reject("{} is incomplete", file.string());
      return std::make_unique<Library>(file);
    } catch (const InputError& error) {
      if (first_failure.empty()) first_failure = error.what();
    }
  }
  if (first_failure.empty()) reject("{} is not installed", kFileName);
  throw InputError(first_failure);
}

Library::Library(const std::filesystem::path& file) : handle_(load_shared_object(file)) {
  if (const Status status = Function<>{find("nvmlInit_v2")}(); status != kSuccess) {
    reject("{} does not start: {}", file.string(), explain(status));
  }
  if (create_events(&events) != kSuccess) events = nullptr;
}

Library::~Library() {
  if (events != nullptr) free_events(events);
  Function<>{find("nvmlShutdown")}();
}

std::filesystem::path Library::folder() const {
  link_map* loaded = nullptr;
  dlinfo(handle_.get(), RTLD_DI_LINKMAP, &loaded);
  return std::filesystem::path(loaded->l_name).parent_path();
}

std::string Library::explain(Status status) const {
  const auto error_string = reinterpret_cast<const char* (*)(Status)>(find("nvmlErrorString"));
  const char* text = error_string != nullptr ? error_string(status) : nullptr;
  return text != nullptr ? text : fmt::format("NVML error {}", status);
}

}  // namespace cellshare::nvml

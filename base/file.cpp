#include "base/file.hpp"

#include <array>
#include <cerrno>
#include <fstream>
#include <iostream>
#include <system_error>

#include "base/error.hpp"

namespace cellshare {

std::string read_file(const std::filesystem::path& path, std::size_t limit_mib) {
  std::ifstream opened;
  if (path != "-") opened.open(path, std::ios::binary);
  std::istream& file = path == "-" ? std::cin : opened;
  const auto check = [&](std::uintmax_t size) {
    if (size <= limit_mib << 20) return;
    reject("{} is larger than the limit of {} MiB; is it the right file?", name_in_messages(path),
           limit_mib);
  };
  std::string content;
  std::error_code no_size;  // as for a pipe
  if (const auto size = std::filesystem::file_size(path, no_size); !no_size && path != "-") {
    check(size);
    content.reserve(size);
  }
  std::array<char, 16384> block{};
  while (file) {
    file.read(block.data(), block.size());
    check(content.size() + file.gcount());
    content.append(block.data(), file.gcount());
  }
  if (!file.eof()) {
    reject("cannot read {}: {}", name_in_messages(path), std::generic_category().message(errno));
  }
  return content;
}

std::string name_in_messages(const std::filesystem::path& path) {
  return path == "-" ? "standard input" : path.string();
}

void write_file(const std::filesystem::path& path, std::string_view content) {
  std::ofstream file(path, std::ios::binary);
  file << content;
  file.close();
  if (!file) reject("cannot write {}: {}", path.string(), std::generic_category().message(errno));
}

void replace_file(const std::filesystem::path& path, std::string_view content,
                  std::filesystem::perms mode) {
  const auto draft = path.parent_path() / fmt::format(".{}.draft", path.filename().string());
  write_file(draft, content);
  std::filesystem::permissions(draft, mode);
  std::filesystem::rename(draft, path);
}

std::string_view plain_text(std::string_view bytes) {
  if (bytes.find('\0') != std::string_view::npos) {
    reject("this is UTF-16 or binary data; save it as UTF-8 text");
  }
  constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";
  return bytes.starts_with(kByteOrderMark) ? bytes.substr(kByteOrderMark.size()) : bytes;
}

}  // namespace cellshare

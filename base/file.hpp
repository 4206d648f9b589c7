#pragma once

#include <cstddef>
#include <filesystem>
#include <string>
#include <string_view>

namespace cellshare {

// The file's bytes; "-" is standard input. Throws InputError if unreadable or over the limit.
std::string read_file(const std::filesystem::path& path, std::size_t limit_mib);

// The path, or "standard input" for "-".
std::string name_in_messages(const std::filesystem::path& path);

void write_file(const std::filesystem::path& path, std::string_view content);

// Whole or not at all, by way of a hidden file beside it. Whoever has the old file open keeps it.
void replace_file(const std::filesystem::path& path, std::string_view content,
                  std::filesystem::perms mode = std::filesystem::perms{0644});

// UTF-8 text without its byte order mark. Throws InputError for UTF-16 and binary data.
std::string_view plain_text(std::string_view bytes);

}  // namespace cellshare

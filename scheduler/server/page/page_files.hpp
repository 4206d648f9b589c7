#pragma once

#include <string_view>
#include <vector>

namespace cellshare {

struct PageFile {
  std::string_view name;
  std::string_view content;
};

// The HTML, style and scripts of the folder page/.
std::vector<PageFile> page_files();

}  // namespace cellshare

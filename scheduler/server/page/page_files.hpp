#pragma once

#include <string_view>

// The files of the folder page/.
namespace cellshare::page_files {

extern const std::string_view kHtml;
extern const std::string_view kStyle;
extern const std::string_view kScript;

}  // namespace cellshare::page_files

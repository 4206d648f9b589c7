#pragma once

#include <span>
#include <string>
#include <string_view>

namespace cellshare {

// A GPU model's name for comparing: letter case, spaces, dashes and underscores don't matter.
std::string model_key(std::string_view model);

// Whether a model is allowed by a list of keys, in which * stands for any text and a leading !
// rules a model out. A list that only rules out allows all the rest.
bool allows_model(std::span<const std::string> wanted, std::string_view key);

}  // namespace cellshare

#pragma once

#include "scheduler/kubernetes/dialects/translation.hpp"

namespace cellshare {

// HAMi's resources, which Volcano has under other names.
struct VgpuNames {
  std::string_view count;
  std::string_view mib;
  std::string_view memory_percent;
  std::string_view cores_percent;
  std::string_view mode;  // an annotation
};

void translate_vgpus(JsonView pod, const VgpuNames& names, Translation& into);
// The annotations that say which GPUs it may have. Both systems read them.
void translate_choice(JsonView notes, Translation& into);

}  // namespace cellshare

#pragma once

#include <string_view>

// Aliyun's programs size themselves by these variables, in GiB. Two are annotations as well.
namespace cellshare::aliyun {

inline constexpr std::string_view kContainerMemory = "ALIYUN_COM_GPU_MEM_CONTAINER";
inline constexpr std::string_view kPodMemory = "ALIYUN_COM_GPU_MEM_POD";
// Known only once the pod is placed, so its Binding has it.
inline constexpr std::string_view kGpuMemory = "ALIYUN_COM_GPU_MEM_DEV";

}  // namespace cellshare::aliyun

// The two NVML calls that are wrapped, and the one that names their GPU.
#pragma once

#define NVML_LIBRARY "libnvidia-ml.so.1"

enum { kNvmlSuccess = 0, kNvmlFunctionNotFound = 13, kNvmlUuidSize = 96 };

struct NvmlMemory {
  unsigned long long total, free, used;
};

struct NvmlMemoryV2 {
  unsigned version;
  unsigned long long total, reserved, free, used;
};

typedef int NvmlGetUuid(void* device, char* uuid, unsigned size);

#pragma GCC visibility push(default)
int nvmlDeviceGetMemoryInfo(void* device, struct NvmlMemory* memory);
int nvmlDeviceGetMemoryInfo_v2(void* device, struct NvmlMemoryV2* memory);
#pragma GCC visibility pop

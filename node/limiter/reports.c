// Shows the cap as the GPU's size, so that programs size themselves to it.
#include "node/limiter/driver.h"
#include "node/limiter/nvml_abi.h"
#include "node/limiter/pools.h"

static uint64_t least(uint64_t a, uint64_t b) {
  return a < b ? a : b;
}

// The free bytes are never more than the GPU really has.
static struct NvmlMemory as_capped(int gpu, uint64_t total, uint64_t free_bytes) {
  recount_pools();
  total = least(total, pod()->gpus[gpu].cap);
  free_bytes = least(free_bytes, total - least(total, bytes_in_use(gpu)));
  return (struct NvmlMemory){total, free_bytes, total - free_bytes};
}

CUresult cuMemGetInfo_v2(size_t* free_bytes, size_t* total) {
  size_t really_free = 0;
  size_t size = 0;
  const int gpu = current().gpu;
  if (!is_capped(gpu)) return REAL(cuMemGetInfo_v2)(free_bytes, total);
  const CUresult result = REAL(cuMemGetInfo_v2)(&really_free, &size);
  if (result != CUDA_SUCCESS) return result;
  const struct NvmlMemory shown = as_capped(gpu, size, really_free);
  if (free_bytes != NULL) *free_bytes = shown.free;
  if (total != NULL) *total = shown.total;
  return result;
}

CUresult cuDeviceTotalMem_v2(size_t* total, CUdevice device) {
  const CUresult result = REAL(cuDeviceTotalMem_v2)(total, device);
  const int gpu = result == CUDA_SUCCESS ? gpu_of_device(device) : kNoGpu;
  if (is_capped(gpu)) *total = least(*total, pod()->gpus[gpu].cap);
  return result;
}

// Also gives the GPU, or kNoGpu if the call failed.
static int ask_nvml(const char* call, void* device, void* memory, int* gpu) {
  int (*ask)(void*, void*) = library_symbol(NVML_LIBRARY, call);
  NvmlGetUuid* get_uuid = library_symbol(NVML_LIBRARY, "nvmlDeviceGetUUID");
  const int status = ask != NULL ? ask(device, memory) : kNvmlFunctionNotFound;
  char uuid[kNvmlUuidSize];
  const bool named = status == kNvmlSuccess && get_uuid != NULL &&
                     get_uuid(device, uuid, sizeof uuid) == kNvmlSuccess;
  *gpu = named ? gpu_with_uuid(uuid) : kNoGpu;
  return status;
}

int nvmlDeviceGetMemoryInfo(void* device, struct NvmlMemory* memory) {
  int gpu = kNoGpu;
  const int status = ask_nvml("nvmlDeviceGetMemoryInfo", device, memory, &gpu);
  if (is_capped(gpu)) *memory = as_capped(gpu, memory->total, memory->free);
  return status;
}

int nvmlDeviceGetMemoryInfo_v2(void* device, struct NvmlMemoryV2* memory) {
  int gpu = kNoGpu;
  const int status = ask_nvml("nvmlDeviceGetMemoryInfo_v2", device, memory, &gpu);
  if (!is_capped(gpu)) return status;
  const struct NvmlMemory shown = as_capped(gpu, memory->total, memory->free);
  *memory = (struct NvmlMemoryV2){memory->version, shown.total, 0, shown.free, shown.used};
  return status;
}

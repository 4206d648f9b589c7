// Every way to start work on the GPU passes the gate.
#include "node/limiter/driver.h"
#include "node/limiter/gate.h"
#include "node/limiter/pools.h"

#define METERED(stream, call)                           \
  __extension__({                                       \
    const struct Current owner_ = begin_launch(stream); \
    end_launch(call, owner_, stream);                   \
  })

CUresult cuLaunchKernel(GRID_PARAMETERS, void** arguments, void** extra) {
  return METERED(stream, REAL(cuLaunchKernel)(function, gx, gy, gz, bx, by, bz, shared, stream,
                                              arguments, extra));
}

CUresult cuLaunchKernel_ptsz(GRID_PARAMETERS, void** arguments, void** extra) {
  return cuLaunchKernel(function, gx, gy, gz, bx, by, bz, shared, own_stream(stream), arguments,
                        extra);
}

CUresult cuLaunchCooperativeKernel(GRID_PARAMETERS, void** arguments) {
  return METERED(stream, REAL(cuLaunchCooperativeKernel)(function, gx, gy, gz, bx, by, bz, shared,
                                                         stream, arguments));
}

CUresult cuLaunchCooperativeKernel_ptsz(GRID_PARAMETERS, void** arguments) {
  return cuLaunchCooperativeKernel(function, gx, gy, gz, bx, by, bz, shared, own_stream(stream),
                                   arguments);
}

CUresult cuLaunchKernelEx(const CUlaunchConfig* config, CUfunction function, void** arguments,
                          void** extra) {
  CUstream stream = config != NULL ? config->hStream : NULL;
  return METERED(stream, REAL(cuLaunchKernelEx)(config, function, arguments, extra));
}

CUresult cuLaunchKernelEx_ptsz(const CUlaunchConfig* config, CUfunction function, void** arguments,
                               void** extra) {
  CUstream stream = own_stream(config != NULL ? config->hStream : NULL);
  return METERED(stream, REAL(cuLaunchKernelEx_ptsz)(config, function, arguments, extra));
}

CUresult cuGraphLaunch(CUgraphExec graph, CUstream stream) {
  const CUresult result = prepare_graph(graph, stream);
  return result != CUDA_SUCCESS ? result : METERED(stream, REAL(cuGraphLaunch)(graph, stream));
}

CUresult cuGraphLaunch_ptsz(CUgraphExec graph, CUstream stream) {
  return cuGraphLaunch(graph, own_stream(stream));
}

CUresult cuLaunch(CUfunction function) {
  return METERED(NULL, REAL(cuLaunch)(function));
}

CUresult cuLaunchGrid(CUfunction function, int width, int height) {
  return METERED(NULL, REAL(cuLaunchGrid)(function, width, height));
}

CUresult cuLaunchGridAsync(CUfunction function, int width, int height, CUstream stream) {
  return METERED(stream, REAL(cuLaunchGridAsync)(function, width, height, stream));
}

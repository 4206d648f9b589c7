// Launches and captures.
#include <pthread.h>
#include <stdlib.h>

#include "tests/limiter/probe/probe.h"

static CUgraphExec captured;

static CUresult get_kernel(const char* name, CUfunction* kernel) {
  CUmodule module = NULL;
  TRY(cu.cuModuleLoadData(&module, ""));
  return cu.cuModuleGetFunction(kernel, module, name);
}

// The order's word is the call or a kernel's name, and its first number a time in microseconds.
static CUresult launch_once(const struct Order* order, CUstream to) {
  const bool named = says(order, "wait_for_flag") || says(order, "set_flag");
  CUfunction kernel = NULL;
  TRY(get_kernel(named ? order->word : "spin", &kernel));
  unsigned time = order->first * 1000;
  void* arguments[] = {&time};
  const CUlaunchConfig config = {1, 1, 1, 1, 1, 1, 0, .hStream = to};
  if (says(order, "ex")) return cu.cuLaunchKernelEx(&config, kernel, arguments, NULL);
  if (says(order, "cooperative"))
    return cu.cuLaunchCooperativeKernel(kernel, 1, 1, 1, 1, 1, 1, 0, to, arguments);
  if (says(order, "graph")) return cu.cuGraphLaunch(captured, to);
  if (says(order, "oldest")) return cu.cuLaunch(kernel);
  if (says(order, "grid")) return cu.cuLaunchGrid(kernel, 1, 1);
  if (says(order, "grid_async")) return cu.cuLaunchGridAsync(kernel, 1, 1, to);
  TRY(cu.cuLaunchKernel(kernel, 1, 1, 1, 1, 1, 1, 0, to, arguments, NULL));
  return says(order, "synced") ? cu.cuStreamSynchronize(to) : CUDA_SUCCESS;
}

// launch CALL MICROSECONDS COUNT
static CUresult launch(struct Order* order) {
  for (uint64_t count = 0; count < order->second; ++count) TRY(launch_once(order, stream));
  return CUDA_SUCCESS;
}

struct Job {
  struct Order order;
  CUcontext context;
  CUstream stream;
};

static void* keep_launching(void* argument) {
  const struct Job* job = argument;
  cu.cuCtxSetCurrent(job->context);
  CUresult result = CUDA_SUCCESS;
  while (result == CUDA_SUCCESS) result = launch_once(&job->order, job->stream);
  fprintf(stderr, "a launch failed with %d\n", result);
  abort();
  return NULL;
}

// busy CALL MICROSECONDS: another thread launches in the present stream until the program ends
static CUresult busy(struct Order* order) {
  enum { kMostJobs = 4 };
  static struct Job jobs[kMostJobs];
  static int count;
  if (count == kMostJobs) return kMisuse;
  struct Job* job = &jobs[count++];
  *job = (struct Job){.order = *order, .stream = stream};
  TRY(cu.cuCtxGetCurrent(&job->context));
  pthread_t thread = 0;
  return pthread_create(&thread, NULL, keep_launching, job) == 0 ? CUDA_SUCCESS : kMisuse;
}

// stream null|new
static CUresult change_stream(struct Order* order) {
  stream = NULL;
  return says(order, "null") ? CUDA_SUCCESS : cu.cuStreamCreate(&stream, CU_STREAM_NON_BLOCKING);
}

static CUresult synchronize(struct Order* order) {
  (void)order;
  return cu.cuCtxSynchronize();
}

// sleep - MICROSECONDS
static CUresult sleep_a_while(struct Order* order) {
  const struct timespec pause = as_timespec((int64_t)order->first * 1000);
  return nanosleep(&pause, NULL) == 0 ? CUDA_SUCCESS : kMisuse;
}

// capture begin MODE; capture end: the number of nodes. With the null stream, it is the thread's.
static CUresult capture(struct Order* order) {
  CUstream from = stream != NULL ? stream : CU_STREAM_PER_THREAD;
  if (says(order, "begin")) return cu.cuStreamBeginCapture_v2(from, order->first);
  CUgraph graph = NULL;
  TRY(cu.cuStreamEndCapture(from, &graph));
  TRY(cu.cuGraphGetNodes(graph, NULL, &order->reply[0]));
  return cu.cuGraphInstantiateWithFlags(&captured, graph, 0);
}

const struct Command kWorkCommands[] = {{"launch", launch},
                                        {"busy", busy},
                                        {"stream", change_stream},
                                        {"sync", synchronize},
                                        {"capture", capture},
                                        {"sleep", sleep_a_while},
                                        {0}};

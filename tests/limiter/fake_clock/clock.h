// The stand-in's own clock, so that a share of time does not depend on the machine's load.
//
// It is a preloaded library, and takes over in a process that starts CUDA with $FAKE_CLOCK_FILE
// set. Processes that name the same file share the time. Code takes none of it: when every thread
// sleeps, the clock jumps to the first that is due, and wakes that one alone. It moves only while
// some process's main thread sleeps, so it stands still between a test's commands.
//
// No thread may sleep with a lock that another wants, since that other would stop the clock.
#pragma once

#include <stdbool.h>
#include <stdint.h>

// Each is null where the library is not loaded.
#pragma GCC visibility push(default)
__attribute__((weak)) void fake_clock_start(void);
__attribute__((weak)) bool fake_clock_runs(void);
// Exactly so many nanoseconds, where nanosleep wakes late.
__attribute__((weak)) void fake_clock_spend(int64_t time);
// An idle main thread neither stops the clock nor moves it.
__attribute__((weak)) void fake_clock_idle(bool idle);
#pragma GCC visibility pop

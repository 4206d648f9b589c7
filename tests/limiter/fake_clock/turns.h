// The time, and which thread's turn it is, in a file that processes share.
#pragma once

#include <stdbool.h>
#include <stdint.h>

bool attach_clock(const char* path);
int64_t shared_time(void);

// The calling thread is awake from here on, until it sleeps or ends.
void take_seat(bool is_main);
bool is_seated(void);
void set_idle(bool idle);

// With a word, the sleep is as on a futex: none unless it has the value, and `rouse` ends it.
void sleep_for(int64_t time, const int* word, int value);
void rouse(const int* word);

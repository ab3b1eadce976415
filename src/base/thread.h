/* Threads that leave signals to the program's own. */
#pragma once

#include <pthread.h>
#include <stdbool.h>

/* Starts a thread with every signal blocked. `name` has at most 15 bytes. Failure sets errno. */
bool thread_start(pthread_t *thread, const char *name, void *(*run)(void *), void *argument);

/* A condition whose timed waits take clock_timespec. */
void thread_condition_init(pthread_cond_t *condition);

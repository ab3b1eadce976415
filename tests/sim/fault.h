/* Everything that goes wrong on purpose. Each kind of fault is a function and a row in fault.c. */
#pragma once

#include "sim/sim.h"

/* Takes names with commas between. */
bool faults_exist(const char *names);

void faults_begin(struct sim *sim);

/* To a replica that has everything. */
void fault_fail_over(struct sim *sim, int shard);

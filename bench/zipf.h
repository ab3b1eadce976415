/* Draws keys by Zipf rank. Ranks are shuffled, so hot keys are not neighbours. */
#pragma once

#include <stddef.h>
#include <stdint.h>

/* `count` keys from 0 to `keys` - 1, whose ranks no seed changes. NULL without memory. */
int *zipf_draw(int keys, double skew, size_t count, uint64_t seed);

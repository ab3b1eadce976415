/* What each fuzz target defines. It returns 0, and aborts on a broken invariant. */
#pragma once

#include <stddef.h>
#include <stdint.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

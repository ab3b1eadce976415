#include "zipf.h"

#include "base/random.h"

#include <math.h>
#include <stdlib.h>

static int first_reaching(const double *sums, int count, double target)
{
    int low = 0, high = count - 1;
    while (low < high) {
        int middle = low + (high - low) / 2;
        if (sums[middle] < target)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

int *zipf_draw(int keys, double skew, size_t count, uint64_t seed)
{
    struct random random = {1};
    double *sums = calloc((size_t)keys, sizeof *sums);
    int *key_of_rank = calloc((size_t)keys, sizeof *key_of_rank);
    int *draws = sums && key_of_rank ? calloc(count, sizeof *draws) : NULL;
    for (int rank = 0; draws && rank < keys; rank++) {
        sums[rank] = (rank ? sums[rank - 1] : 0) + pow(rank + 1, -skew);
        int64_t other = random_below(&random, rank + 1);
        key_of_rank[rank] = key_of_rank[other];
        key_of_rank[other] = rank;
    }
    random = (struct random){seed};
    for (size_t i = 0; draws && i < count; i++) {
        double uniform = (double)(random_next(&random) >> 11) * 0x1p-53;
        draws[i] = key_of_rank[first_reaching(sums, keys, uniform * sums[keys - 1])];
    }
    free(sums);
    free(key_of_rank);
    return draws;
}

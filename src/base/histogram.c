#include "base/histogram.h"

void histogram_merge(struct histogram *into, const struct histogram *from)
{
    into->count += from->count;
    into->sum += from->sum;
    for (unsigned i = 0; i < HISTOGRAM_BUCKETS; i++)
        into->buckets[i] += from->buckets[i];
}

double histogram_quantile(const struct histogram *histogram, double share)
{
    double rank = share * (double)histogram->count;
    for (unsigned i = 0; i < HISTOGRAM_BUCKETS; i++) {
        double count = (double)histogram->buckets[i], high = (double)histogram_bound(i);
        double low = i > 0 ? high / 2 : 0;
        if (count > 0 && rank <= count)
            return low + (high - low) * rank / count;
        rank -= count;
    }
    return 0;
}

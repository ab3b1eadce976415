#include "server/throttle.h"

#include "base/hash.h"
#include "base/macro.h"

#include <netdb.h>
#include <stdatomic.h>

uint64_t throttle_identify(const struct throttle *throttle, struct text name, int fd)
{
    if (name.size > 0)
        return hash_text(name, throttle->seed) | 1;
    struct sockaddr_storage address;
    socklen_t size = sizeof address;
    char host[NI_MAXHOST] = "";
    if (getpeername(fd, (struct sockaddr *)&address, &size) == 0)
        getnameinfo((struct sockaddr *)&address, size, host, sizeof host, NULL, 0, NI_NUMERICHOST);
    return hash_text(text_of(host), ~throttle->seed) | 1;
}

static struct allowance *find(struct throttle *throttle, uint64_t client, int64_t now_ns)
{
    struct allowance *bucket = throttle->buckets[(client >> 1) % COUNT_OF(throttle->buckets)];
    struct allowance *idle = NULL;
    for (struct allowance *way = bucket; way < bucket + COUNT_OF(throttle->buckets[0]); way++) {
        if (way->client == client)
            return way;
        if (!idle && way->spent_until_ns <= now_ns)
            idle = way;
    }
    if (idle)
        idle->client = client;
    return idle ? idle : bucket;
}

bool throttle_take(struct throttle *throttle, uint64_t client, double per_second, int64_t now_ms)
{
    int64_t now_ns = now_ms * 1000000, cost_ns = (int64_t)(1e9 / per_second);
    struct allowance *own = find(throttle, client, now_ns);
    int64_t before_ns = own->spent_until_ns, after_ns;
    do {
        after_ns = MAX(before_ns, now_ns) + cost_ns;
        if (after_ns - now_ns > MAX(cost_ns, 1000000000))
            return false;
    } while (!atomic_compare_exchange_weak(&own->spent_until_ns, &before_ns, after_ns));
    return true;
}

/*
 * Hit throughput of sw_get with a TTL: the twin of CaffeineGet.java.
 *
 *   library_get ENTRIES
 *
 * Prints a line when the cache is full, with its resident bytes an entry beyond keys and values.
 * Then each line of input, a number of threads, runs one round and prints millions of hits a
 * second.
 */
#include "base/clock.h"
#include "seawall.h"
#include "zipf.h"

#include <err.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum {
    DRAWS = 1 << 22,
    CHUNK = 4096,
    VALUE_SIZE = 100,
    FILL_KEYS = 1000,
    MAX_THREADS = 256,
    ROUND_US = 200000,
};

static const char CONFIG[] = "memory: 4GB\ncaches: {product: {key: 'product:{id}', ttl: 1h}}";

struct key {
    char text[15];
    unsigned char size;
};

struct worker {
    pthread_t thread;
    sw_instance *cache;
    const struct key *stream;
    int at;
    int64_t end_us, hits;
};

static struct key key_of(int id)
{
    char text[32];
    struct key key = {.size = (unsigned char)sprintf(text, "product:%d", id)};
    for (size_t i = 0; i < key.size; i++)
        key.text[i] = text[i];
    return key;
}

static void load(void *context, sw_load *const *loads, size_t count)
{
    static const char value[VALUE_SIZE];
    (void)context;
    for (size_t i = 0; i < count; i++)
        sw_load_found(loads[i], value, sizeof value);
}

static double resident_bytes(void)
{
    long resident, of_files;
    FILE *file = fopen("/proc/self/statm", "r");
    if (!file || fscanf(file, "%*d %ld %ld", &resident, &of_files) != 2)
        errx(1, "cannot read /proc/self/statm");
    fclose(file);
    return (double)((resident - of_files) * sysconf(_SC_PAGESIZE));
}

/* Returns the bytes of the keys and values. */
static double fill(sw_instance *cache, int entries)
{
    double payload = 0;
    struct key texts[FILL_KEYS];
    sw_key keys[FILL_KEYS];
    sw_value values[FILL_KEYS] = {0};
    for (int id = 0; id < entries;) {
        size_t count = 0;
        for (; count < FILL_KEYS && id < entries; count++, id++) {
            texts[count] = key_of(id);
            keys[count] = (sw_key){texts[count].text, texts[count].size};
            payload += texts[count].size + VALUE_SIZE;
        }
        sw_error error;
        if (sw_get_many(cache, keys, count, values, &error) != SW_OK)
            errx(1, "%s", error.message);
    }
    for (size_t i = 0; i < FILL_KEYS; i++)
        sw_value_free(&values[i]);
    return payload;
}

/* The stream is laid out in order, so that reading it costs no cache misses. */
static struct key *make_stream(int entries)
{
    int *draws = zipf_draw(entries, 0.99, DRAWS, 1);
    struct key *stream = calloc(DRAWS, sizeof *stream);
    if (!draws || !stream)
        errx(1, "out of memory");
    for (size_t i = 0; i < DRAWS; i++)
        stream[i] = key_of(draws[i]);
    free(draws);
    return stream;
}

static void *work(void *argument)
{
    struct worker *worker = argument;
    sw_value value = {0};
    for (int at = worker->at; clock_now_us() < worker->end_us; at = (at + CHUNK) % DRAWS) {
        for (const struct key *key = worker->stream + at; key < worker->stream + at + CHUNK;
             key++) {
            if (sw_get(worker->cache, key->text, key->size, &value, NULL) != SW_OK ||
                value.source != SW_FROM_MEMORY || value.size != VALUE_SIZE)
                errx(1, "%.*s was not a hit", key->size, key->text);
        }
        worker->hits += CHUNK;
    }
    sw_value_free(&value);
    return NULL;
}

static double run_round(sw_instance *cache, const struct key *stream, int threads)
{
    struct worker workers[MAX_THREADS];
    int64_t start_us = clock_now_us(), hits = 0;
    for (int i = 0; i < threads; i++) {
        workers[i] = (struct worker){.cache = cache,
                                     .stream = stream,
                                     .at = i * (DRAWS / threads) & -CHUNK,
                                     .end_us = start_us + ROUND_US};
        if (pthread_create(&workers[i].thread, NULL, work, &workers[i]) != 0)
            errx(1, "cannot start a thread");
    }
    for (int i = 0; i < threads; i++) {
        pthread_join(workers[i].thread, NULL);
        hits += workers[i].hits;
    }
    return (double)hits / (double)(clock_now_us() - start_us);
}

int main(int argc, char **argv)
{
    int entries = argc == 2 ? atoi(argv[1]) : 0;
    if (entries < 1 || entries > 10000000)
        errx(2, "usage: library_get ENTRIES, from 1 to 10000000");
    sw_instance *cache;
    sw_error error;
    if (sw_open(&(sw_options){.config_yaml = CONFIG, .load_many = load}, &cache, &error) != SW_OK)
        errx(1, "%s", error.message);
    double empty = resident_bytes(), payload = fill(cache, entries);
    double overhead = (resident_bytes() - empty - payload) / entries;
    struct key *stream = make_stream(entries);

    setlinebuf(stdout);
    printf("overhead_bytes=%.1f\n", overhead);
    for (int threads; scanf("%d", &threads) == 1 && threads >= 1 && threads <= MAX_THREADS;)
        printf("mops=%.2f\n", run_round(cache, stream, threads));
    free(stream);
    sw_close(cache);
    return 0;
}

/* Hands batches to the user's loader. It runs on the origin's threads. */
#include "engine/library.h"

struct sw_load {
    struct load *load;
    const struct cache_config *cache;
    bool ended, failed;
};

const char *sw_load_key(const sw_load *load, size_t *size)
{
    if (size)
        *size = load->load->key.size;
    return load->load->key.data;
}

static void end(sw_load *load, enum load_status status, struct blob *value)
{
    blob_release(load->load->value);
    load->load->status = value || status == LOAD_ABSENT ? status : LOAD_FAILED;
    load->load->value = value;
    load->ended = true;
    load->failed = false;
}

void sw_load_found(sw_load *load, const void *value, size_t size)
{
    if (size <= (size_t)load->cache->max_value_bytes)
        end(load, LOAD_FOUND, blob_copy((struct text){value, size}));
    else
        end(load, LOAD_FAILED,
            blob_printf("the value has %zu bytes, and max_value of cache %s is %lld", size,
                        load->cache->name, (long long)load->cache->max_value_bytes));
}

void sw_load_absent(sw_load *load)
{
    end(load, LOAD_ABSENT, NULL);
}

void sw_load_failed(sw_load *load, const char *cause)
{
    struct error line;
    error_set(&line, "the loader failed: %s", cause ? cause : "it gave no cause");
    end(load, LOAD_FAILED, blob_copy(text_of(line.message)));
    load->failed = true;
}

void library_load(void *context, struct batch *batch)
{
    sw_instance *instance = context;
    const sw_options *options = &instance->options;
    sw_load loads[BATCH_MAX_KEYS], *pointers[BATCH_MAX_KEYS];
    size_t count = 0;
    for (struct load *load = batch->loads; load < batch->loads + batch->count; load++) {
        if (load->status == LOAD_INVALID)
            continue;
        loads[count] = (sw_load){.load = load, .cache = batch->cache};
        pointers[count] = &loads[count];
        count++;
    }

    struct caller *caller = count > 0 ? library_caller(instance) : NULL;
    if (caller) {
        caller->loading = batch;
        if (options->load_many)
            options->load_many(options->context, pointers, count);
        for (size_t i = 0; options->load && i < count; i++)
            options->load(options->context, pointers[i]);
        caller->loading = NULL;
    }
    size_t failures = 0;
    for (size_t i = 0; i < count; i++) {
        if (!loads[i].ended)
            sw_load_failed(&loads[i], caller ? "it gave no result" : "out of memory");
        failures += loads[i].failed;
    }
    batch->status = BATCH_DONE;
    batch->all_failed = failures == batch->count;
}

/* Opening and closing an instance of the library. */
#include "engine/library.h"

#include <stdio.h>
#include <stdlib.h>

const char *sw_version(void)
{
    return SEAWALL_VERSION;
}

const char *sw_status_name(sw_status status)
{
    static const char *const names[] = {
        [SW_OK] = "OK",
        [SW_ABSENT] = "ABSENT",
        [SW_INVALID_KEY] = "INVALIDKEY",
        [SW_OVERLOADED] = "OVERLOADED",
        [SW_UNAVAILABLE] = "UNAVAILABLE",
        [SW_CANNOT_START] = "CANNOTSTART",
    };
    return (size_t)status < COUNT_OF(names) ? names[status] : "UNKNOWN";
}

sw_status library_fail(sw_error *error, sw_status status, struct text cause)
{
    if (error)
        snprintf(error->message, sizeof error->message, "%.*s", (int)cause.size, cause.data);
    return status;
}

/*
 * No destructor frees a caller, as that would race with sw_close. A new thread inherits the one of
 * the dead thread whose identifier it was given.
 */
static struct caller *find_or_make_caller(sw_instance *instance)
{
    LIST_EACH(known, &instance->callers, struct caller, link) {
        if (pthread_equal(known->thread, pthread_self()))
            return known;
    }
    struct caller *caller = calloc(1, sizeof *caller);
    if (!caller || !(caller->reader = engine_reader_open(instance->engine))) {
        free(caller);
        return NULL;
    }
    caller->thread = pthread_self();
    list_append(&instance->callers, &caller->link);
    return caller;
}

struct caller *library_add_caller(sw_instance *instance)
{
    pthread_mutex_lock(&instance->lock);
    struct caller *caller = find_or_make_caller(instance);
    pthread_mutex_unlock(&instance->lock);
    pthread_setspecific(instance->caller_key, caller);
    return caller;
}

static void write_log(void *context, enum log_level level, const char *line)
{
    static const sw_log_level levels[] = {
        [LOG_LEVEL_INFO] = SW_LOG_INFO,
        [LOG_LEVEL_WARNING] = SW_LOG_WARNING,
        [LOG_LEVEL_ERROR] = SW_LOG_ERROR,
    };
    const sw_options *options = context;
    options->log(options->context, levels[level], line);
}

static bool start(sw_instance *instance, struct error *error)
{
    sw_options *options = &instance->options;
    bool has_loader = options->load || options->load_many;
    if (options->config_file && options->config_yaml)
        return FAIL(error, "give config_file or config_yaml, not both");
    if (options->load && options->load_many)
        return FAIL(error, "give load or load_many, not both");
    if (!options->config_file && !options->config_yaml && !has_loader)
        return FAIL(error, "give a configuration, a loader or both");

    struct config_source source = {options->config_file, options->config_yaml, has_loader};
    if (!source.file)
        source = (struct config_source){"config_yaml", source.yaml ? source.yaml : "", has_loader};
    struct config *config = config_load(&source, error);
    if (!config)
        return false;

    instance->loader =
        (struct origin_loader){library_load, instance, options->load ? 1 : BATCH_MAX_KEYS};
    struct engine_options engine = {
        .config = config,
        .log = {options->log ? write_log : NULL, options},
        .loader = has_loader ? &instance->loader : NULL,
        .warms = config->has_own_state_dir,
    };
    /* A load that begins at once must not find the engine missing. */
    pthread_mutex_lock(&instance->lock);
    instance->engine = engine_start(&engine, error);
    pthread_mutex_unlock(&instance->lock);
    return instance->engine != NULL;
}

sw_status sw_open(const sw_options *options, sw_instance **opened, sw_error *error)
{
    sw_instance *instance = malloc(sizeof *instance);
    *opened = NULL;
    if (!instance)
        return library_fail(error, SW_CANNOT_START, TEXT("out of memory"));
    *instance = (sw_instance){.options = *options, .lock = PTHREAD_MUTEX_INITIALIZER};
    list_init(&instance->callers);
    if (pthread_key_create(&instance->caller_key, NULL) != 0) {
        free(instance);
        return library_fail(error, SW_CANNOT_START, TEXT("the process has no thread keys left"));
    }

    struct error cause;
    *opened = instance; /* pinned and warmed keys load at once, and their loader may call it */
    if (start(instance, &cause))
        return SW_OK;
    sw_close(instance);
    *opened = NULL;
    return library_fail(error, SW_CANNOT_START, text_of(cause.message));
}

void sw_close(sw_instance *instance)
{
    if (!instance)
        return;
    if (instance->engine)
        engine_stop(instance->engine);
    LIST_EACH(caller, &instance->callers, struct caller, link)
        free(caller);
    pthread_key_delete(instance->caller_key);
    free(instance);
}

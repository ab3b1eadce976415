/* A configuration; and its first line alone, as each kind of value that has a syntax. */
#include "base/unit.h"
#include "config/address.h"
#include "config/url.h"
#include "fuzz/fuzz.h"

#include <math.h>

static void try_value(char *text)
{
    struct arena arena = {0};
    struct error error;
    struct url url;
    struct address address;
    double amount;
    for (enum unit unit = UNIT_DURATION; unit <= UNIT_SHARE; unit++)
        assert(!unit_parse(unit, text, &amount) || (isfinite(amount) && amount >= 0));
    if (url_parse(&arena, text, &url, &error))
        assert(strlen(url.shown) + (url.password ? strlen(url.password) : 0) <= strlen(text));
    if (address_parse(&arena, text, "/", &address, &error))
        assert(address_equal(&address, &address) && (address.path || address.port));
    arena_free(&arena);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct text input = fuzz_input(data, size);
    char *yaml = fuzz_take_string(&input);
    struct error error;
    struct config *config =
        config_load(&(struct config_source){.file = "fuzz", .yaml = yaml}, &error);
    assert(config || (strncmp(error.message, "fuzz:", 5) == 0 && !strchr(error.message, '\n')));
    config_free(config);
    yaml[strcspn(yaml, "\n")] = '\0';
    try_value(yaml);
    free(yaml);
    return 0;
}

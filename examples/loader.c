/*
 * libseawall in front of a function of your own. With arguments, it reads keys through a
 * configuration file instead:
 *
 *     build/example_loader
 *     build/example_loader seawall.yaml product:42 product:43
 */
#include <seawall.h>
#include <stdio.h>
#include <string.h>

static const char config[] = "caches:\n"
                             "  price:\n"
                             "    key: price:{id}\n"
                             "    params: {id: int}\n"
                             "    ttl: 5m\n";

/* Stands for a database that has one product. */
static void load_price(void *context, sw_load *load)
{
    const char *price = context;
    if (strcmp(sw_load_key(load, NULL), "price:42") == 0)
        sw_load_found(load, price, strlen(price));
    else
        sw_load_absent(load);
}

static void show(sw_instance *cache, const char *key)
{
    sw_value value = {0};
    sw_error error;
    sw_status status = sw_get(cache, key, strlen(key), &value, &error);
    if (status == SW_OK)
        printf("%s = %s (%s)\n", key, value.data, value.source == SW_FROM_MEMORY ? "hit" : "miss");
    else if (status == SW_ABSENT)
        printf("%s does not exist\n", key);
    else
        printf("%s: %s %s\n", key, sw_status_name(status), error.message);
    sw_value_free(&value);
}

int main(int argc, char **argv)
{
    char price[] = "19.99";
    sw_options options = {.config_yaml = config, .load = load_price, .context = price};
    if (argc > 1)
        options = (sw_options){.config_file = argv[1]};

    sw_instance *cache;
    sw_error error;
    if (sw_open(&options, &cache, &error) != SW_OK) {
        fprintf(stderr, "%s\n", error.message);
        return 1;
    }
    for (int i = 2; i < argc; i++)
        show(cache, argv[i]);

    if (argc == 1) {
        show(cache, "price:42");
        show(cache, "price:42");

        price[1] = '7'; /* write the database first, then invalidate */
        if (sw_invalidate(cache, "price:42", strlen("price:42"), &error) != SW_OK)
            fprintf(stderr, "%s\n", error.message);
        show(cache, "price:42");

        show(cache, "price:43");
        show(cache, "price:abc");
    }
    sw_close(cache);
    return 0;
}

/* Every option there is, and the types and checks that are particular to one table. */
#pragma once

#include "base/buffer.h"
#include "config/option.h"

extern const struct option_table schema_top, schema_origin, schema_cache, schema_param;
extern const struct option_table schema_alerts, schema_breaker, schema_filter, schema_watch,
    schema_tls;

/* top.c */
extern const struct option_type top_origins_type, top_caches_type;
bool top_finish(struct loader *loader, const struct node *map, void *target);

/* The first origin that is the program's loader, added if there is none. NULL after an error. */
const struct origin_config *top_loader_origin(struct loader *loader);

/* alerts.c */
extern const struct option_type alerts_webhook_type, alerts_ratio_type;

/* seeds.c */
extern const struct option_type seeds_type;

/* origin.c */
extern const struct option_type origin_url_type, origin_replicas_type, origin_feed_type;
bool origin_finish(struct loader *loader, const struct node *map, void *target);

/* Adds to a cache's fingerprint what tells this database from others. */
void origin_identify(const struct origin_config *origin, struct buffer *identity);

/* http.c */
extern const struct option_type http_headers_type;

/* Checks and completes what url_parse made of an HTTP origin's URL. */
bool http_finish_url(struct url *url, struct error *error);

/* The same for the same headers in any order. */
uint64_t http_hash_headers(struct strings headers);

/* cache.c */
extern const struct option_type cache_origin_type, cache_refresh_type;
bool cache_finish(struct loader *loader, const struct node *map, void *target);

/* aside.c */
bool aside_check_options(struct loader *loader, const struct node *map, struct cache_config *cache);

/* filter.c */
bool filter_finish(struct loader *loader, const struct node *map, struct cache_config *cache);

/* pin.c */
extern const struct option_type pin_type;

/* pattern.c */
extern const struct option_type pattern_key_type, pattern_params_type, pattern_regex_type;
bool pattern_finish_param(struct loader *loader, const struct node *map, void *target);

/* The placeholder that a map's entry is named after. NULL after an error. */
const struct param_config *pattern_find_param(struct loader *loader,
                                              const struct cache_config *cache,
                                              const struct node *entry);

/* watch.c */
extern const struct option_type watch_list_type, watch_key_type;
bool watch_finish_one(struct loader *loader, const struct node *map, void *target);
bool watch_finish(struct loader *loader, const struct node *map, struct cache_config *cache);

/* The options. A new one is a row here and a field in config.h; then run `./dev docs`. */
#include "config/schema.h"

#define TOP(field) offsetof(struct config, field)
#define ORIGIN(field) offsetof(struct origin_config, field)
#define CACHE(field) offsetof(struct cache_config, field)
#define PARAM(field) offsetof(struct param_config, field)
#define BREAKER(field) offsetof(struct breaker_config, field)
#define FILTER(field) offsetof(struct filter_config, field)
#define ALERTS(field) offsetof(struct alerts_config, field)
#define WATCH(field) offsetof(struct watch_config, field)
#define TLS(field) offsetof(struct tls_files, field)
#define CHOICES(...)      \
    (const char *const[]) \
    {                     \
        __VA_ARGS__, NULL \
    }

/* A type with this offset is given the whole struct, to fill several fields. */
#define WHOLE 0

// clang-format off
static const struct option_row top_rows[] = {
    {"listen", &option_addresses, TOP(listen), .fallback = "127.0.0.1:6380",
     .help = "Where clients connect with the Redis protocol."},
    {"http", &option_addresses, TOP(http), .fallback = "127.0.0.1:6381", .unlimited = "off",
     .help = "Where the dashboard, `/metrics` and `/v1/` are. If the default is taken, the node goes without."},
    {"probes", &option_addresses, TOP(probes), .unlimited = "off",
     .help = "Serves only `/healthz`, `/readyz` and `/metrics`, with no password, TLS or key names."},
    {"password", &option_text, TOP(password),
     .help = "What clients must give. Listening beyond loopback without one is refused."},
    {"tls", &option_section, TOP(tls), .table = &schema_tls,
     .help = "Makes every TCP listener speak TLS only. A reload reads its files again."},
    {"memory", &option_size, TOP(memory_bytes), .fallback = "256MB", .min = "1MB", .max = "4TB",
     .help = "Budget of the memory tier, overhead included."},
    {"client_memory", &option_size, TOP(client_memory_bytes), .fallback = "1GB", .min = "16MB", .max = "4TB",
     .help = "Most that clients' buffers hold together, on top of `memory`. Past it, the largest clients are closed."},
    {"threads", &option_integer, TOP(threads), .min = "1", .max = "256", .unlimited = "auto",
     .shown_fallback = "usable cores, at most 8",
     .help = "Threads that serve clients."},
    {"client_rate", &option_rate, TOP(client_rate), .min = "1/h", .max = "100000000/s", .unlimited = "off",
     .help = "Requests a client may send, by its name or else its address. Invalidations are free."},
    {"audit", &option_rate, TOP(audit_rate), .fallback = "off", .min = "1/h", .max = "10000/s", .unlimited = "off",
     .help = "Rate at which served values are compared with the origin."},
    {"alerts", &option_section, TOP(alerts), .table = &schema_alerts, .shown_fallback = "logged",
     .help = "A webhook's URL, or a map of it and thresholds. Alerts are logged too."},
    {"log_format", &option_choice, TOP(log_format), .fallback = "logfmt", .choices = CHOICES("logfmt", "json"),
     .help = "How each line of the log is written: as `key=value` pairs, or as a JSON object."},
    {"redis", &seeds_type, TOP(redis), .unlimited = "off",
     .help = "The Redis or Valkey that a fleet shares. With none, the node works alone."},
    {"redis_timeout", &option_duration, TOP(redis_timeout_ms), .fallback = "75ms",
     .min = "1ms", .max = "1m",
     .help = "Longest a read or an invalidation waits for Redis before it goes on without."},
    {"passthrough", &option_strings, TOP(passthrough),
     .help = "Globs of keys, such as counters and locks, that go to Redis untouched although they "
             "fit a cache's pattern."},
    {"passthrough_timeout", &option_duration, TOP(passthrough_timeout_ms), .fallback = "6s",
     .min = "250ms", .max = "1h",
     .help = "Longest Redis may stay silent on a client's ordinary command. Scripts, `KEYS` and "
             "blocking commands have no limit."},
    {"namespace", &option_text, TOP(namespace), .fallback = "sw",
     .help = "Prefix of everything that Seawall keeps in Redis. Nodes that share it form a fleet."},
    {"state_dir", &option_path, TOP(state_dir),
     .shown_fallback = "under `$STATE_DIRECTORY`, else `$XDG_STATE_HOME/seawall`",
     .help = "Where the node keeps its hot keys, and notes that invalidations are undelivered. It holds no values. "
             "Each node needs its own; the default is named after `listen` and `namespace`."},
    {"origins", &top_origins_type, WHOLE, .table = &schema_origin,
     .help = "The databases and services, each under a name of your choice."},
    {"caches", &top_caches_type, WHOLE, .table = &schema_cache,
     .help = "The caches, each under a name of your choice."},
    {0},
};

static const struct option_row tls_rows[] = {
    {"certificate", &option_path, TLS(certificate), .required = true,
     .help = "A PEM file: the node's certificate, and then any intermediate ones."},
    {"key", &option_path, TLS(key), .shown_fallback = "in `certificate`",
     .help = "A PEM file with its private key, unencrypted."},
    {"ca", &option_path, TLS(authority),
     .help = "A PEM file of authorities. With it, a client must show a certificate that one signed."},
    {0},
};

static const struct option_row alerts_rows[] = {
    {"webhook", &alerts_webhook_type, ALERTS(webhook), .unlimited = "off",
     .help = "Gets a JSON `POST` when an alert begins, and when it ends. It is never printed."},
    {"window", &option_duration, ALERTS(window_ms), .fallback = "1m", .min = "1s", .max = "1m",
     .help = "The time over which ratios, rates and latencies are taken."},
    {"hit_ratio", &option_share, ALERTS(hit_ratio), .fallback = "80%", .min = "1%", .max = "100%", .unlimited = "off",
     .help = "The least share of a cache's reads that is answered without the origin."},
    {"origin_rate", &option_rate, ALERTS(origin_rate), .fallback = "1000/s", .min = "1/h", .max = "100000000/s",
     .unlimited = "off", .help = "The most queries from this node to one origin."},
    {"latency", &option_duration, ALERTS(latency_ms), .fallback = "500ms", .min = "1ms", .max = "8s", .unlimited = "off",
     .help = "The highest 99th percentile of a cache's reads that Redis or the origin answers."},
    {"redis_latency", &option_duration, ALERTS(redis_latency_ms), .fallback = "50ms", .min = "1ms", .max = "1s",
     .unlimited = "off", .help = "The highest median time that a Redis primary takes to answer."},
    {"redis_memory", &option_share, ALERTS(redis_memory), .fallback = "80%", .min = "1%", .max = "100%", .unlimited = "off",
     .help = "The most that a primary uses of its `maxmemory`, or else of its machine's memory."},
    {"bandwidth", &option_size, ALERTS(bandwidth_bytes), .fallback = "100MB", .min = "1KB", .max = "1TB", .unlimited = "off",
     .help = "The most that a primary reads, or writes, on the network in a second."},
    {"fragmentation", &alerts_ratio_type, ALERTS(fragmentation), .fallback = "1.5", .unlimited = "off",
     .help = "The most memory that a primary occupies for each byte in use, once 64 MB are wasted."},
    {"audit_mismatch", &option_boolean, ALERTS(audit_mismatch), .fallback = "true",
     .help = "Whether a mismatch that the `audit` finds is an alert."},
    {"outage", &option_boolean, ALERTS(outage), .fallback = "true",
     .help = "Whether a lost primary, or an origin's open breaker, is an alert."},
    {0},
};

static const struct option_row origin_rows[] = {
    {"url", &origin_url_type, WHOLE, .required = true,
     .help = "The database's primary, or a service's `http://` or `https://` address and base path."},
    {"replicas", &origin_replicas_type, WHOLE,
     .help = "Replicas of a PostgreSQL or MySQL primary. Each is used while its measured lag is under "
             "`double_delete`. A URL with no user or no database has the primary's."},
    {"headers", &http_headers_type, ORIGIN(headers),
     .help = "Sent with every request to an HTTP origin. Their values are never printed."},
    {"ca_file", &option_path, ORIGIN(ca_file), .shown_fallback = "the system's",
     .help = "The certificate authorities that an `https://` origin is verified against."},
    {"connections", &option_integer, ORIGIN(connections), .fallback = "10",
     .min = "1", .max = "1024",
     .help = "Most queries in flight from this node. The working limit adapts below it."},
    {"rate", &option_rate, ORIGIN(rate), .min = "1/h", .max = "100000000/s",
     .unlimited = "off",
     .help = "Most queries a second from this node."},
    {"fleet_rate", &option_rate, ORIGIN(fleet_rate), .min = "1/h", .max = "100000000/s",
     .unlimited = "off",
     .help = "Most queries a second from the fleet, shared by the last known count of its nodes."},
    {"breaker", &option_section, ORIGIN(breaker), .table = &schema_breaker, .shown_fallback = "on",
     .help = "Stops queries while the origin fails. `on`, `off`, or a map of thresholds."},
    {"timeout", &option_duration, ORIGIN(timeout_ms), .fallback = "1s", .min = "1ms", .max = "1h",
     .help = "Longest one query may run."},
    {"double_delete", &option_duration, ORIGIN(double_delete_ms), .fallback = "1s",
     .min = "0s", .max = "1h",
     .help = "What is loaded this soon after an invalidation is invalidated again when the window "
             "ends. Covers a `DEL` that is sent before the commit."},
    {"feed", &origin_feed_type, WHOLE, .fallback = "false",
     .help = "Follow the database's own log of changes, so that writes need no `DEL`. `true`, or "
             "the same database's URL with other credentials."},
    {0},
};

static const struct option_row cache_rows[] = {
    {"key", &pattern_key_type, WHOLE, .required = true,
     .help = "The keys that it answers, such as `product:{id}` or `stock:{shop}:{sku}`."},
    {"mode", &option_choice, CACHE(mode), .fallback = "read-through",
     .choices = CHOICES("read-through", "aside"),
     .help = "`aside`: the application keeps its own `GET`, load and `SET`, and the values stay in Redis. "
             "It takes only `key`, `ttl`, `jitter`, `wait`, `double_delete`, `deadline`, `max_unconfirmed`, "
             "`max_value` and `sensitive`."},
    {"wait", &option_duration, CACHE(wait_ms), .fallback = "0s", .min = "0s", .max = "20s",
     .help = "For `aside`: after one reader has been told nil, the others are held up to this long for its `SET`."},
    {"double_delete", &option_duration, CACHE(double_delete_ms), .fallback = "0s", .min = "0s", .max = "1h",
     .help = "For `aside`: a deleted key is deleted again after this long."},
    {"origin", &cache_origin_type, CACHE(origin), .shown_fallback = "required",
     .help = "One of `origins`. A program with a loader may leave it out."},
    {"table", &option_text, CACHE(table),
     .help = "The table to read. The key's placeholders name its columns."},
    {"columns", &option_strings, CACHE(columns), .shown_fallback = "all",
     .help = "Which of the table's columns make the row, in order."},
    {"query", &option_text, CACHE(query),
     .help = "Instead of `table`: any SELECT, in which `{id}` is bound as a parameter."},
    {"path", &option_text, CACHE(path),
     .help = "What to ask an HTTP origin for, such as `/products/{id}` or `/stock?sku={sku}`."},
    {"params", &pattern_params_type, WHOLE, .table = &schema_param,
     .help = "What each placeholder may be: `{id: int}` or `{id: {type: int, min: 1}}`."},
    {"rows", &option_choice, CACHE(rows), .fallback = "one", .choices = CHOICES("one", "many"),
     .help = "`many` gives a JSON array in the query's order (a table's: by primary key), and `[]` "
             "for none. With `one`, two rows are an error."},
    {"value", &option_text, CACHE(value), .shown_fallback = "the row as JSON",
     .help = "The one column whose bytes are the value."},
    {"watch", &watch_list_type, CACHE(watch), .table = &schema_watch, .unlimited = "off",
     .shown_fallback = "the cache's `table`",
     .help = "Which tables' changes the origin's feed maps to which keys, besides the cache's own."},
    {"ttl", &option_duration, CACHE(ttl_ms), .fallback = "10m",
     .min = "1ms", .max = "3650d", .unlimited = "never",
     .help = "Upper bound on a value's age, from the start of its load."},
    {"jitter", &option_share, CACHE(jitter), .fallback = "10%", .min = "0%", .max = "100%",
     .unlimited = "off",
     .help = "Shortens each entry's life by a random part of `ttl`, up to this much, so that keys "
             "loaded together do not expire together. For `aside` it shortens the expiry times that "
             "clients give, and is off unless set."},
    {"refresh", &cache_refresh_type, CACHE(refresh), .fallback = "80%", .unlimited = "off",
     .help = "A read past this age, or this share of the entry's life, is answered at once and "
             "starts one background reload."},
    {"absent_ttl", &option_duration, CACHE(absent_ttl_ms), .fallback = "60s",
     .min = "0s", .max = "3650d",
     .help = "How long \"no such row\" is remembered, though never for longer than `ttl`. "
             "With `0s` it is not remembered."},
    {"stale_if_error", &option_duration, CACHE(stale_if_error_ms), .fallback = "0s",
     .min = "0s", .max = "3650d",
     .help = "How long past `ttl` a value may be served while the origin fails or is overloaded."},
    {"fallback", &option_any_text, CACHE(fallback),
     .help = "A fixed value for when nothing else can answer. It is never stored. Quote JSON."},
    {"deadline", &option_duration, CACHE(deadline_ms), .fallback = "2s", .min = "1ms", .max = "1h",
     .help = "Longest a read waits."},
    {"max_unconfirmed", &option_duration, CACHE(max_unconfirmed_ms), .fallback = "5s",
     .min = "1ms", .max = "3650d",
     .help = "A node that has not confirmed for this long that it hears every invalidation reloads "
             "before it answers."},
    {"consistency", &option_choice, CACHE(consistency), .fallback = "eventual",
     .choices = CHOICES("eventual", "strict"),
     .help = "`strict`: every read is confirmed at Redis or the origin, there is no memory copy, "
             "stale value or fallback, and `DEL` fails if Redis did not take it."},
    {"filter", &option_section, CACHE(filter), .table = &schema_filter, .shown_fallback = "auto",
     .help = "The Bloom filter of the keys that exist: its `mode` alone, or a map."},
    {"rate", &option_rate, CACHE(rate), .min = "1/h", .max = "100000000/s",
     .unlimited = "off",
     .help = "Most keys a second that this node loads for this cache."},
    {"pin", &pin_type, WHOLE, .unlimited = "off",
     .help = "Keys that are loaded at start, never evicted, and reloaded at `refresh` and when they "
             "are invalidated. `hot` pins whatever is hot."},
    {"on_write", &option_choice, CACHE(on_write), .fallback = "error",
     .choices = CHOICES("error", "invalidate"),
     .help = "`invalidate` treats a `SET` as a `DEL`, for code that still fills the cache itself."},
    {"sensitive", &option_boolean, CACHE(sensitive), .fallback = "false",
     .help = "Its keys appear in no message, log, report or file."},
    {"compress", &option_size, CACHE(compress_bytes), .fallback = "1KB",
     .min = "0B", .max = "1GB", .unlimited = "off",
     .help = "Values from this size up are compressed in Redis."},
    {"max_value", &option_size, CACHE(max_value_bytes), .fallback = "16MB",
     .min = "1B", .max = "512MB",
     .help = "A larger value is an error."},
    {0},
};

static const struct option_row param_rows[] = {
    {"type", &option_choice, PARAM(type), .choices = CHOICES("auto", "text", "int", "uuid"),
     .fallback = "auto",
     .help = "`auto` takes the type from the database's schema, and is otherwise `text`."},
    {"min", &option_integer, PARAM(min), .help = "The least value. It implies `int`."},
    {"max", &option_integer, PARAM(max), .help = "The greatest value. It implies `int`."},
    {"max_length", &option_integer, PARAM(max_length), .min = "1", .max = "4096",
     .help = "Most characters in the value."},
    {"pattern", &pattern_regex_type, WHOLE,
     .help = "A Perl-compatible regular expression that the whole value must match."},
    {0},
};

static const struct option_row breaker_rows[] = {
    {"enabled", &option_boolean, BREAKER(enabled), .fallback = "true",
     .help = "Whether there is a breaker."},
    {"failures", &option_share, BREAKER(failures), .fallback = "50%", .min = "1%", .max = "100%",
     .help = "It opens when this share of the latest queries have failed or been slow."},
    {"min_queries", &option_integer, BREAKER(min_queries), .fallback = "10", .min = "1", .max = "32",
     .help = "It judges by no fewer queries than this, and no more than twice as many."},
    {"slow", &option_duration, BREAKER(slow_ms), .min = "1ms", .max = "1h", .unlimited = "off",
     .shown_fallback = "90% of `timeout`", .help = "A query that takes this long is slow."},
    {"pause", &option_duration, BREAKER(pause_ms), .fallback = "1s", .min = "1ms", .max = "1h",
     .help = "How long it waits before each probe."},
    {0},
};

static const struct option_row filter_rows[] = {
    {"mode", &option_choice, FILTER(mode), .fallback = "auto",
     .choices = CHOICES("auto", "on", "trusted", "off"),
     .help = "`auto` builds it when absent keys become frequent, and `on` at start. `trusted` is "
             "`on`, with your word that every insert is followed by `DEL`."},
    {"capacity", &option_integer, FILTER(capacity), .min = "1", .max = "100000000000",
     .shown_fallback = "twice the keys", .help = "Keys to size it for. It grows past them."},
    {"error_rate", &option_share, FILTER(error_rate), .fallback = "0.1%",
     .min = "0.0001%", .max = "50%", .help = "The share of absent keys that a full one lets by."},
    {"keys", &option_text, FILTER(keys), .shown_fallback = "from `table`",
     .help = "A SELECT of every key that exists, with a column for each placeholder in turn."},
    {"origin", &cache_origin_type, FILTER(origin), .shown_fallback = "the cache's",
     .help = "The database that `keys` runs on."},
    {0},
};

static const struct option_row watch_rows[] = {
    {"table", &option_text, WATCH(table), .shown_fallback = "required",
     .help = "A table that the cache's values depend on."},
    {"key", &watch_key_type, WATCH(key), .shown_fallback = "columns named as the placeholders",
     .help = "The table's column for each placeholder: `{id: product_id}`."},
    {"keys", &option_text, WATCH(keys),
     .help = "Instead of `key`: a SELECT of the keys that a changed row affects, with a column for "
             "each placeholder. In it, `{id}` is that row's column `id`."},
    {"clear", &option_boolean, WATCH(clear), .fallback = "false",
     .help = "Instead of `key`: any change clears the cache."},
    {"columns", &option_strings, WATCH(columns), .shown_fallback = "all",
     .help = "An update that changes none of these, and no key, is ignored."},
    {0},
};
// clang-format on

const struct option_table schema_top = {"top-level", top_rows, top_finish};
const struct option_table schema_tls = {"tls", tls_rows, NULL};
const struct option_table schema_alerts = {"alerts", alerts_rows, NULL};
const struct option_table schema_origin = {"origin", origin_rows, origin_finish};
const struct option_table schema_cache = {"cache", cache_rows, cache_finish};
const struct option_table schema_param = {"placeholder", param_rows, pattern_finish_param};
const struct option_table schema_breaker = {"breaker", breaker_rows, NULL};
const struct option_table schema_filter = {"filter", filter_rows, NULL};
const struct option_table schema_watch = {"watch", watch_rows, watch_finish_one};

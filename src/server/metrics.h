/* The server's own figures, declared once: X(name, kind, help). The names are Redis's, if any. */
#pragma once

#include <stdatomic.h>
#include <stdint.h>

#define SERVER_METRICS(X)                                                                       \
    X(connected_clients, GAUGE, "Open client connections.")                                     \
    X(total_connections_received, COUNTER, "Connections accepted.")                             \
    X(rejected_connections, COUNTER, "Connections refused at the limit on clients.")            \
    X(listener_pauses, COUNTER, "Times that new clients had to wait for a free descriptor.")    \
    X(client_memory_bytes, GAUGE, "Bytes in clients' buffers.")                                 \
    X(evicted_clients, COUNTER, "Clients closed to stay within client_memory.")                 \
    X(total_commands_processed, COUNTER, "Commands received.")                                  \
    X(http_requests, COUNTER, "HTTP requests received.")                                        \
    X(total_error_replies, COUNTER, "Replies that were errors.")                                \
    X(total_net_input_bytes, COUNTER, "Bytes read from clients.")                               \
    X(total_net_output_bytes, COUNTER, "Bytes written to clients.")                             \
    X(acl_access_denied_auth, COUNTER, "Wrong passwords.")                                      \
    X(throttled_requests, COUNTER, "Requests refused by client_rate.")                          \
    X(passthrough_connections, GAUGE, "Open connections to Redis for clients' commands.")       \
    X(passthrough_commands, COUNTER, "Commands sent on to Redis.")                              \
    X(passthrough_failures, COUNTER, "Of those, the ones that Redis did not answer.")           \
    X(lost_unlinks, COUNTER, "Plain keys left in Redis, as too many waited for it to be back.") \
    X(protocol_errors, COUNTER, "Clients closed for a malformed or oversized request.")         \
    X(oversized_replies, COUNTER, "Commands refused for the size of their reply.")              \
    X(oversized_transactions, COUNTER, "Commands refused for the size of their transaction.")   \
    X(aside_hits, COUNTER, "Reads of aside caches answered from a memory copy.")                \
    X(aside_misses, COUNTER, "Reads of aside caches that waited for a fetch.")                  \
    X(aside_fetches, COUNTER, "Keys of aside caches read from Redis for those.")                \
    X(aside_wait_timeouts, COUNTER, "Held reads that got nil when their wait was over.")        \
    X(aside_changes, COUNTER, "Changed keys that client tracking has reported.")                \
    X(aside_resets, COUNTER, "Times that every copy was dropped, as tracking began or broke.")  \
    X(aside_tracking, GAUGE, "1 while every primary is tracked, so that copies are kept.")      \
    X(aside_second_deletes, COUNTER, "Keys deleted again for double_delete.")                   \
    X(aside_early_deletes, COUNTER, "Second deletes sent early for lack of room.")              \
    X(aside_lost_deletes, COUNTER, "Second deletes that Redis never took.")                     \
    X(failed_tls_handshakes, COUNTER, "Clients closed before their TLS handshake ended.")       \
    X(log_dropped_lines, COUNTER, "Log lines dropped for their rate, or for a full pipe.")      \
    X(browser_requests, COUNTER, "Clients closed for speaking HTTP.")                           \
    X(client_query_buffer_limit_disconnections, COUNTER,                                        \
      "Clients closed for sending too much while they read nothing.")

#define SERVER_METRIC_NAME(name, kind, help) METRIC_##name,

enum server_metric {
    SERVER_METRICS(SERVER_METRIC_NAME) SERVER_METRIC_COUNT
};

/* One thread's share of the figures. Only that thread writes it, so adding takes no bus lock. */
struct tally {
    _Atomic uint64_t values[SERVER_METRIC_COUNT];
};

/* Returns the thread's new total. */
static inline uint64_t tally_add(struct tally *tally, enum server_metric metric, int64_t amount)
{
    _Atomic uint64_t *value = &tally->values[metric];
    uint64_t sum = atomic_load_explicit(value, memory_order_relaxed) + (uint64_t)amount;
    atomic_store_explicit(value, sum, memory_order_relaxed);
    return sum;
}

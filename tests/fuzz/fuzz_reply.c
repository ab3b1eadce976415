/*
 * Redis's replies: the scanner finds the same end however they are cut, and so does the reader.
 * After a first byte that chooses one, a whole reply goes to a reader of what it means.
 */
#include "fuzz/fuzz.h"
#include "redis/topology_parts.h"
#include "server/proxy/signature.h"

#include <event2/event.h>

/* The event loop never runs, so no server that a reply names is ever dialled. */
static void learn_topology(struct text reply)
{
    static struct event_base *base;
    struct endpoint seed = {"127.0.0.1", 1}, target;
    struct redis_settings settings = {.seeds = &seed, .seed_count = 1};
    struct log log = {0};
    struct error error;
    if (!base)
        base = event_base_new();
    struct topology *topology = topology_create(base, &settings, &log, NULL, NULL);
    struct peer *from = topology_server(topology, &seed);
    sentinel_role.learn(from, reply, &error);
    cluster_learn_map(topology, from, reply);
    cluster_redirect(topology, from, reply_next(&reply).text, reply.size % 2, &target);

    unsigned slots = 0;
    LIST_EACH(peer, &topology->servers, struct peer, link)
        slots += peer->slot_count;
    assert(slots <= SLOT_COUNT);
    topology_destroy(topology);
}

/* A reply to COMMAND, and after it the words of a command. */
static void find_keys(struct text reply, struct text rest)
{
    struct signatures signatures = {0};
    struct buffer keys = {0};
    struct text words[8];
    size_t count = 0;
    while (count < COUNT_OF(words) && (words[count] = reply_next(&rest).text).size > 0)
        count++;
    if (signatures_learn(&signatures, reply) && count > 0)
        signature_find_keys(signature_find(&signatures, words, count), words, count, &keys);
    buffer_free(&keys);
    signatures_free(&signatures);
}

static size_t scan(struct text input, size_t cut, int64_t count)
{
    struct reply_scanner whole = {.missing = count}, pieces = whole;
    enum reply_progress progress = reply_scan(&whole, input);
    enum reply_progress again = reply_scan(&pieces, (struct text){input.data, cut});
    if (again == REPLY_PARTIAL)
        again = reply_scan(&pieces, input);
    assert(progress == again && (progress != REPLY_WHOLE || whole.size == pieces.size));
    return progress == REPLY_WHOLE ? whole.size : 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct text input = fuzz_input(data, size);
    uint8_t reader = fuzz_take_byte(&input);
    if (input.size == 0)
        return 0;
    size_t cut = data[size - 1] % input.size, first = scan(input, cut, 1);
    for (struct text rest = input; reply_next(&rest).type;)
        assert(fuzz_lies_in(rest, input));
    if (first == 0)
        return 0;

    struct text rest = input, reply = reply_take(&rest);
    assert(reply.size == first);
    if (reader == 'T')
        learn_topology((struct text){input.data, MAX(first, scan(input, cut, 2))});
    if (reader == 'C')
        find_keys(reply, rest);
    return 0;
}

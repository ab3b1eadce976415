/* All that the simulator prints: traces, violations and counts. */
#include "sim/sim.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <unistd.h>

void report_trace(const struct sim *sim, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    printf("%6" PRId64 "  ", sim->now_ms);
    vprintf(format, arguments);
    putchar('\n');
    va_end(arguments);
}

/* Enough of a random number to tell it from the others in a trace. */
static unsigned brief(uint64_t number)
{
    return (unsigned)(number & 0xffff);
}

static void describe_state(struct buffer *line, const struct state_op *state)
{
    buffer_printf(line, "%.*s%s%s", (int)state->cache.size,
                  state->cache.size ? state->cache.data : "", state->repair ? "repair" : "",
                  state->vouched ? " vouched" : "");
    buffer_printf(line, " log=%04x/%" PRIu64 " clears=%" PRIu64 " base=%04x",
                  brief(state->last.epoch), state->last.sequence, state->clears,
                  brief(state->base));
    for (size_t i = 0; i < state->generation_count; i++)
        buffer_printf(line, ",%04x", brief(state->generations[i].generation));
}

static void describe(struct buffer *line, const struct shared_op *op)
{
    if (op->kind <= SHARED_FILL) {
        const struct entry_op *entry = OP_AS(entry_op, op);
        buffer_printf(line, "%s tag=%04x token=%04x window=%" PRId64 " life=%" PRId64 " %s%.9s",
                      TEXT_SHOW(entry->key), brief(entry->tag), brief(entry->token),
                      entry->window_ms, entry->value.life_ms, entry->leased ? "leased " : "",
                      entry->value.kind == SHARED_ABSENT
                          ? "absent"
                          : TEXT_SHOW(text_of(blob_text(entry->value.bytes).data)));
    } else if (op->kind == SHARED_INVALIDATE) {
        const struct invalidate_op *own = OP_AS(invalidate_op, op);
        buffer_printf(line, "%s%s", own->erase ? "erase " : "", own->append ? "append " : "");
        for (size_t i = 0; i < own->count; i++)
            buffer_printf(line, "%s window=%" PRId64 " ", TEXT_SHOW(own->keys[i].key),
                          own->keys[i].window_ms);
    } else if (op->kind == SHARED_FOLLOW) {
        const struct follow_op *follow = OP_AS(follow_op, op);
        buffer_printf(line, "after %04x/%" PRIu64 ":", brief(follow->after.epoch),
                      follow->after.sequence);
        for (size_t i = 0; i < follow->count; i++)
            buffer_printf(line, " %" PRIu64 "=%s", follow->records[i].position.sequence,
                          TEXT_SHOW(follow->records[i].name));
    } else if (op->kind == SHARED_WITNESS) {
        const struct witness_op *witness = OP_AS(witness_op, op);
        buffer_printf(line, "%u %s clears=%" PRIu64 "%s", witness->index,
                      witness->write ? "write" : "read", witness->clears,
                      witness->intact ? " intact" : "");
    } else if (op->kind == SHARED_ROLL) {
        buffer_printf(line, "nodes=%u", OP_AS(roll_op, op)->nodes);
    } else {
        describe_state(line, OP_AS(state_op, op));
    }
}

void report_op(const struct sim *sim, const struct node *node, const struct shared_op *op,
               const char *fate)
{
    static const char *const kinds[] = {
        [SHARED_GET] = "GET",     [SHARED_LEASE] = "LEASE",           [SHARED_RENEW] = "RENEW",
        [SHARED_FILL] = "FILL",   [SHARED_INVALIDATE] = "INVALIDATE", [SHARED_SYNC] = "SYNC",
        [SHARED_CLEAR] = "CLEAR", [SHARED_FOLLOW] = "FOLLOW",         [SHARED_WITNESS] = "WITNESS",
        [SHARED_ROLL] = "ROLL",
    };
    static const char *const statuses[] = {"ok", "refused", "failed"};
    if (!sim->plan->trace)
        return;
    struct buffer line = {0};
    describe(&line, op);
    report_trace(sim, "n%d   %s %s %s: %s", node->index, kinds[op->kind], fate,
                 statuses[op->status], buffer_string(&line));
    buffer_free(&line);
}

void report_violation(const struct sim *sim, const char *check, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    printf("seed %" PRIu64 " violates %s at %" PRId64 " ms: ", sim->seed, check, sim->now_ms);
    vprintf(format, arguments);
    printf("\nTo replay it, add: --first %" PRIu64 " --count 1 --trace\n", sim->seed);
    va_end(arguments);
    fflush(stdout);
    _exit(1); /* a leak report on the abandoned run would bury the message */
}

void report_count(struct sim *sim, const char *group, const char *name, uint64_t count)
{
    struct count *slots = sim->tallies->slots;
    size_t at = random_mix((uintptr_t)name) % COUNT_OF(sim->tallies->slots);
    while (slots[at].name && (slots[at].name != name || slots[at].group != group))
        at = (at + 1) % COUNT_OF(sim->tallies->slots);
    slots[at] = (struct count){group, name, slots[at].count + count};
}

static int compare_tallies(const void *left, const void *right)
{
    const struct count *a = left, *b = right;
    if (!a->name || !b->name)
        return !a->name - !b->name;
    return strcmp(a->group, b->group) ? strcmp(a->group, b->group) : strcmp(a->name, b->name);
}

void report_tallies(struct tallies *tallies)
{
    qsort(tallies->slots, COUNT_OF(tallies->slots), sizeof *tallies->slots, compare_tallies);
    for (const struct count *tally = tallies->slots; tally->name; tally++)
        printf("%12" PRIu64 "  %-6s %s\n", tally->count, tally->group, tally->name);
}

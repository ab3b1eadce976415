/* Sampling of the reads that go on to Redis. For the client's worker. */
#pragma once

#include "core/key.h"
#include "insight/sampler.h"
#include "server/proxy/order.h"

/* What is needed to judge the reply: as many of the command's keys as fit. */
struct sample_note {
    uint32_t weight;
    uint16_t size;
    bool is_list;            /* the reply has an element for each key */
    bool is_value;           /* a string in the reply is the key's whole value */
    char keys[KEY_MAX_SIZE]; /* each after its size, in two bytes */
};

/* Counts the keys that a command reads. Returns the part of `note` to keep, which may be empty. */
struct text sample_command(const struct order *order, uint32_t weight, struct sample_note *note);

/* Finds misses and big values in as much of the reply as has come. */
void sample_reply(struct sampler *sampler, const char *note, struct text reply);

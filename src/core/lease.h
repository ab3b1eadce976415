/*
 * A flight's steps at the shared tier: read the entry, else take its lease or wait for whoever has
 * it, and fill it. Whenever Redis fails, the flight goes on to the origin without a lease.
 */
#pragma once

#include "core/flight.h"

/* Reads the entry, as soon as and if this node may. */
void lease_begin(struct flight *flight);

/* A round has ended: strict reads that waited for it go on. */
void lease_confirm_reads(struct core *core);

/* Offers the flight's value to Redis, then delivers it. */
void lease_fill(struct flight *flight, struct blob *value, int64_t life_ms);

int64_t lease_renewal_ms(const struct flight *flight);

/* These two do nothing for a flight without a lease. */
void lease_renew(struct flight *flight);
void lease_release(struct flight *flight);

uint64_t lease_new_token(struct core *core);

/* Nothing waits for the answer: if the lease is lost, the fill is refused. */
void lease_send_renewal(struct core *core, struct text key, uint64_t token, int64_t length_ms);

/*
 * Reads or writes all of a cluster's witnesses (shared.h). A clear is answered only once every
 * witness has its count. So after the log's shard has failed over, a witness on a shard that has
 * not tells whether a clear was lost; if none was, the other shards' entries stay good.
 */
#pragma once

#include "core/shared.h"

struct witness_poll;
typedef void witness_done(struct core *core, struct witness_poll *poll);

struct witness_poll {
    struct witness_op ops[SHARED_WITNESSES];
    unsigned open;
    witness_done *done;

    bool failed;     /* some witness did not answer */
    bool intact;     /* some witness can vouch */
    uint64_t clears; /* the highest count */
};

void witness_read(struct core *core, struct witness_poll *poll, witness_done *done);
void witness_write(struct core *core, struct witness_poll *poll, uint64_t clears,
                   witness_done *done);

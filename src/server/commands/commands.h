/*
 * The commands, a file for each group. To add one, write its function and its row in that file.
 * They run on the client's worker.
 */
#pragma once

#include "server/command.h"
#include "server/session.h"

extern const struct command read_commands[], invalidation_commands[], transaction_commands[],
    connection_commands[], server_commands[];

void command_info(const struct call *call);
void command_report(const struct call *call);
void command_scanned(const struct call *call);

bool transaction_refuse_oversize(const struct call *call);
void transaction_queue(const struct call *call);
void transaction_replay(const struct call *call); /* begins the reply to EXEC */
void transaction_discard(struct transaction *transaction);

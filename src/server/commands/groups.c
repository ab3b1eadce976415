/* The groups of commands, in the order of the manual. */
#include "server/commands/commands.h"

const struct command_group command_groups[] = {
    {"Reading", read_commands},
    {"Invalidation", invalidation_commands},
    {"Transactions", transaction_commands},
    {"Connection", connection_commands},
    {"Server", server_commands},
    {0},
};

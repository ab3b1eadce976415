#include "origin/postgres/link.h"

#include "base/buffer.h"

#include <poll.h>

enum {
    MAX_OPTIONS = 48,
    OWN_OPTIONS = 9,
};

bool postgres_link_check_url(const struct url *url, struct error *error)
{
    if (url->option_names.count > MAX_OPTIONS)
        return FAIL(error, "the URL has more than %d options", MAX_OPTIONS);
    PQconninfoOption *options = PQconninfoParse("", NULL);
    bool valid = options || FAIL(error, "out of memory");
    for (size_t i = 0; valid && i < url->option_names.count; i++) {
        const PQconninfoOption *option = options;
        while (option->keyword && strcmp(option->keyword, url->option_names.items[i]) != 0)
            option++;
        valid = option->keyword ||
                FAIL(error, "a postgres URL has no option '%s'", url->option_names.items[i]);
    }
    PQconninfoFree(options);
    return valid;
}

struct settings {
    const char *names[MAX_OPTIONS + OWN_OPTIONS], *values[MAX_OPTIONS + OWN_OPTIONS];
    size_t count;
};

static void set(struct settings *settings, const char *name, const char *value)
{
    settings->names[settings->count] = name;
    settings->values[settings->count++] = value;
}

static PGconn *start(const struct url *url, const char *replication)
{
    struct buffer hosts = {0}, ports = {0};
    for (size_t i = 0; i < url->hosts.count; i++) {
        const struct address *host = &url->hosts.items[i];
        buffer_printf(&hosts, "%s%s", i ? "," : "", host->path ? host->path : host->host);
        buffer_printf(&ports, "%s%.0u", i ? "," : "", host->port); /* 0 is left empty */
    }
    /* libpq passes over an empty value, and of two with one name takes the later. */
    struct settings settings = {0};
    set(&settings, "host", buffer_string(&hosts));
    set(&settings, "port", buffer_string(&ports));
    set(&settings, "user", url->user);
    set(&settings, "password", url->password);
    set(&settings, "dbname", url->path);
    set(&settings, "fallback_application_name", "seawall");
    for (size_t i = 0; i < url->option_names.count; i++)
        set(&settings, url->option_names.items[i], url->option_values.items[i]);
    set(&settings, "client_encoding", "UTF8");
    set(&settings, "replication", replication);

    PGconn *connection = hosts.failed || ports.failed
                             ? NULL
                             : PQconnectStartParams(settings.names, settings.values, 0);
    buffer_free(&hosts);
    buffer_free(&ports);
    return connection;
}

static void ignore_notice(void *context, const char *message)
{
    (void)context;
    (void)message;
}

/* The cause, without the address that libpq puts before it and the advice on the lines after. */
static void explain(const PGconn *connection, struct error *error)
{
    const char *cause = PQerrorMessage(connection);
    for (const char *later; (later = strstr(cause, " failed: "));)
        cause = later + strlen(" failed: ");
    if (strncmp(cause, "FATAL:  ", strlen("FATAL:  ")) == 0)
        cause += strlen("FATAL:  ");
    error_set(error, "%.*s", (int)strcspn(cause, "\n"), cause);
}

PGconn *postgres_link_open(const struct url *url, const char *replication, struct watch *watch,
                           struct error *error)
{
    PGconn *connection = start(url, replication);
    if (!connection) {
        error_set(error, "out of memory");
        return NULL;
    }
    PQsetNoticeProcessor(connection, ignore_notice, NULL);
    PostgresPollingStatusType status = PGRES_POLLING_WRITING;
    while (
        PQstatus(connection) != CONNECTION_BAD && status != PGRES_POLLING_OK &&
        watch_wait(watch, PQsocket(connection), status == PGRES_POLLING_READING ? POLLIN : POLLOUT))
        status = PQconnectPoll(connection);
    if (status == PGRES_POLLING_OK)
        return connection;

    if (PQstatus(connection) == CONNECTION_BAD)
        explain(connection, error);
    else
        error_set(error, "%m");
    PQfinish(connection);
    return NULL;
}

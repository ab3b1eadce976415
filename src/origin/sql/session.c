#include "origin/sql/session.h"

#include "base/clock.h"
#include "base/hash.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

enum {
    /* The server's own timeout gets the first chance, as it leaves the connection usable. */
    GRACE_MS = 50,
    KEPT_SCRATCH_BYTES = 1 << 16,
};

bool sql_fail(struct sql_session *session, enum sql_failure failure, const char *code,
              const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    error_vset(&session->error, format, arguments);
    va_end(arguments);
    if (failure == SQL_TIMED_OUT)
        error_set(&session->error, "the query timed out after %" PRId64 "ms: %s",
                  session->timeout_ms, session->error.message);
    snprintf(session->code, sizeof session->code, "%s", code ? code : "");
    session->failure = failure;
    return false;
}

bool sql_fail_memory(struct sql_session *session)
{
    return sql_fail(session, SQL_REFUSED, NULL, "out of memory");
}

bool sql_session_is_usable(const struct sql_session *session)
{
    return session->link && session->failure != SQL_BROKEN && session->failure != SQL_TIMED_OUT;
}

struct sql_session *sql_session_create(const struct sql_driver *driver, const struct url *url,
                                       int64_t timeout_ms, struct watchdog *watchdog)
{
    struct sql_session *session = calloc(1, sizeof *session);
    if (!session)
        return NULL;
    session->driver = driver;
    session->url = url;
    session->timeout_ms = timeout_ms;
    watch_init(&session->watch, watchdog);
    session->numbers = newlocale(LC_ALL_MASK, "C", NULL);
    if (session->numbers)
        return session;
    free(session);
    return NULL;
}

/* `link` is NULL while the statements go, which tells the driver to send nothing. */
static void disconnect(struct sql_session *session)
{
    if (session->link)
        session->driver->disconnect(session);
    session->link = NULL;
    while (session->statement_count > 0)
        session->driver->release(session, session->statements[--session->statement_count].handle);
    watch_socket(&session->watch, -1);
}

void sql_session_destroy(struct sql_session *session)
{
    watch_start(&session->watch, clock_now_ms() + GRACE_MS);
    disconnect(session);
    watch_stop(&session->watch);
    buffer_free(&session->scratch);
    freelocale(session->numbers);
    free(session);
}

static bool connect(struct sql_session *session)
{
    session->connects++;
    if (session->driver->connect(session))
        return true;
    if (watch_has_expired(&session->watch))
        error_set(&session->error, "no answer within %" PRId64 "ms", session->timeout_ms);
    return sql_fail(session, SQL_BROKEN, NULL, "cannot connect to %s: %s", session->url->shown,
                    session->error.message);
}

static bool attempt(struct sql_session *session, bool (*work)(void *, struct sql_session *),
                    void *context)
{
    const struct sql_driver *driver = session->driver;
    session->failure = SQL_REFUSED; /* whatever broke earlier work is over */
    if (!session->link && !connect(session)) {
        disconnect(session);
        return false;
    }
    bool done = (!driver->begin || driver->begin(session)) && work(context, session);
    if (session->link && driver->end)
        driver->end(session);

    bool is_broken = !done && session->failure == SQL_BROKEN;
    bool is_cut = watch_has_expired(&session->watch);
    if (is_broken || is_cut)
        disconnect(session);
    if (is_broken && is_cut)
        return sql_fail(session, SQL_TIMED_OUT, NULL, "the server did not answer");
    return done;
}

bool sql_session_work(struct sql_session *session, bool (*work)(void *, struct sql_session *),
                      void *context)
{
    locale_t program_locale = uselocale(session->numbers);
    watch_start(&session->watch, time_add(clock_now_ms(), session->timeout_ms + GRACE_MS));
    bool was_open = session->link != NULL;
    bool done = attempt(session, work, context);
    if (!done && was_open && session->failure == SQL_BROKEN)
        done = attempt(session, work, context);
    watch_stop(&session->watch);
    uselocale(program_locale);
    if (session->scratch.capacity > KEPT_SCRATCH_BYTES)
        buffer_free(&session->scratch);
    return done;
}

static struct sql_statement take_statement(struct sql_session *session, size_t index)
{
    struct sql_statement taken = session->statements[index];
    memmove(&session->statements[index], &session->statements[index + 1],
            (--session->statement_count - index) * sizeof taken);
    return taken;
}

/* Leaves the statement first in the list. */
static void *prepare(struct sql_session *session, const char *text)
{
    struct sql_statement statement = {hash_text(text_of(text), session->max_row_bytes), NULL};
    for (size_t i = 0; i < session->statement_count && !statement.handle; i++)
        if (session->statements[i].name == statement.name)
            statement = take_statement(session, i);

    if (session->statement_count == SQL_MAX_STATEMENTS)
        session->driver->release(session, take_statement(session, SQL_MAX_STATEMENTS - 1).handle);
    if (!statement.handle && !(statement.handle = session->driver->prepare(session, text)))
        return NULL;
    memmove(&session->statements[1], &session->statements[0],
            session->statement_count++ * sizeof statement);
    session->statements[0] = statement;
    return statement.handle;
}

static bool read_rows(struct sql_session *session, void *statement, const struct sql_run *run)
{
    const struct sql_driver *driver = session->driver;
    buffer_clear(&session->scratch);
    enum sql_step step = driver->step(session, statement);
    bool wanted = step == SQL_STEP_FAILED || !run->accept ||
                  run->accept(run->context, driver->signature(session, statement)) ||
                  sql_fail(session, SQL_STALE, NULL, "the schema changed while it was being read");
    while (wanted && step == SQL_STEP_ROW) {
        wanted = run->visit(run->context, session) &&
                 (!session->scratch.failed || sql_fail_memory(session));
        if (wanted)
            step = driver->step(session, statement);
    }
    if (step == SQL_STEP_ROW && driver->abandon)
        driver->abandon(session, statement);
    else if (step == SQL_STEP_ROW)
        disconnect(session);
    return wanted && step == SQL_STEP_END;
}

/* A run that was abandoned may have closed the connection in the middle of a piece of work. */
static bool stay_connected(struct sql_session *session)
{
    return session->link || connect(session);
}

bool sql_session_run(struct sql_session *session, const struct sql_run *run)
{
    void *statement = stay_connected(session) ? prepare(session, run->text) : NULL;
    if (!statement)
        return false;
    int64_t start_us = clock_now_us();
    if (session->driver->execute(session, statement, run->params, run->param_count) &&
        read_rows(session, statement, run))
        /* MySQL's timeout can end a function such as SLEEP early and call the result a success. */
        return (clock_now_us() - start_us) / 1000 < session->timeout_ms ||
               sql_fail(session, SQL_TIMED_OUT, NULL, "it ended too late");
    if (session->link && session->failure == SQL_STALE)
        session->driver->release(session, take_statement(session, 0).handle);
    if (session->failure == SQL_TOO_LARGE && !session->driver->abandon)
        disconnect(session);
    return false;
}

struct sql_value sql_session_value(struct sql_session *session, size_t index,
                                   const struct sql_column *column)
{
    return session->driver->value(session, session->statements[0].handle, index, column);
}

bool sql_session_describe(struct sql_session *session, struct buffer *text, struct sql_shape *shape,
                          struct arena *arena)
{
    const char *string = buffer_string(text);
    if (!string)
        return sql_fail_memory(session);
    return stay_connected(session) && session->driver->describe(session, string, shape, arena);
}

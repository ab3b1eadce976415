#include "feed/postgres/query.h"

#include <stdlib.h>

static bool visit(void *context, struct sql_session *session)
{
    const struct postgres_query *query = context;
    const char *row[POSTGRES_QUERY_MAX_COLUMNS];
    for (size_t i = 0; i < query->column_count; i++) /* libpq ends each value with a NUL */
        row[i] = sql_session_value(session, i, NULL).text.data;
    return query->take(query->context, row) || sql_fail_memory(session);
}

static bool work(void *context, struct sql_session *session)
{
    const struct postgres_query *query = context;
    struct sql_value param = {SQL_TEXT, text_of(query->param ? query->param : "")};
    return sql_session_run(session, &(struct sql_run){query->text, &param, query->param != NULL,
                                                      NULL, visit, context});
}

bool postgres_query(struct sql_session *session, const struct postgres_query *query,
                    struct error *error)
{
    struct postgres_query own = *query;
    return sql_session_work(session, work, &own) || FAIL(error, "%s", session->error.message);
}

uint64_t postgres_parse_lsn(const char *text)
{
    char *slash;
    uint64_t high = strtoull(text, &slash, 16);
    return *slash == '/' ? high << 32 | strtoull(slash + 1, NULL, 16) : 0;
}

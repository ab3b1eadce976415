#include "feed/postgres/catalog.h"

#include "base/hash.h"
#include "feed/postgres/query.h"
#include "origin/sql/schema.h"

#include <stdio.h>
#include <stdlib.h>

/*
 * A row for each watched table and then for each of its partitions and heirs. `listed` has what the
 * publication says of it, of the tables that it is a partition of, and of their schemas.
 */
#define TABLES_QUERY(schemas)                                                                      \
    "WITH RECURSIVE tree AS ("                                                                     \
    "  SELECT n, to_regclass(name)::oid AS rel, true AS is_root"                                   \
    "  FROM unnest($1::text[]) WITH ORDINALITY t(name, n)"                                         \
    "  UNION SELECT n, inhrelid, false FROM tree JOIN pg_catalog.pg_inherits ON inhparent = rel)"  \
    "SELECT n - 1, is_root, rel::regclass, relkind, relpersistence, relreplident, p.oid,"          \
    "  pubinsert AND pubupdate AND pubdelete AND pubtruncate, pubviaroot AND relispartition,"      \
    "  puballtables OR listed.names IS NOT NULL, listed.filtered, array_to_string(line, ' '),"     \
    "  concat(p.xmin, ',', listed.names), concat(relfilenode, ',', relrowsecurity, ',', CASE WHEN" \
    "    is_root THEN (SELECT array_agg((attname, atttypid, atttypmod, attcollation, ARRAY("       \
    "      SELECT enumlabel FROM pg_enum WHERE enumtypid = atttypid ORDER BY oid)) ORDER BY "      \
    "attnum)"                                                                                      \
    "    FROM pg_attribute WHERE attrelid = rel AND attnum > 0) END) "                             \
    "FROM tree LEFT JOIN pg_class c ON c.oid = rel"                                                \
    "  LEFT JOIN pg_publication p ON pubname = '" PUBLICATION "',"                                 \
    "  LATERAL (SELECT rel || ARRAY(SELECT relid::oid FROM pg_partition_ancestors(rel)"            \
    "    WHERE relid <> rel LIMIT 64) AS line OFFSET 0) l,"                                        \
    "  LATERAL (SELECT array_agg(id ORDER BY id) AS names, bool_or(filtered) AS filtered FROM ("   \
    "    SELECT r.oid AS id, to_jsonb(r) ->> 'prqual' IS NOT NULL AS filtered"                     \
    "    FROM pg_publication_rel r WHERE prpubid = p.oid AND prrelid = ANY (line)" schemas         \
    "  ) items) listed "                                                                           \
    "ORDER BY n, is_root DESC, rel"

#define SCHEMAS                                                                       \
    " UNION ALL SELECT s.oid, false FROM pg_publication_namespace s JOIN pg_class a " \
    "ON a.relnamespace = pnnspid WHERE pnpubid = p.oid AND a.oid = ANY (line)"

enum column {
    TABLE,
    IS_ROOT,
    NAME,
    KIND,
    PERSISTENCE,
    IDENTITY,
    PUBLICATION_OID,
    PUBLISHES_ALL,
    VIA_ROOT,
    IS_PUBLISHED,
    IS_FILTERED,
    LINE,
    LISTING,
    DETAILS,
};

static void add_name(struct buffer *names, const char *name)
{
    struct buffer quoted = {0};
    sql_table_quote(&quoted, &postgres_driver.syntax, name);
    buffer_append(names, names->size ? TEXT(",\"") : TEXT("{\""));
    for (size_t i = 0; i < quoted.size; i++) {
        if (quoted.data[i] == '"' || quoted.data[i] == '\\')
            buffer_append_byte(names, '\\');
        buffer_append_byte(names, quoted.data[i]);
    }
    buffer_append_byte(names, '"');
    names->failed |= quoted.failed;
    buffer_free(&quoted);
}

bool postgres_catalog_init(struct postgres_catalog *catalog, const struct reader_options *options)
{
    *catalog = (struct postgres_catalog){.options = options};
    for (size_t i = 0; i < options->table_count; i++)
        add_name(&catalog->names, options->tables[i].name);
    buffer_append_byte(&catalog->names, '}');
    catalog->tables = calloc(options->table_count + 1, sizeof *catalog->tables);
    return catalog->tables && buffer_string(&catalog->names);
}

void postgres_catalog_free(struct postgres_catalog *catalog)
{
    for (size_t i = 0; catalog->tables && i < catalog->options->table_count; i++)
        buffer_free(&catalog->tables[i].relations);
    free(catalog->tables);
    buffer_free(&catalog->names);
}

static enum table_fault judge(const struct catalog_table *table, const char *const *row)
{
    char kind = *row[KIND];
    if (!kind)
        return TABLE_MISSING;
    if ((kind != 'r' && kind != 'p') || *row[PERSISTENCE] != 'p')
        return TABLE_NOT_LOGGED;
    if (*row[IS_PUBLISHED] != 't' && (kind == 'r' || !*row[PUBLICATION_OID]))
        return TABLE_UNPUBLISHED;
    if (*row[IS_FILTERED] == 't')
        return TABLE_FILTERED;
    if (*row[PUBLISHES_ALL] != 't')
        return TABLE_PARTLY_PUBLISHED;
    /* The stream would call the partition's old rows whole, with NULL for what it lacks. */
    if (*row[VIA_ROOT] == 't' && *row[IDENTITY] != table->identity)
        return TABLE_MIXED_IDENTITY;
    return TABLE_FOLLOWED;
}

static bool take_row(void *context, const char *const *row)
{
    struct postgres_catalog *catalog = context;
    size_t index = strtoul(row[TABLE], NULL, 10);
    if (index >= catalog->options->table_count)
        return false;
    struct catalog_table *table = &catalog->tables[index];
    catalog->publication = (uint32_t)strtoul(row[PUBLICATION_OID], NULL, 10);
    if (*row[IS_ROOT] == 't') {
        *table = (struct catalog_table){.identity = *row[IDENTITY], .relations = table->relations};
        buffer_clear(&table->relations);
    }
    if (table->fault == TABLE_FOLLOWED) {
        table->fault = judge(table, row);
        snprintf(table->culprit, sizeof table->culprit, "%s", row[NAME]);
    }
    table->signature = hash_text(text_of(row[LINE]), table->signature + table->fault);
    table->signature = hash_text(text_of(row[DETAILS]), table->signature);
    table->listing = hash_text(text_of(row[LISTING]), table->listing);

    char *end;
    for (const char *at = row[LINE]; *at; at = end + (*end != '\0')) {
        uint32_t oid = (uint32_t)strtoul(at, &end, 10);
        buffer_append(&table->relations, (struct text){(const char *)&oid, sizeof oid});
    }
    return !table->relations.failed;
}

bool postgres_catalog_read(struct postgres_catalog *catalog, struct sql_session *session,
                           int version, struct error *error)
{
    const char *text = version >= 150000 ? TABLES_QUERY(SCHEMAS) : TABLES_QUERY("");
    struct postgres_query query = {text, catalog->names.data, DETAILS + 1, take_row, catalog};
    return postgres_query(session, &query, error);
}

bool postgres_catalog_holds(void *catalog, size_t table, uint32_t relation)
{
    const struct buffer *relations = &((struct postgres_catalog *)catalog)->tables[table].relations;
    for (size_t at = 0; at < relations->size; at += sizeof relation) {
        if (memcmp(relations->data + at, &relation, sizeof relation) == 0)
            return true;
    }
    return false;
}

void postgres_catalog_explain(const struct postgres_catalog *catalog, size_t table,
                              struct error *problem, struct error *remedy)
{
    static const struct {
        const char *problem, *before, *after; /* the remedy has the table's name, if `after` */
    } faults[] = {
        [TABLE_MISSING] = {"does not exist", "correct its name"},
        [TABLE_NOT_LOGGED] =
            {"is a view, a foreign table or unlogged, so it has no changes to follow",
             "select from it with `query`, and list the tables behind it under "
             "`watch`; or write `watch: off` and keep sending DEL"},
        [TABLE_UNPUBLISHED] = {"is not in the publication " PUBLICATION,
                               "ALTER PUBLICATION " PUBLICATION " ADD TABLE ", ";"},
        [TABLE_FILTERED] = {"is published with a row filter",
                            "add it again without WHERE, after: ALTER PUBLICATION " PUBLICATION
                            " DROP TABLE ",
                            ";"},
        [TABLE_PARTLY_PUBLISHED] = {"has only some kinds of change published",
                                    "ALTER PUBLICATION " PUBLICATION
                                    " SET (publish = 'insert, update, delete, truncate');"},
        [TABLE_MIXED_IDENTITY] = {"is published through a root that has another replica identity",
                                  "ALTER PUBLICATION " PUBLICATION
                                  " SET (publish_via_partition_root = false);"},
    };
    const struct catalog_table *own = &catalog->tables[table];
    const char *name = *own->culprit ? own->culprit : catalog->options->tables[table].name;
    const char *after = faults[own->fault].after;
    error_set(problem, "table %s %s", name, faults[own->fault].problem);
    error_set(remedy, "%s%s%s", faults[own->fault].before, after ? name : "", after ? after : "");
}

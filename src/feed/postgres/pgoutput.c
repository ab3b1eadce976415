#include "feed/postgres/pgoutput.h"

#include "base/random.h"
#include "feed/cursor.h"
#include "origin/postgres/types.h"

#include <ctype.h>
#include <stdlib.h>

/* Where a watched column is in a relation's rows. */
struct place {
    bool is_there, is_identity, is_exact;
    enum sql_type type; /* SQL_UNKNOWN if no key is made of it */
    size_t index;
};

/* A watched table that a relation's rows belong to. */
struct binding {
    struct binding *next;
    size_t table;
    struct place *places;
    struct cell *before, *after;
};

/* What the stream has said of a relation, or of a type that is not built in. */
struct known {
    struct list link;
    struct map_link by_oid;
    uint64_t key;
    struct arena arena;
    struct text definition; /* the message, after the OID */

    bool is_bound;
    uint64_t version;
    bool has_full_identity;
    size_t column_count;
    struct binding *bindings;
};

#define TYPE_KEY(oid) ((uint64_t)(oid) | UINT64_C(1) << 32)

/* ---- Relations and types ---- */

bool pgoutput_init(struct pgoutput *decoder)
{
    list_init(&decoder->known);
    return map_init(&decoder->by_oid);
}

static void forget(struct pgoutput *decoder, struct known *known)
{
    list_remove(&known->link);
    map_remove(&decoder->by_oid, &known->by_oid);
    arena_free(&known->arena);
    free(known);
}

void pgoutput_free(struct pgoutput *decoder)
{
    LIST_EACH(known, &decoder->known, struct known, link)
        forget(decoder, known);
    map_free(&decoder->by_oid);
}

static struct known *find(const struct pgoutput *decoder, uint64_t key)
{
    for (struct map_link *at = map_find(&decoder->by_oid, random_mix(key)); at; at = map_next(at)) {
        if (CONTAINER_OF(at, struct known, by_oid)->key == key)
            return CONTAINER_OF(at, struct known, by_oid);
    }
    return NULL;
}

static bool learn(struct pgoutput *decoder, uint64_t key, struct text definition)
{
    struct known *known = find(decoder, key);
    if (known)
        forget(decoder, known);
    if (!(known = malloc(sizeof *known + definition.size)))
        return false;
    *known = (struct known){.key = key, .definition.size = definition.size};
    known->definition.data = memcpy(known + 1, definition.data, definition.size);
    list_append(&decoder->known, &known->link);
    map_add(&decoder->by_oid, &known->by_oid, random_mix(key));
    return true;
}

static enum sql_type builtin_type(uint32_t oid, struct text name)
{
    const struct postgres_type *type = postgres_type_common(oid, name);
    return type && !type->detail && type->type != SQL_JSON ? type->type : SQL_UNKNOWN;
}

bool pgoutput_spells(struct text type_name)
{
    return builtin_type(0, type_name) != SQL_UNKNOWN;
}

/* A domain comes under its base type's name. Enums and extensions' types have a schema. */
static enum sql_type type_of(const struct pgoutput *decoder, uint32_t oid)
{
    const struct known *type = find(decoder, TYPE_KEY(oid));
    if (!type)
        return builtin_type(oid, TEXT(""));
    struct cursor wire = cursor_of(type->definition);
    return cursor_string(&wire).size ? SQL_TEXT : builtin_type(0, cursor_string(&wire));
}

static bool add_binding(struct known *relation, size_t table, size_t width)
{
    struct arena *arena = &relation->arena;
    struct binding *binding = arena_allocate(arena, 1, sizeof *binding);
    struct place *places = arena_allocate(arena, width + 1, sizeof *places);
    struct cell *cells = arena_allocate(arena, 2 * width + 1, sizeof *cells);
    if (!binding || !places || !cells)
        return false;
    *binding = (struct binding){relation->bindings, table, places, cells, cells + width};
    relation->bindings = binding;
    return true;
}

static void place_column(const struct pgoutput *decoder, const struct known *relation, size_t index,
                         struct cursor *wire)
{
    bool is_identity = cursor_big(wire, 1) & 1;
    struct text name = cursor_string(wire);
    enum sql_type type = type_of(decoder, (uint32_t)cursor_big(wire, 4));
    cursor_take(wire, 4);
    for (struct binding *binding = relation->bindings; binding; binding = binding->next) {
        const struct watched_table *table = &decoder->options->tables[binding->table];
        for (size_t i = 0; i < table->column_count; i++) {
            const char *wanted = table->columns[i].name;
            if (text_is(name, wanted) && !binding->places[i].is_exact)
                binding->places[i] =
                    (struct place){true, is_identity, text_equal(name, text_of(wanted)),
                                   table->columns[i].is_key ? type : SQL_UNKNOWN, index};
        }
    }
}

static bool bind(const struct pgoutput *decoder, struct known *relation)
{
    const struct reader_options *options = decoder->options;
    arena_free(&relation->arena);
    *relation = (struct known){relation->link, relation->by_oid, relation->key,
                               .definition = relation->definition, .version = decoder->version};
    for (size_t i = 0; i < options->table_count; i++) {
        if (decoder->holds(decoder->context, i, (uint32_t)relation->key) &&
            !add_binding(relation, i, options->tables[i].column_count))
            return false;
    }
    struct cursor wire = cursor_of(relation->definition);
    cursor_string(&wire);
    cursor_string(&wire);
    relation->has_full_identity = cursor_big(&wire, 1) == 'f';
    relation->column_count = cursor_big(&wire, 2);
    for (size_t i = 0; i < relation->column_count && !wire.failed; i++)
        place_column(decoder, relation, i, &wire);
    relation->is_bound = !wire.failed && relation->column_count <= PGOUTPUT_MAX_COLUMNS;
    return relation->is_bound;
}

static const struct known *read_relation(const struct pgoutput *decoder, struct cursor *wire)
{
    struct known *relation = find(decoder, cursor_big(wire, 4));
    bool is_ready = relation && ((relation->is_bound && relation->version == decoder->version) ||
                                 bind(decoder, relation));
    wire->failed |= !is_ready || !decoder->in_transaction;
    return wire->failed ? NULL : relation;
}

/* ---- Rows ---- */

static void read_tuple(struct cursor *wire, const struct known *relation, struct cell *row)
{
    wire->failed |= cursor_big(wire, 2) != relation->column_count;
    for (size_t i = 0; i < relation->column_count && !wire->failed; i++) {
        uint64_t kind = cursor_big(wire, 1);
        row[i] = (struct cell){.kind = kind == 'n'   ? CELL_NULL
                                       : kind == 'u' ? CELL_SAME
                                                     : CELL_TEXT};
        if (kind == 't')
            row[i].bytes = cursor_take(wire, cursor_big(wire, 4));
        else
            wire->failed |= kind != 'n' && kind != 'u';
    }
}

static struct cell respell(struct pgoutput *decoder, enum sql_type type, struct text text)
{
    bool is_date = type == SQL_DATE || type == SQL_DATETIME || type == SQL_INSTANT;
    char *copy = arena_copy(&decoder->spellings, text);
    if (!copy || (is_date && !isdigit((unsigned char)*copy)))
        return (struct cell){CELL_OPAQUE, text};
    struct buffer scratch = {0}, key = {0};
    sql_value_write_bytes(&key, postgres_value(&(struct sql_column){.type = type},
                                               (struct text){copy, text.size}, &scratch));
    struct cell cell = {CELL_TEXT, {arena_copy(&decoder->spellings, buffer_text(&key)), key.size}};
    if (scratch.failed || key.failed || !cell.bytes.data)
        cell = (struct cell){.kind = CELL_UNKNOWN};
    buffer_free(&scratch);
    buffer_free(&key);
    return cell;
}

static struct cell pick(struct pgoutput *decoder, const struct cell *row, const struct place *place)
{
    struct cell cell = place->is_there ? row[place->index] : (struct cell){.kind = CELL_UNKNOWN};
    enum sql_type type = place->type;
    if (cell.kind != CELL_TEXT || type == SQL_INTEGER || type == SQL_TEXT || type == SQL_UUID)
        return cell;
    return type == SQL_UNKNOWN ? (struct cell){CELL_OPAQUE, cell.bytes}
                               : respell(decoder, type, cell.bytes);
}

/*
 * The old row is whole ('O'), holds only the replica identity ('K'), or is left out because that
 * has not changed.
 */
static struct cell pick_old(struct pgoutput *decoder, const struct known *relation,
                            const struct place *place, char form)
{
    struct cell cell = {.kind = CELL_UNKNOWN};
    if (form == 'O' || (form == 'K' && place->is_identity))
        cell = pick(decoder, decoder->old_row, place);
    else if (!form && place->is_identity && !relation->has_full_identity)
        cell = pick(decoder, decoder->new_row, place);
    return cell.kind == CELL_SAME ? (struct cell){.kind = CELL_UNKNOWN} : cell;
}

static void read_change(struct pgoutput *decoder, char action, struct cursor *wire)
{
    const struct known *relation = read_relation(decoder, wire);
    if (!relation || !relation->bindings)
        return;
    char old_form = 0, form = (char)cursor_big(wire, 1);
    if (action != 'I' && (form == 'K' || form == 'O')) {
        old_form = form;
        read_tuple(wire, relation, decoder->old_row);
        form = action == 'U' ? (char)cursor_big(wire, 1) : 0;
    }
    wire->failed |= form != (action == 'D' ? 0 : 'N') || (action == 'D' && !old_form);
    if (action != 'D')
        read_tuple(wire, relation, decoder->new_row);

    const struct reader_sink *sink = &decoder->options->sink;
    for (struct binding *own = relation->bindings; own && !wire->failed; own = own->next) {
        for (size_t i = 0; i < decoder->options->tables[own->table].column_count; i++) {
            if (action != 'I')
                own->before[i] = pick_old(decoder, relation, &own->places[i], old_form);
            if (action != 'D')
                own->after[i] = pick(decoder, decoder->new_row, &own->places[i]);
        }
        sink->row(sink->context, own->table, action == 'I' ? NULL : own->before,
                  action == 'D' ? NULL : own->after);
    }
}

static void read_truncate(const struct pgoutput *decoder, struct cursor *wire)
{
    const struct reader_sink *sink = &decoder->options->sink;
    uint64_t count = cursor_big(wire, 4);
    cursor_take(wire, 1);
    for (const struct known *relation; count-- > 0 && (relation = read_relation(decoder, wire));) {
        for (const struct binding *own = relation->bindings; own; own = own->next)
            sink->table(sink->context, own->table, "TRUNCATE");
    }
}

enum pgoutput_result pgoutput_decode(struct pgoutput *decoder, struct text message,
                                     struct error *error)
{
    struct cursor wire = cursor_of(message);
    char kind = (char)cursor_big(&wire, 1);
    if (kind == 'I' || kind == 'U' || kind == 'D') {
        read_change(decoder, kind, &wire);
        arena_free(&decoder->spellings);
    } else if (kind == 'B' || kind == 'C') {
        wire.failed |= decoder->in_transaction == (kind == 'B');
        decoder->in_transaction = kind == 'B';
        cursor_take(&wire, kind == 'B' ? 16 : 9);
        if (kind == 'B')
            decoder->xid = (uint32_t)cursor_big(&wire, 4);
        else
            decoder->end_lsn = cursor_big(&wire, 8);
    } else if (kind == 'R' || kind == 'Y') {
        uint64_t oid = cursor_big(&wire, 4);
        wire.failed |= !learn(decoder, kind == 'R' ? oid : TYPE_KEY(oid), cursor_rest(&wire));
    } else if (kind == 'T') {
        read_truncate(decoder, &wire);
    } else {
        wire.failed |= kind != 'O' && kind != 'M'; /* an origin's name; a program's own message */
    }
    if (!wire.failed)
        return kind == 'C' ? PGOUTPUT_COMMITTED : PGOUTPUT_MORE;
    error_set(error, "cannot decode a pgoutput message of kind 0x%02x", (uint8_t)kind);
    return PGOUTPUT_FAILED;
}

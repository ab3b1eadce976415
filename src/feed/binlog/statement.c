#include "feed/binlog/statement.h"

#include "base/macro.h"
#include "feed/cursor.h"

#include <strings.h>

/* The first that fits counts. */
static const struct {
    const char *words;
    enum statement_kind kind;
} openings[] = {
    {"BEGIN", STATEMENT_BEGIN},
    {"COMMIT", STATEMENT_END},
    {"ROLLBACK TO", STATEMENT_HARMLESS},
    {"ROLLBACK", STATEMENT_END}, /* logged only if something could not be undone */
    {"SAVEPOINT", STATEMENT_HARMLESS},
    {"RELEASE", STATEMENT_HARMLESS},
    {"XA START", STATEMENT_XA_START},
    {"XA END", STATEMENT_XA_END},
    {"XA COMMIT", STATEMENT_XA_COMMIT},
    {"XA ROLLBACK", STATEMENT_XA_ROLLBACK},
    /* Amazon RDS logs its own heartbeat as a statement, whatever the format. */
    {"INSERT INTO mysql rds_heartbeat2", STATEMENT_HARMLESS},
    {"INSERT", STATEMENT_WRITE},
    {"UPDATE", STATEMENT_WRITE},
    {"DELETE", STATEMENT_WRITE},
    {"REPLACE", STATEMENT_WRITE},
    {"LOAD", STATEMENT_WRITE},
    {"SELECT", STATEMENT_WRITE},
    {"WITH", STATEMENT_WRITE},
    {"TRUNCATE", STATEMENT_TRUNCATE},
    {"REPAIR", STATEMENT_TRUNCATE},
    {"GRANT", STATEMENT_GRANT},
    {"REVOKE", STATEMENT_HARMLESS},
    {"SET PASSWORD", STATEMENT_HARMLESS},
    {"SET DEFAULT ROLE", STATEMENT_HARMLESS},
    {"ANALYZE", STATEMENT_HARMLESS},
    {"OPTIMIZE", STATEMENT_HARMLESS},
    {"FLUSH", STATEMENT_HARMLESS},
    {"CREATE USER", STATEMENT_HARMLESS},
    {"ALTER USER", STATEMENT_HARMLESS},
    {"DROP USER", STATEMENT_HARMLESS},
    {"DROP TEMPORARY", STATEMENT_HARMLESS},
    {"DROP DATABASE", STATEMENT_DROP_DATABASE},
    {"DROP SCHEMA", STATEMENT_DROP_DATABASE},
    {"CREATE OR REPLACE DATABASE", STATEMENT_DROP_DATABASE},
    {"CREATE OR REPLACE SCHEMA", STATEMENT_DROP_DATABASE},
    {"CREATE OR REPLACE", STATEMENT_ALTER},
    {"CREATE", STATEMENT_CREATE},
    {"DROP INDEX", STATEMENT_CREATE},
    {"ALTER", STATEMENT_ALTER},
    {"DROP", STATEMENT_ALTER},
    {"RENAME", STATEMENT_ALTER},
};

static bool is_letter(char byte)
{
    return ((byte | 0x20) >= 'a' && (byte | 0x20) <= 'z') || byte == '_';
}

static bool is_digit(char byte)
{
    return byte >= '0' && byte <= '9';
}

static void skip_past(struct cursor *sql, struct text end)
{
    while (sql->left > 0 && !cursor_accept(sql, end))
        cursor_take(sql, 1);
}

/* A comment that starts with ! is code: the server blanks the mark of one that it did not run. */
static struct text take_word(struct cursor *sql)
{
    while (sql->left > 0 && !is_letter(*sql->at)) {
        if (cursor_accept(sql, TEXT("/*!")) || cursor_accept(sql, TEXT("/*M!")) ||
            cursor_accept(sql, TEXT("*/")))
            continue;
        if (cursor_accept(sql, TEXT("/*")))
            skip_past(sql, TEXT("*/"));
        else if (cursor_accept(sql, TEXT("#")) || cursor_accept(sql, TEXT("--")))
            skip_past(sql, TEXT("\n"));
        else
            cursor_take(sql, 1);
    }
    size_t size = 0;
    while (size < sql->left && (is_letter(sql->at[size]) || is_digit(sql->at[size])))
        size++;
    return cursor_take(sql, size);
}

static bool take_words(struct cursor *sql, const char *words)
{
    struct cursor from = *sql, wanted = cursor_of(text_of(words));
    while (wanted.left > 0) {
        struct text expected = take_word(&wanted), word = take_word(&from);
        if (word.size != expected.size || strncasecmp(word.data, expected.data, word.size) != 0)
            return false;
    }
    *sql = from;
    return true;
}

static bool has_word(struct text sql, const char *word)
{
    size_t size = strlen(word);
    for (size_t at = 0; at + size <= sql.size; at++) {
        const char *end = sql.data + at + size;
        /* A digit before it may be the end of a comment's version number. */
        if ((at == 0 || !is_letter(sql.data[at - 1])) &&
            strncasecmp(sql.data + at, word, size) == 0 &&
            (at + size == sql.size || !(is_letter(*end) || is_digit(*end))))
            return true;
    }
    return false;
}

/* CREATE TABLE ... SELECT can call a function that writes. In row format the SELECT is not logged.
 */
static bool creates_from_query(struct cursor sql)
{
    if (!take_words(&sql, "CREATE"))
        return false;
    take_words(&sql, "OR REPLACE");
    take_words(&sql, "TEMPORARY");
    return take_words(&sql, "TABLE") && has_word(cursor_rest(&sql), "SELECT");
}

enum statement_kind statement_classify(struct text sql, struct text *rest)
{
    struct cursor words = cursor_of(sql);
    *rest = sql;
    if (creates_from_query(words))
        return STATEMENT_UNKNOWN;
    for (size_t i = 0; i < COUNT_OF(openings); i++) {
        if (take_words(&words, openings[i].words)) {
            *rest = cursor_rest(&words);
            return openings[i].kind;
        }
    }
    return STATEMENT_UNKNOWN;
}

static bool is_ascii(struct text text)
{
    for (size_t i = 0; i < text.size; i++)
        if (text.data[i] & 0x80)
            return false;
    return true;
}

bool statement_mentions(struct text sql, const char *name)
{
    /* How these are written depends on the quotes around them, or on the character set. */
    if (strpbrk(name, "`\""))
        return true;
    return is_ascii(text_of(name)) ? has_word(sql, name) : !is_ascii(sql);
}

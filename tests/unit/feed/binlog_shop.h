/* A decoder with the catalog of a small shop, whose reports are written down as text. */
#pragma once

#include "feed/binlog/decoder.h"

#include <stdlib.h>

struct shop {
    struct reader_options options;
    struct decoder decoder;
    struct buffer told;
};

static const struct column_definition shop_product[] = {
    {"id", "int(11)", "", NULL},
    {"seller", "int(11)", "", NULL},
    {"name", "varchar(20)", "", "latin1_swedish_ci"},
};

static const struct column_definition shop_sample[] = {
    {"a", "bigint unsigned", "", NULL},
    {"b", "decimal(30,12)", "", NULL},
    {"c", "char(5)", "", "utf8mb4_bin"},
    {"d", "binary(4)", "", NULL},
    {"e", "enum('x','y''s')", "", "utf8mb4_bin"},
    {"f", "set('x','y')", "", "utf8mb4_bin"},
    {"g", "bit(9)", "", NULL},
    {"h", "year", "", NULL},
    {"i", "date", "", NULL},
    {"j", "time(3)", "", NULL},
    {"k", "datetime(6)", "", NULL},
    {"l", "timestamp", "", NULL},
    {"m", "json", "", NULL},
    {"n", "uuid", "", NULL},
    {"o", "inet6", "", NULL},
};

static inline void shop_tell_cells(struct shop *shop, size_t table, char sign,
                                   const struct cell *cells)
{
    static const char *const marks[] = {
        [CELL_UNKNOWN] = "?", [CELL_SAME] = "=", [CELL_NULL] = "null", [CELL_OPAQUE] = "*"};
    for (size_t i = 0; cells && i < shop->options.tables[table].column_count; i++) {
        buffer_append_byte(&shop->told, i == 0 ? sign : ',');
        buffer_append(&shop->told,
                      cells[i].kind == CELL_TEXT ? cells[i].bytes : text_of(marks[cells[i].kind]));
    }
}

static inline void shop_tell_row(void *context, size_t table, const struct cell *before,
                                 const struct cell *after)
{
    struct shop *shop = context;
    shop_tell_cells(shop, table, '-', before);
    shop_tell_cells(shop, table, '+', after);
    buffer_append_byte(&shop->told, ' ');
}

static inline void shop_tell_table(void *context, size_t table, const char *why)
{
    struct shop *shop = context;
    (void)why;
    buffer_printf(&shop->told, "%s ", shop->options.tables[table].name);
}

static inline bool shop_convert(void *context, const char *charset, struct text bytes,
                                struct buffer *out)
{
    (void)context, (void)charset;
    buffer_append(out, bytes);
    return true;
}

/* Gives the decoder a new catalog, as read when the binlog ended at `offset` of its first file. */
static inline void shop_survey(struct shop *shop, uint64_t offset)
{
    struct catalog *catalog = catalog_create(shop->options.tables, 2, "shop", false);
    if (!catalog ||
        !catalog_describe(catalog, catalog->watched[0],
                          "CREATE TABLE `product` (\n"
                          "  CONSTRAINT `f` FOREIGN KEY (`seller`) REFERENCES `seller` (`id`) ON "
                          "DELETE CASCADE,\n"
                          "  CONSTRAINT `g` FOREIGN KEY (`id`) REFERENCES `shop`.`seller` (`id`) "
                          "ON UPDATE CASCADE\n)",
                          shop_product, COUNT_OF(shop_product)) ||
        !catalog_describe(catalog, catalog->watched[1], "", shop_sample, COUNT_OF(shop_sample)) ||
        !catalog_describe(catalog, catalog_find(catalog, TEXT("shop"), TEXT("seller")), "",
                          shop_product, 1))
        abort();
    catalog_finish(catalog);
    decoder_adopt(&shop->decoder, catalog, (struct place){1, offset});
}

static inline void shop_open(struct shop *shop)
{
    static const struct watched_column product[] = {{"ID", true}, {"name", false}};
    static const struct watched_column sample[] = {
        {"a", true}, {"b", true}, {"c", true}, {"d", true}, {"e", true},
        {"f", true}, {"g", true}, {"h", true}, {"i", true}, {"j", true},
        {"k", true}, {"l", true}, {"m", true}, {"n", true}, {"o", true}};
    static const struct watched_table tables[] = {{"product", product, COUNT_OF(product)},
                                                  {"sample", sample, COUNT_OF(sample)}};
    *shop = (struct shop){.options = {.tables = tables,
                                      .table_count = COUNT_OF(tables),
                                      .sink = {shop_tell_row, shop_tell_table, NULL, shop}}};
    decoder_init(&shop->decoder, &shop->options, (struct transcoder){shop_convert, NULL});
    position_move(&shop->decoder.position, TEXT("binlog.000001"), 4);
    shop->decoder.position.has_gtids = true;
    shop_survey(shop, 0);
}

static inline void shop_close(struct shop *shop)
{
    decoder_free(&shop->decoder);
    buffer_free(&shop->told);
}

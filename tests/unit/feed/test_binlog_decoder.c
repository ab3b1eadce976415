/* What real servers will not do on request. tests/e2e/test_binlog*.py has the rest. */
#include "unit/feed/binlog_shop.h"
#include "unit/test.h"

#include <zlib.h>
#include <zstd.h>

#define PRODUCT_MAP TEXT("\7\0\0\0\0\0\0\0\4shop\0\7product\0\3\3\3\x0f\2\x14\0\7")
#define INSERT_7 TEXT("\7\0\0\0\0\0\0\0\3\7\0\7\0\0\0\1\0\0\0\1z")

static void append_event(struct buffer *out, uint8_t type, uint32_t end, struct text body,
                         size_t extra)
{
    append_little(out, 0, 4);
    append_little(out, type, 1);
    append_little(out, 1, 4);
    append_little(out, EVENT_HEADER_SIZE + body.size + extra, 4);
    append_little(out, end, 4);
    append_little(out, 0, 2);
    buffer_append(out, body);
}

static void send_damaged(struct shop *shop, uint8_t type, uint32_t end, struct text body,
                         unsigned damage)
{
    struct buffer event = {0};
    append_event(&event, type, end, body, EVENT_CHECKSUM_SIZE);
    append_little(&event, crc32_z(0, (Bytef *)event.data, event.size) ^ damage,
                  EVENT_CHECKSUM_SIZE);
    decoder_take(&shop->decoder, buffer_text(&event));
    buffer_free(&event);
}

static void send(struct shop *shop, uint8_t type, uint32_t end, struct text body)
{
    send_damaged(shop, type, end, body, 0);
}

static void send_query(struct shop *shop, const char *sql)
{
    struct buffer body = {0};
    buffer_append(&body, TEXT("\0\0\0\0\0\0\0\0\4\0\0\0\0shop\0"));
    buffer_append(&body, text_of(sql));
    send(shop, EVENT_QUERY, 0, buffer_text(&body));
    buffer_free(&body);
}

static void insert_7(struct shop *shop, uint32_t end)
{
    send(shop, EVENT_TABLE_MAP, 0, PRODUCT_MAP);
    send(shop, EVENT_WRITE_ROWS_V1, 0, INSERT_7);
    send(shop, EVENT_XID, end, TEXT(""));
}

static void expect_told(struct shop *shop, const char *expected)
{
    assert_string_equal(buffer_string(&shop->told), expected);
    buffer_clear(&shop->told);
}

TEST(an_event_that_is_damaged_or_unknown_clears_everything_and_reading_goes_on)
{
    struct shop shop;
    shop_open(&shop);
    send_damaged(&shop, EVENT_XID, 0, TEXT(""), 1);
    expect_told(&shop, "product sample ");
    send(&shop, 99, 0, TEXT(""));
    expect_told(&shop, "product sample ");
    send(&shop, EVENT_INCIDENT, 0, TEXT(""));
    expect_told(&shop, "product sample ");
    assert_true(shop.decoder.needs_catalog);
    shop_survey(&shop, 0);
    insert_7(&shop, 100);
    expect_told(&shop, "+7,* ");
    shop_close(&shop);
}

TEST(a_row_that_is_cut_short_clears_its_table)
{
    for (size_t size = 6; size < INSERT_7.size; size++) {
        struct shop shop;
        shop_open(&shop);
        send(&shop, EVENT_TABLE_MAP, 0, PRODUCT_MAP);
        send(&shop, EVENT_WRITE_ROWS_V1, 0, (struct text){INSERT_7.data, size});
        assert_memory_equal(buffer_string(&shop.told), "product ", 8);
        shop_close(&shop);
    }
}

TEST(rows_between_an_alter_and_the_reading_of_the_catalog_are_not_decoded)
{
    struct shop shop;
    shop_open(&shop);
    send_query(&shop, "alter table product modify seller int first");
    expect_told(&shop, "product ");
    shop_survey(&shop, 500);
    insert_7(&shop, 400);
    assert_int_equal(shop.decoder.position.layout, 0);
    insert_7(&shop, 500);
    insert_7(&shop, 600);
    expect_told(&shop, "product product +7,* ");
    assert_int_equal(shop.decoder.position.layout, shop.decoder.catalog->layout);
    shop_close(&shop);
}

TEST(a_transaction_may_end_beyond_four_gigabytes)
{
    struct shop shop;
    shop_open(&shop);
    send(&shop, EVENT_TABLE_MAP, 0xF0000000, PRODUCT_MAP);
    send(&shop, EVENT_XID, 16, TEXT(""));
    send(&shop, EVENT_HEARTBEAT, 16, TEXT("binlog.000001"));
    assert_int_equal(shop.decoder.position.place.offset, UINT64_C(0x100000010));
    shop_close(&shop);
}

TEST(an_xa_transaction_too_large_to_keep_clears_everything_when_it_commits)
{
    struct shop shop;
    shop_open(&shop);
    for (int is_large = 0; is_large <= 1; is_large++) {
        send_query(&shop, "XA START X'61',X'',1");
        send(&shop, EVENT_TABLE_MAP, 0, PRODUCT_MAP);
        for (int i = 0; i < (is_large ? 120000 : 1); i++)
            send(&shop, EVENT_WRITE_ROWS_V1, 0, INSERT_7);
        send_query(&shop, "XA END X'61',X'',1");
        send(&shop, EVENT_XA_PREPARE, 0, TEXT("\0"));
        buffer_clear(&shop.told);
        send_query(&shop, "XA COMMIT X'61',X'',1");
        expect_told(&shop, is_large ? "product sample " : "+7,* ");
        assert_int_equal(shop.decoder.report.held_size, 0);
    }
    shop_close(&shop);
}

TEST(a_compressed_transaction_is_read_without_holding_a_huge_event)
{
    struct shop shop;
    struct buffer plain = {0}, payload = {0};
    shop_open(&shop);
    append_event(&plain, EVENT_TABLE_MAP, 0, PRODUCT_MAP, 0);
    append_event(&plain, EVENT_WRITE_ROWS_V1, 0, INSERT_7, UNPACK_MAX_EVENT);
    memset(buffer_reserve(&plain, UNPACK_MAX_EVENT), 0, UNPACK_MAX_EVENT);
    plain.size += UNPACK_MAX_EVENT;
    append_event(&plain, EVENT_WRITE_ROWS_V1, 0, INSERT_7, 0);
    buffer_append(&payload, TEXT("\2\1\0\0"));
    payload.size +=
        ZSTD_compress(buffer_reserve(&payload, 65536), 65536, plain.data, plain.size, 1);

    send(&shop, EVENT_PAYLOAD, 0, buffer_text(&payload));
    expect_told(&shop, "product +7,* ");
    assert_true(shop.decoder.unpacker.window.capacity <= 1 << 20);
    payload.size -= 8;
    send(&shop, EVENT_PAYLOAD, 0, buffer_text(&payload));
    assert_non_null(strstr(buffer_string(&shop.told), "sample"));
    buffer_free(&plain);
    buffer_free(&payload);
    shop_close(&shop);
}

static void expect_spelling(const char *type, uint8_t stored, struct text metadata,
                            struct text value, struct text expected)
{
    struct arena arena = {0};
    struct column column;
    struct cursor map = cursor_of(metadata);
    assert_true(column_define(&column, &(struct column_definition){"c", type, "", NULL}, &arena));
    assert_true(column_map(&column, stored, &map));
    column.cells[AFTER] = (struct cell){CELL_OPAQUE, value};
    spell_cell(&column, AFTER, NULL);
    assert_int_equal(column.cells[AFTER].kind, expected.data ? CELL_TEXT : CELL_OPAQUE);
    assert_true(!expected.data || text_equal(column.cells[AFTER].bytes, expected));
    buffer_free(&column.spelled[AFTER]);
    arena_free(&arena);
}

TEST(values_that_only_a_keys_query_can_use_are_spelled_too)
{
    expect_spelling("time(2)", STORED_TIME, TEXT("\2"), TEXT("\x7f\xff\xfe\xf6"),
                    TEXT("-00:00:01.1"));
    expect_spelling("time", STORED_TIME, TEXT("\0"), TEXT("\xb4\x6e\xfb"), TEXT("838:59:59"));
    expect_spelling("timestamp", STORED_TIMESTAMP, TEXT("\0"), TEXT("\0\0\0\0"),
                    TEXT("0000-00-00T00:00:00Z"));
    expect_spelling("binary(3)", STORED_STRING, TEXT("\xfe\3"), TEXT("\xff"), TEXT("\xff\0\0"));
    expect_spelling("enum('a\\nb','?')", STORED_STRING, TEXT("\xf7\1"), TEXT("\1"), TEXT("a\nb"));
    expect_spelling("enum('a\\nb','?')", STORED_STRING, TEXT("\xf7\1"), TEXT("\2"),
                    (struct text){0});
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(an_event_that_is_damaged_or_unknown_clears_everything_and_reading_goes_on),
        cmocka_unit_test(a_row_that_is_cut_short_clears_its_table),
        cmocka_unit_test(rows_between_an_alter_and_the_reading_of_the_catalog_are_not_decoded),
        cmocka_unit_test(a_transaction_may_end_beyond_four_gigabytes),
        cmocka_unit_test(an_xa_transaction_too_large_to_keep_clears_everything_when_it_commits),
        cmocka_unit_test(a_compressed_transaction_is_read_without_holding_a_huge_event),
        cmocka_unit_test(values_that_only_a_keys_query_can_use_are_spelled_too),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

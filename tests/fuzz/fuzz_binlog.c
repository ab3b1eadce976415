/*
 * Binlog events, one after another as in a file, through the decoder; and the same bytes as a
 * stored position. The seeds were written by real servers, without checksums so that mutations get
 * through.
 */
#include "feed/binlog/decoder.h"
#include "fuzz/fuzz.h"

#include "unit/feed/binlog_shop.h"

/* Whatever a decoder has reached can be stored and read back. */
static void store_and_read(const struct position *position)
{
    struct buffer printed = {0};
    struct position copy = {0};
    position_print(position, &printed);
    bool is_read = position_parse(&copy, buffer_text(&printed));
    assert(is_read && copy.place.file == position->place.file &&
           copy.place.offset == position->place.offset);
    position_free(&copy);
    buffer_free(&printed);
}

static void decode(struct shop *shop, struct cursor file)
{
    struct decoder *decoder = &shop->decoder;
    while (file.left > 0) {
        size_t size = MAX(event_of((struct text){file.at, file.left}).size, 1);
        /* A copy, so that the sanitizer sees a read beyond the event. */
        struct text event = cursor_take(&file, MIN(size, file.left));
        char *copy = malloc(event.size);
        assert(copy);
        decoder_take(decoder, (struct text){memcpy(copy, event.data, event.size), event.size});
        free(copy);
        buffer_clear(&shop->told);
        if (decoder->needs_catalog && decoder->state == DECODER_BETWEEN_TRANSACTIONS)
            shop_survey(shop, 0);
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct text input = {(const char *)data, size};
    struct position position = {0};
    if (position_parse(&position, input)) {
        struct buffer request = {0};
        gtid_encode(&position.gtids, &request);
        buffer_free(&request);
        store_and_read(&position);
    }
    position_free(&position);

    for (int is_mariadb = 0; is_mariadb <= 1; is_mariadb++) {
        struct shop shop;
        shop_open(&shop);
        shop.decoder.position.gtids.is_mariadb = is_mariadb;
        decode(&shop, cursor_of(input));
        store_and_read(&shop.decoder.position);
        shop_close(&shop);
    }
    return 0;
}

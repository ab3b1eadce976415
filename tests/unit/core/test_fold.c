/* The folded key is a stored format: a change to an expected value here needs a new version. */
#include "base/hash.h"
#include "core/key.h"
#include "unit/config/load.h"

#include <utf8proc.h>

struct folder {
    struct config *config;
    struct buffer key, scratch;
};

static struct folder open_folder(const char *pattern)
{
    struct folder folder = {0};
    buffer_printf(&folder.key, SHOP "  c: {key: '%s', origin: shop, table: t}", pattern);
    folder.config = load(buffer_string(&folder.key));
    return folder;
}

static void close_folder(struct folder *folder)
{
    config_free(folder->config);
    buffer_free(&folder->key);
    buffer_free(&folder->scratch);
}

/* The key may be the last result. */
static struct text fold(struct folder *folder, struct text key)
{
    struct key_params params;
    buffer_clear(&folder->key);
    buffer_append(&folder->key, key);
    key = buffer_text(&folder->key);
    assert_true(key_split(folder->config->caches, key, &params));
    return key_fold(folder->config->caches, key, &params, &folder->scratch);
}

static void assert_folds(const char *pattern, const char *const cases[][2], size_t count)
{
    struct folder folder = open_folder(pattern);
    for (size_t i = 0; i < 2 * count; i++) {
        const char *key = cases[i / 2][i % 2], *expected = cases[i / 2][1];
        struct text folded = fold(&folder, text_of(key));
        if (!text_equal(folded, text_of(expected)))
            fail_msg("'%s' folds to '%s', not '%s'", key, TEXT_SHOW(folded), expected);
    }
    close_folder(&folder);
}

TEST(folds_what_collations_equate)
{
    static const char *const cases[][2] = {
        {"Ann@Example.COM", "ann@example.com"},
        {"Zoë  ", "zoe"},
        {"Zoe\u0308\u3000", "zoe"},
        {" a b", " a b"},
        {"a\u200b\u00ad\x01\x7f\ufe0f b \u200d", "a b"},
        {"Straße", "strase"},
        {"STRASSE", "strase"},
        {"s\u200bßẞſ", "s"},
        {"Ærø Đorđe Łódź Œuf", "aero dorde lodz oeuf"},
        {"İıI", "iii"},
        {"ΟΔΌΣ οδός", "οδοσ οδοσ"},
        {"Ёлка", "елка"},
        {"ｆｕｌｌ ﬁ ①", "full fi 1"},
        {"ハッピー", "はつひー"},
        {"ﾊｯﾋﾟｰ", "はつひー"},
        {"😀𠮷", "\ufffd\ufffd"},
        {"𝐀", "a"},
        {"\xFF"
         "A",
         "\xFF"
         "a"},
    };
    assert_folds("{id}", cases, COUNT_OF(cases));
}

TEST(folds_the_spellings_of_a_number)
{
    static const char *const cases[][2] = {
        {"007", "7"},   {"+7", "7"},     {"7.0", "7"},       {" 7", "7"},
        {"7 ", "7"},    {"7.", "7"},     {"７", "7"},        {"٧", "7"},
        {"0.7E1", "7"}, {"700e-2", "7"}, {"-07.50", "-7.5"}, {".05", "0.05"},
        {"-0.0", "0"},  {"00", "0"},     {"1e3", "1000"},    {"\t+7", "7"},
    };
    assert_folds("{id}", cases, COUNT_OF(cases));
}

TEST(leaves_ordinary_keys_alone)
{
    const char *keys[] = {"0",          "-12",    "100",   "123456789012345678901234567890",
                          "7abc",       "12e345", "1.2.3", "-",
                          "2027-01-02", "a-007",  "商品",  "商店",
                          "कमल",        "कमला",   "มา",    "มี"};
    struct folder folder = open_folder("{id}");
    for (size_t i = 0; i < COUNT_OF(keys); i++) {
        struct text folded = fold(&folder, text_of(keys[i]));
        assert_text(folded, keys[i]);
        assert_ptr_equal(folded.data, folder.key.data);
    }
    close_folder(&folder);
}

TEST(folds_each_value_and_no_literal)
{
    static const char *const cases[][2] = {
        {"Class:Å :007 ", "Class:a:7 "},
        {"Class::0.0 ", "Class::0 "},
    };
    assert_folds("Class:{a}:{b} ", cases, COUNT_OF(cases));
}

TEST(leaves_the_keys_of_a_loader_alone)
{
    struct folder folder = {.config = load_source((struct config_source){.has_loader = true})};
    assert_text(fold(&folder, TEXT("Å 007")), "Å 007");
    close_folder(&folder);
}

TEST(bounds_a_key_that_grows_and_keeps_it_distinct)
{
    struct folder folder = open_folder("k:{id}");
    struct buffer key = {0};
    buffer_append(&key, TEXT("k:"));
    while (key.size < KEY_MAX_SIZE - 4)
        buffer_append(&key, TEXT("\ufdfa"));
    buffer_append_byte(&key, 'A');
    const char *expected = "k:692129089673151917";
    assert_string_equal(TEXT_SHOW(fold(&folder, buffer_text(&key))), expected);
    key.data[key.size - 1] = 'a';
    assert_string_equal(TEXT_SHOW(fold(&folder, buffer_text(&key))), expected);
    key.data[key.size - 1] = 'b';
    assert_string_not_equal(TEXT_SHOW(fold(&folder, buffer_text(&key))), expected);
    buffer_free(&key);
    close_folder(&folder);
}

TEST(folds_every_character_once_and_for_all)
{
    struct folder folder = open_folder("{id}");
    struct buffer once = {0};
    for (int32_t character = 0; character < 0x20000; character++) {
        char key[8] = "x";
        size_t size = 1 + (size_t)utf8proc_encode_char(character, (utf8proc_uint8_t *)key + 1);
        buffer_clear(&once);
        buffer_append(&once, fold(&folder, (struct text){key, size}));
        if (!text_equal(fold(&folder, buffer_text(&once)), buffer_text(&once)))
            fail_msg("U+%04X folds further the second time", character);
    }
    buffer_free(&once);
    close_folder(&folder);
}

/* Blocks that Unicode has filled, so that a newer utf8proc cannot change the sum. */
TEST(folds_the_common_scripts_as_stored_entries_expect)
{
    static const int32_t blocks[][2] = {{0x0001, 0x036F}, {0x0400, 0x052F}, {0x0600, 0x06FF},
                                        {0x0900, 0x097F}, {0x1D00, 0x1DBF}, {0x1E00, 0x1EFF},
                                        {0x30A0, 0x30FF}, {0x3300, 0x9FFF}, {0xAC00, 0xD7A3}};
    struct folder folder = open_folder("{id}");
    uint64_t sum = 0;
    for (size_t i = 0; i < COUNT_OF(blocks); i++)
        for (int32_t character = blocks[i][0]; character <= blocks[i][1]; character++) {
            char key[4];
            size_t size = (size_t)utf8proc_encode_char(character, (utf8proc_uint8_t *)key);
            sum = hash_text(fold(&folder, (struct text){key, size}), sum);
        }
    assert_int_equal(sum, 0xfe060a7e06fd3011);
    close_folder(&folder);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(folds_what_collations_equate),
        cmocka_unit_test(folds_the_spellings_of_a_number),
        cmocka_unit_test(leaves_ordinary_keys_alone),
        cmocka_unit_test(folds_each_value_and_no_literal),
        cmocka_unit_test(leaves_the_keys_of_a_loader_alone),
        cmocka_unit_test(bounds_a_key_that_grows_and_keeps_it_distinct),
        cmocka_unit_test(folds_every_character_once_and_for_all),
        cmocka_unit_test(folds_the_common_scripts_as_stored_entries_expect),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

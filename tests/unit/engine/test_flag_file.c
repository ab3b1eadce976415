#include "engine/flag_file.h"
#include "unit/test.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

struct place {
    char root[32], folder[48], first[64], second[64];
};

static struct place make_place(void)
{
    struct place place = {.root = "/tmp/seawall-flag-XXXXXX"};
    assert_non_null(mkdtemp(place.root));
    snprintf(place.folder, sizeof place.folder, "%s/state", place.root);
    snprintf(place.first, sizeof place.first, "%s/undelivered-0", place.folder);
    snprintf(place.second, sizeof place.second, "%s/undelivered-1", place.folder);
    return place;
}

static void remove_place(const struct place *place)
{
    unlink(place->first);
    unlink(place->second);
    rmdir(place->folder);
    assert_int_equal(rmdir(place->root), 0);
}

static bool open_flag(struct flag_file *file, const struct place *place)
{
    struct error error;
    bool is_set;
    assert_true(flag_file_open(file, place->folder, &is_set, &error));
    return is_set;
}

static bool restart(struct flag_file *file, const struct place *place)
{
    flag_file_close(file);
    return open_flag(file, place);
}

TEST(the_flag_outlives_its_node_until_it_is_unset)
{
    struct place place = make_place();
    struct flag_file file;
    struct error error;
    assert_false(open_flag(&file, &place));
    assert_true(flag_file_write(&file, true, &error));
    assert_true(restart(&file, &place));
    assert_true(restart(&file, &place));
    assert_true(flag_file_write(&file, false, &error));
    assert_false(restart(&file, &place));

    assert_int_equal(truncate(place.first, 5), 0);
    assert_true(restart(&file, &place));
    flag_file_close(&file);
    remove_place(&place);
}

TEST(nodes_that_share_a_folder_keep_their_own_flags_and_inherit_a_dead_ones)
{
    struct place place = make_place();
    struct flag_file first, second;
    struct error error;
    open_flag(&first, &place);
    open_flag(&second, &place);
    assert_true(flag_file_write(&second, true, &error));
    assert_false(restart(&first, &place));

    flag_file_close(&second);
    assert_true(restart(&first, &place));
    assert_false(open_flag(&second, &place));
    assert_true(restart(&first, &place));
    flag_file_close(&first);
    flag_file_close(&second);
    remove_place(&place);
}

TEST(a_folder_that_cannot_be_made_is_named)
{
    struct flag_file file;
    struct error error;
    bool is_set;
    assert_false(flag_file_open(&file, "/dev/null/state", &is_set, &error));
    assert_false(flag_file_write(&file, true, &error));
    assert_string_equal(error.message,
                        "state_dir /dev/null/state cannot be written: Not a directory");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_flag_outlives_its_node_until_it_is_unset),
        cmocka_unit_test(nodes_that_share_a_folder_keep_their_own_flags_and_inherit_a_dead_ones),
        cmocka_unit_test(a_folder_that_cannot_be_made_is_named),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

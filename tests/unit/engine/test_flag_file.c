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
    assert_true(flag_file_open(file, place->folder, true, &is_set, &error));
    return is_set;
}

/* Returns whether it found an earlier run's flag. */
static bool write_flag(struct flag_file *file, bool is_set)
{
    struct error error;
    bool found_set;
    assert_true(flag_file_write(file, is_set, &found_set, &error));
    return found_set;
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
    assert_false(open_flag(&file, &place));
    write_flag(&file, true);
    assert_true(restart(&file, &place));
    assert_true(restart(&file, &place));
    write_flag(&file, false);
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
    open_flag(&first, &place);
    open_flag(&second, &place);
    write_flag(&second, true);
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
    assert_false(flag_file_open(&file, "/dev/null/state", true, &is_set, &error));
    assert_true(is_set);
    assert_false(flag_file_open(&file, "/dev/null/state", false, &is_set, &error));
    assert_false(is_set);
    assert_false(flag_file_write(&file, true, &is_set, &error));
    assert_string_equal(error.message,
                        "state_dir /dev/null/state cannot be written: Not a directory");
}

TEST(a_flag_is_found_when_its_folder_comes_back)
{
    struct place place = make_place();
    struct flag_file file;
    struct error error;
    bool is_set;
    char away[64];
    open_flag(&file, &place);
    assert_false(write_flag(&file, true));
    flag_file_close(&file);
    snprintf(away, sizeof away, "%s/away", place.root);
    assert_int_equal(rename(place.folder, away), 0);
    assert_int_equal(symlink("nowhere", place.folder), 0);
    assert_false(flag_file_open(&file, place.folder, false, &is_set, &error));

    assert_int_equal(unlink(place.folder), 0);
    assert_int_equal(rename(away, place.folder), 0);
    assert_true(write_flag(&file, true));
    assert_false(write_flag(&file, false));
    flag_file_close(&file);
    remove_place(&place);
}

TEST(a_roll_of_another_version_is_not_read)
{
    struct place place = make_place();
    struct flag_file file;
    uint64_t member = 0;
    uint32_t nodes = 0;
    open_flag(&file, &place);
    flag_file_write_roll(&file, 7, 3);
    flag_file_read_roll(&file, &member, &nodes);
    assert_true(member == 7 && nodes == 3);

    flag_file_write_roll(&file, 8, 4);
    assert_int_equal(pwrite(file.fd, "2", 1, sizeof "seawall-flag 1 0\nseawall-roll " - 1), 1);
    flag_file_read_roll(&file, &member, &nodes);
    assert_true(member == 7 && nodes == 3);
    flag_file_close(&file);
    remove_place(&place);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_flag_outlives_its_node_until_it_is_unset),
        cmocka_unit_test(nodes_that_share_a_folder_keep_their_own_flags_and_inherit_a_dead_ones),
        cmocka_unit_test(a_folder_that_cannot_be_made_is_named),
        cmocka_unit_test(a_flag_is_found_when_its_folder_comes_back),
        cmocka_unit_test(a_roll_of_another_version_is_not_read),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

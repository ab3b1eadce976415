/* The configurations that the manual shows. */
#include "unit/config/load.h"

#include <glob.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static void set_variables(const char *yaml)
{
    char name[64];
    for (; (yaml = strstr(yaml, "${")); yaml++)
        if (sscanf(yaml, "${%63[A-Z0-9_]", name) == 1)
            setenv(name, "example", 1);
}

static size_t load_examples(const char *path)
{
    static const char fence[] = "```yaml\n";
    FILE *file = fopen(path, "r");
    char *page = NULL;
    assert_true(file && getdelim(&page, &(size_t){0}, '\0', file) > 0);
    fclose(file);

    size_t count = 0;
    for (char *yaml = page, *end; (yaml = strstr(yaml, fence)); yaml = end + 1, count++) {
        yaml += strlen(fence);
        end = strstr(yaml, "```");
        assert_non_null(end);
        *end = '\0';
        set_variables(yaml);
        bool has_loader = strstr(path, "library");
        config_free(load_source((struct config_source){path, yaml, has_loader}));
    }
    free(page);
    return count;
}

TEST(every_configuration_in_the_manual_loads)
{
    assert_int_equal(chdir(SOURCE_FOLDER), 0);
    glob_t pages;
    assert_int_equal(glob("{.,docs}/*.md", GLOB_BRACE, NULL, &pages), 0);
    size_t count = 0;
    for (size_t i = 0; i < pages.gl_pathc; i++)
        count += load_examples(pages.gl_pathv[i]);
    globfree(&pages);
    assert_true(count >= 4);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_configuration_in_the_manual_loads),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

#include "insight/naming.h"

#include "base/random.h"

#include <ctype.h>

enum {
    LONGEST_NAME = 128,
    EXAMPLES_OF_A_SHAPE = 10,
};

/* What is wrong with a name, or NULL. */
static const char *naming_judge(struct text name)
{
    size_t parts = 1;
    bool has_empty_part = name.size == 0;
    for (size_t i = 0; i < name.size; i++) {
        unsigned char byte = (unsigned char)name.data[i];
        if (byte <= ' ' || byte == 0x7F || byte == '"' || byte == '\'')
            return "has a space, a quote or a control character";
        parts += byte == ':';
        has_empty_part |= byte == ':' && (i == 0 || i + 1 == name.size || name.data[i + 1] == ':');
    }
    return name.size > LONGEST_NAME ? "is over 128 bytes long"
           : has_empty_part         ? "has an empty part"
           : parts == 1             ? "has no colon"
           : parts == 2             ? "has two parts, not three"
                                    : NULL;
}

/* A hash in which all words with a digit are alike. */
static uint64_t shape_of(struct text name)
{
    uint64_t shape = 0, word = 0;
    bool is_number = false;
    for (size_t i = 0; i <= name.size; i++) {
        unsigned char byte = i < name.size ? (unsigned char)name.data[i] : 0;
        if (isalnum(byte)) {
            is_number |= isdigit(byte) != 0;
            word = word * 131 + byte;
        } else {
            shape = random_mix(shape + (is_number ? 1 : word) * 257 + byte);
            word = 0;
            is_number = false;
        }
    }
    return shape;
}

void naming_add(struct naming *naming, const struct key_router *router, struct text name,
                size_t most)
{
    const char *problem = naming_judge(name);
    naming->bad += problem != NULL;
    if (!problem || json_array_size(naming->examples) >= most)
        return;
    uint8_t *listed = &naming->listed[shape_of(name) % COUNT_OF(naming->listed)];
    if (*listed == EXAMPLES_OF_A_SHAPE)
        return;
    *listed = key_is_sensitive(router, name) ? EXAMPLES_OF_A_SHAPE : *listed + 1;
    if (!naming->examples)
        naming->examples = json_array();
    json_t *example = key_describe(router, name);
    naming->failed |= json_object_set_new(example, "problem", json_string(problem));
    naming->failed |= json_array_append_new(naming->examples, example);
}

json_t *naming_finish(struct naming *naming)
{
    json_t *examples = naming->examples ? naming->examples : json_array();
    naming->examples = NULL;
    if (!naming->failed)
        return json_pack("{sI so}", "bad", (json_int_t)naming->bad, "keys", examples);
    json_decref(examples);
    return NULL;
}

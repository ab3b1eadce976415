/* Runs a fuzz target, without libFuzzer, on each file that it is given and on every prefix of it.
 */
#include "fuzz/fuzz.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    MAX_SEED_SIZE = 1 << 16
};

int main(int count, char **paths)
{
    static uint8_t seed[MAX_SEED_SIZE];
    for (int i = 1; i < count; i++) {
        FILE *file = fopen(paths[i], "rbe");
        if (!file) {
            perror(paths[i]);
            return 1;
        }
        size_t size = fread(seed, 1, sizeof seed, file);
        fclose(file);
        for (; size > 0; size--) {
            uint8_t *exact = malloc(size); /* so that the sanitizer sees a read past its end */
            if (!exact)
                return 1;
            LLVMFuzzerTestOneInput(memcpy(exact, seed, size), size);
            free(exact);
        }
    }
    printf("%d seeds replayed\n", count - 1);
    return count < 2;
}

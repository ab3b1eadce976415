#include "base/folder.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

int folder_open(const char *path)
{
    for (const char *end = path; *end;) {
        end = strchrnul(end + 1, '/');
        char *part = strndup(path, (size_t)(end - path));
        int made = part ? mkdir(part, 0700) : -1;
        free(part);
        if (made != 0 && errno != EEXIST)
            return -1;
    }
    return open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
}

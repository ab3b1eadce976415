#include "engine/flag_file.h"

#include "base/folder.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>
#include <unistd.h>

static const char unset[] = "seawall-flag 1 0\n", set[] = "seawall-flag 1 1\n";

static bool read_flag(int fd)
{
    char bytes[sizeof unset] = "";
    return pread(fd, bytes, sizeof bytes - 1, 0) != 0 && strcmp(bytes, unset) != 0;
}

static bool write_flag(int fd, bool is_set)
{
    return pwrite(fd, is_set ? set : unset, sizeof set - 1, 0) == sizeof set - 1 &&
           fdatasync(fd) == 0;
}

/* Makes a file that no running node has this node's own, or moves its flag to that one. */
static bool claim(struct flag_file *file, int fd, bool *is_set)
{
    bool was_set = read_flag(fd);
    *is_set |= was_set;
    if (file->fd >= 0)
        return !was_set || (write_flag(file->fd, true) && write_flag(fd, false));
    if (write_flag(fd, *is_set))
        file->fd = fcntl(fd, F_DUPFD_CLOEXEC, 0);
    return file->fd >= 0;
}

static bool claim_all(struct flag_file *file, int folder, bool *is_set)
{
    for (unsigned number = 0;; number++) {
        char name[32];
        snprintf(name, sizeof name, "undelivered-%u", number);
        int fd = openat(folder, name, O_RDWR | O_CLOEXEC | (file->fd < 0 ? O_CREAT : 0), 0600);
        if (fd < 0 && file->fd >= 0 && errno == ENOENT)
            return fsync(folder) == 0;
        if (fd < 0) {
            int cause = errno;
            *is_set |= faccessat(folder, name, F_OK, 0) == 0; /* it may be, for all we know */
            errno = cause;
            return false;
        }
        bool ok = flock(fd, LOCK_EX | LOCK_NB) == 0 ? claim(file, fd, is_set) : errno == EAGAIN;
        close(fd);
        if (!ok)
            return false;
    }
}

static bool fail(const struct flag_file *file, struct error *error)
{
    return FAIL(error, "state_dir %s cannot be written: %m", file->folder);
}

bool flag_file_open(struct flag_file *file, const char *folder, bool *is_set, struct error *error)
{
    *file = (struct flag_file){folder, -1};
    *is_set = false;
    int fd = folder_open(folder);
    if (fd < 0)
        return fail(file, error);
    bool ok = claim_all(file, fd, is_set) || fail(file, error);
    close(fd);
    return ok;
}

bool flag_file_write(struct flag_file *file, bool is_set, struct error *error)
{
    bool was_set;
    if (file->fd < 0 && !flag_file_open(file, file->folder, &was_set, error))
        return false;
    return write_flag(file->fd, is_set) || fail(file, error);
}

void flag_file_close(struct flag_file *file)
{
    if (file->fd >= 0)
        close(file->fd);
}

void flag_file_read_roll(const struct flag_file *file, uint64_t *member, uint32_t *nodes)
{
    char line[64] = "";
    if (pread(file->fd, line, sizeof line - 1, sizeof set - 1) > 0)
        (void)sscanf(line, "seawall-roll 1 %16" SCNx64 " %9" SCNu32, member, nodes);
}

void flag_file_write_roll(const struct flag_file *file, uint64_t member, uint32_t nodes)
{
    char line[64];
    int size =
        snprintf(line, sizeof line, "seawall-roll 1 %016" PRIx64 " %09" PRIu32 "\n", member, nodes);
    (void)!pwrite(file->fd, line, (size_t)size, sizeof set - 1);
}

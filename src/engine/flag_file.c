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
    errno = ENOSPC; /* the cause of a short write */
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

static int open_numbered(int folder, unsigned number, int flags)
{
    char name[32];
    snprintf(name, sizeof name, "undelivered-%u", number);
    return openat(folder, name, flags | O_CLOEXEC, 0600);
}

static bool claim_all(struct flag_file *file, int folder, bool *is_set)
{
    for (unsigned number = 0;; number++) {
        int fd = open_numbered(folder, number, O_RDWR | (file->fd < 0 ? O_CREAT : 0));
        if (fd < 0 && file->fd >= 0 && errno == ENOENT)
            return fsync(folder) == 0;
        if (fd < 0)
            return false;
        bool ok = flock(fd, LOCK_EX | LOCK_NB) == 0 ? claim(file, fd, is_set) : errno == EAGAIN;
        close(fd);
        if (!ok)
            return false;
    }
}

/* For a folder that cannot be written. A file that cannot be read either counts as set. */
static bool any_is_set(int folder)
{
    for (unsigned number = 0;; number++) {
        int fd = open_numbered(folder, number, O_RDONLY);
        if (fd < 0)
            return errno != ENOENT;
        bool is_set = read_flag(fd);
        close(fd);
        if (is_set)
            return true;
    }
}

static bool fail(const struct flag_file *file, struct error *error)
{
    return FAIL(error, "state_dir %s cannot be written: %m", file->folder);
}

static bool open_folder(struct flag_file *file, bool if_hidden, bool *is_set, struct error *error)
{
    *is_set = false;
    int fd = folder_open(file->folder);
    if (fd < 0) {
        fail(file, error);
        *is_set = if_hidden;
        return false;
    }
    bool ok = claim_all(file, fd, is_set) || fail(file, error);
    *is_set |= !ok && any_is_set(fd);
    close(fd);
    return ok;
}

bool flag_file_open(struct flag_file *file, const char *folder, bool is_expected, bool *is_set,
                    struct error *error)
{
    *file = (struct flag_file){folder, -1};
    return open_folder(file, is_expected || access(folder, F_OK) == 0, is_set, error);
}

bool flag_file_write(struct flag_file *file, bool is_set, bool *found_set, struct error *error)
{
    *found_set = false;
    if (file->fd < 0 && !open_folder(file, false, found_set, error)) {
        *found_set &= file->fd >= 0; /* or it would be found at every try */
        return false;
    }
    return write_flag(file->fd, is_set || *found_set) || fail(file, error);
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

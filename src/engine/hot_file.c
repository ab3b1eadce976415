#include "engine/hot_file.h"

#include "base/folder.h"

#include <endian.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/uio.h>
#include <unistd.h>

#define NAME "hot-keys"
#define HEAD "seawall-hot-keys 1\n"

enum {
    MAX_FILE_BYTES = 16 << 20
};

struct __attribute__((packed)) record {
    uint64_t fingerprint;
    uint16_t size;
};

void hot_file_append(struct buffer *records, uint64_t fingerprint, struct text key)
{
    struct record record = {htole64(fingerprint), htole16((uint16_t)key.size)};
    buffer_append(records, (struct text){(const char *)&record, sizeof record});
    buffer_append(records, key);
}

bool hot_file_next(struct text *records, uint64_t *fingerprint, struct text *key)
{
    struct record record;
    if (records->size < sizeof record)
        return false;
    memcpy(&record, records->data, sizeof record);
    size_t size = sizeof record + le16toh(record.size);
    if (records->size < size)
        return false;
    *fingerprint = le64toh(record.fingerprint);
    *key = (struct text){records->data + sizeof record, size - sizeof record};
    *records = (struct text){records->data + size, records->size - size};
    return true;
}

void hot_file_read(const char *folder, struct buffer *records)
{
    char head[sizeof HEAD] = "";
    int parent = folder_open(folder), fd = openat(parent, NAME, O_RDONLY | O_CLOEXEC);
    off_t size = CLAMP(lseek(fd, 0, SEEK_END), 0, MAX_FILE_BYTES);
    struct iovec parts[] = {{head, strlen(HEAD)},
                            {buffer_reserve(records, (size_t)size), (size_t)size}};
    ssize_t got = parts[1].iov_base ? preadv(fd, parts, 2, 0) : -1;
    if (strcmp(head, HEAD) == 0)
        records->size = (size_t)got - strlen(HEAD);
    if (fd >= 0)
        close(fd);
    if (parent >= 0)
        close(parent);
}

bool hot_file_write(const char *folder, struct text records, struct error *error)
{
    struct iovec parts[] = {{HEAD, strlen(HEAD)}, {(char *)records.data, records.size}};
    int parent = folder_open(folder);
    int fd = parent < 0
                 ? -1
                 : openat(parent, NAME ".new", O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
    if (fd >= 0)
        errno = ENOSPC; /* the cause of a short write */
    bool ok = fd >= 0 && writev(fd, parts, 2) == (ssize_t)(strlen(HEAD) + records.size) &&
              renameat(parent, NAME ".new", parent, NAME) == 0;
    if (!ok) {
        error_set(error, "cannot save the hot keys in state_dir %s: %m", folder);
        unlinkat(parent, NAME ".new", 0);
    }
    if (fd >= 0)
        close(fd);
    if (parent >= 0)
        close(parent);
    return ok;
}

#include "feed/binlog/stream.h"

#include "base/clock.h"
#include "feed/binlog/event.h"

#include <errno.h>
#include <mysqld_error.h>
#include <poll.h>
#include <sys/ioctl.h>

enum {
    HEARTBEAT_MS = 50,
    /* For one event of up to a gigabyte, or for MariaDB's silent search of a file for a GTID. */
    LONGEST_READ_MS = 120 * 1000,
    COMMAND_DUMP_GTID = 30,
    DUMP_THROUGH_GTID = 0x04,
    FIRST_OFFSET = 4,
    LAST_PACKET = 0xfe,
};

/*
 * A server ends a replica's stream when another comes with the same id. Ours is unique through the
 * connection's number, in a range that ids made from IPv4 addresses never reach.
 */
static uint32_t choose_id(MYSQL *mysql, const struct server *server)
{
    uint32_t id = UINT32_C(0xF5000000) | (mysql_thread_id(mysql) & 0xFFFFFF);
    return id == server->id ? id + 0x1000000 : id;
}

static int await_bytes(my_socket socket, my_bool is_read, int timeout)
{
    (void)timeout;
    struct pollfd wanted = {.fd = socket, .events = is_read ? POLLIN : POLLOUT};
    int ready;
    while ((ready = poll(&wanted, 1, CONNECTION_SILENCE_MS)) < 0 && errno == EINTR)
        continue;
    return ready;
}

/* Over TLS, the library calls back to wait only if the socket does not block. */
static void limit_silence(struct connection *stream)
{
    ioctl(mysql_get_socket(stream->mysql), FIONBIO, &(int){1});
    mysql_optionsv(stream->mysql, MARIADB_OPT_IO_WAIT, await_bytes);
}

static void write_request(struct buffer *out, const struct position *position,
                          enum stream_start start, uint32_t id)
{
    append_little(out, start == STREAM_AT_PLACE ? position->place.offset : FIRST_OFFSET, 4);
    append_little(out, 0, 2);
    append_little(out, id, 4);
    if (start == STREAM_AT_PLACE)
        buffer_append(out, text_of(position->file));
}

static void write_gtid_request(struct buffer *out, const struct gtid_set *gtids, uint32_t id)
{
    struct buffer set = {0};
    gtid_encode(gtids, &set);
    append_little(out, DUMP_THROUGH_GTID, 2);
    append_little(out, id, 4);
    append_little(out, 0, 4); /* the size of a file's name */
    append_little(out, FIRST_OFFSET, 8);
    append_little(out, set.size, 4);
    buffer_append(out, buffer_text(&set));
    out->failed |= set.failed;
    buffer_free(&set);
}

static bool tell_gtids(struct connection *stream, const struct gtid_set *gtids)
{
    struct buffer text = {0};
    gtid_print(gtids, &text);
    const char *state = buffer_string(&text);
    bool ok =
        state ? connection_query(
                    stream, "SET @slave_connect_state = '%s', @slave_gtid_strict_mode = 1", state)
              : FAIL(stream->error, "out of memory");
    buffer_free(&text);
    return ok;
}

static bool send_request(struct connection *stream, int command, struct buffer *request)
{
    MYSQL *mysql = stream->mysql;
    watch_start(&stream->watch, clock_now_ms() + CONNECTION_SILENCE_MS);
    bool ok = request->failed
                  ? FAIL(stream->error, "out of memory")
                  : mysql->methods->db_command(mysql, (enum enum_server_command)command,
                                               request->data, request->size, true, NULL) == 0 ||
                        connection_fail(stream);
    watch_stop(&stream->watch);
    buffer_free(request);
    return ok;
}

/* A balancer or a failover could give each of the two connections a server of its own. */
static bool is_same_server(struct connection *stream, const struct url *url,
                           const struct server *server)
{
    char **row;
    return connection_query(stream, "SELECT @@server_id, %s",
                            server->is_mariadb ? "''" : "@@server_uuid") &&
           (row = connection_values(stream, 2)) &&
           ((server_setting_is(server, "server_id", row[0]) &&
             server_setting_is(server, "server_uuid", row[1])) ||
            FAIL(stream->error, "two connections to %s reached different servers", url->shown));
}

bool stream_open(struct connection *stream, const struct url *url, const struct server *server,
                 const struct position *position, enum stream_start start)
{
    connection_close(stream);
    /* Capability 4 asks MariaDB for its GTID events. MySQL knows two names for each setting. */
    if (!connection_open(stream, url) ||
        !connection_query(
            stream,
            "SET @master_binlog_checksum = 'CRC32', @source_binlog_checksum = 'CRC32',"
            " @master_heartbeat_period = %d000000, @source_heartbeat_period = %d000000,"
            " @mariadb_slave_capability = 4, net_write_timeout = 600",
            HEARTBEAT_MS, HEARTBEAT_MS))
        return false;
    if (!is_same_server(stream, url, server))
        return false;
    uint32_t id = choose_id(stream->mysql, server);
    if (start == STREAM_AT_PLACE || !server->is_mariadb)
        limit_silence(stream);
    else if (!tell_gtids(stream, &position->gtids))
        return false;
    struct buffer request = {0};
    if (start == STREAM_AT_GTIDS && !server->is_mariadb) {
        write_gtid_request(&request, &position->gtids, id);
        return send_request(stream, COMMAND_DUMP_GTID, &request);
    }
    write_request(&request, position, start, id);
    return send_request(stream, COM_BINLOG_DUMP, &request);
}

bool stream_read(struct connection *stream, struct text *event)
{
    MYSQL *mysql = stream->mysql;
    watch_start(&stream->watch, clock_now_ms() + LONGEST_READ_MS);
    unsigned long size = mysql_net_read_packet(mysql);
    watch_stop(&stream->watch);
    if (size == 0 || (uint32_t)size == (uint32_t)packet_error)
        return FAIL(stream->error, "%s",
                    connection_was_refused(stream)
                        ? mysql_error(mysql)
                        : "the binlog's connection was lost, or fell silent");
    if (mysql->net.read_pos[0] == LAST_PACKET)
        return FAIL(stream->error, "the server ended the binlog's stream");
    *event = (struct text){(const char *)mysql->net.read_pos + 1, size - 1};
    if (event_of(*event).type == EVENT_HEARTBEAT)
        limit_silence(stream);
    return true;
}

bool stream_is_lost(struct connection *stream)
{
    return stream->mysql && mysql_errno(stream->mysql) == ER_MASTER_FATAL_ERROR_READING_BINLOG;
}

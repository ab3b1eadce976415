#include "net/channel.h"

#include <errno.h>
#include <event2/event.h>
#include <openssl/err.h>
#include <openssl/ssl.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

static ssize_t plain_result(struct channel *channel, ssize_t result)
{
    if (result >= 0)
        return result;
    if (errno == EAGAIN || errno == EINTR)
        return CHANNEL_WAIT;
    channel->system_error = errno;
    return CHANNEL_FAILED;
}

/* Sorts out a TLS call that moved no bytes. `crossed` is whether it waits for `other_event`. */
static ssize_t tls_result(struct channel *channel, int other_event, bool *crossed)
{
    int system_error = errno;
    int kind = SSL_get_error(channel->tls, 0);
    *crossed = kind == other_event;
    if (kind == SSL_ERROR_WANT_READ || kind == SSL_ERROR_WANT_WRITE)
        return CHANNEL_WAIT;
    if (kind == SSL_ERROR_ZERO_RETURN)
        return CHANNEL_END;
    channel->system_error = system_error ? system_error : EPROTO;
    channel->tls_error = ERR_get_error();
    ERR_clear_error();
    return CHANNEL_FAILED;
}

static ssize_t tls_read(struct channel *channel, char *data, size_t size)
{
    if (channel->system_error)
        return CHANNEL_FAILED;
    ERR_clear_error();
    channel->read_needs_writable = false;
    size_t total = 0;
    for (size_t count; total < size; total += count) {
        if (SSL_read_ex(channel->tls, data + total, size - total, &count))
            continue;
        ssize_t result = tls_result(channel, SSL_ERROR_WANT_WRITE, &channel->read_needs_writable);
        if (total == 0)
            return result;
        /* Makes the socket readable, so that the next read is called and reports the end. */
        if (result != CHANNEL_WAIT)
            shutdown(channel->fd, SHUT_RD);
        break;
    }
    return (ssize_t)total;
}

static ssize_t tls_write(struct channel *channel, const char *data, size_t size)
{
    ERR_clear_error();
    channel->write_needs_readable = false;
    size_t total = 0;
    for (size_t count; total < size; total += count) {
        if (SSL_write_ex(channel->tls, data + total, size - total, &count))
            continue;
        ssize_t result = tls_result(channel, SSL_ERROR_WANT_READ, &channel->write_needs_readable);
        if (total == 0)
            return result == CHANNEL_END ? CHANNEL_FAILED : result;
        break;
    }
    return (ssize_t)total;
}

ssize_t channel_read(struct channel *channel, void *data, size_t size)
{
    if (channel->tls)
        return tls_read(channel, data, size);
    return plain_result(channel, recv(channel->fd, data, size, 0));
}

ssize_t channel_write(struct channel *channel, const void *data, size_t size)
{
    if (channel->tls)
        return tls_write(channel, data, size);
    return plain_result(channel, send(channel->fd, data, size, MSG_NOSIGNAL));
}

ssize_t channel_write_pieces(struct channel *channel, struct iovec *pieces, size_t count)
{
    struct msghdr message = {.msg_iov = pieces, .msg_iovlen = count};
    return plain_result(channel, sendmsg(channel->fd, &message, MSG_NOSIGNAL));
}

bool channel_has_buffered(const struct channel *channel)
{
    return channel->tls && SSL_pending(channel->tls) > 0;
}

bool channel_is_handshaking(const struct channel *channel)
{
    return channel->tls && !SSL_is_init_finished(channel->tls);
}

static void say_goodbye(struct channel *channel)
{
    if (channel->tls && !channel->system_error && !channel_is_handshaking(channel) &&
        !(SSL_get_shutdown(channel->tls) & SSL_SENT_SHUTDOWN))
        SSL_shutdown(channel->tls);
}

bool channel_end_writing(struct channel *channel)
{
    say_goodbye(channel);
    return shutdown(channel->fd, SHUT_WR) == 0;
}

short channel_events(const struct channel *channel, bool reading, bool writing)
{
    int read_event = channel->read_needs_writable ? EV_WRITE : EV_READ;
    int write_event = channel->write_needs_readable ? EV_READ : EV_WRITE;
    return (short)((reading ? read_event : 0) | (writing ? write_event : 0));
}

void channel_explain(const struct channel *channel, struct error *error)
{
    long verdict = channel->tls ? SSL_get_verify_result(channel->tls) : X509_V_OK;
    const char *reason = ERR_reason_error_string(channel->tls_error);
    if (verdict != X509_V_OK)
        error_set(error, "TLS: certificate refused: %s", X509_verify_cert_error_string(verdict));
    else if (channel->tls_error && reason)
        error_set(error, "TLS: %s", reason);
    else
        error_set(error, "%s", strerror(channel->system_error ? channel->system_error : EPIPE));
}

void channel_close(struct channel *channel)
{
    if (channel->tls) {
        say_goodbye(channel);
        SSL_free(channel->tls);
        ERR_clear_error();
    }
    if (channel->fd >= 0)
        close(channel->fd);
    *channel = (struct channel){.fd = -1};
}

#include "origin/mysql/link.h"

#include "base/clock.h"

#include <errmsg.h>
#include <errno.h>
#include <poll.h>
#include <sys/socket.h>

enum option {
    OPTION_SOCKET,
    OPTION_SSL_MODE,
    OPTION_SSL_CA,
    OPTION_SSL_CERT,
    OPTION_SSL_KEY,
    OPTION_CHARSET, /* in many a URL that applications use; ours is utf8mb4 whatever it says */
    OPTION_COUNT
};

static const char *const option_names[OPTION_COUNT] = {"socket",  "sslmode", "sslca",
                                                       "sslcert", "sslkey",  "charset"};

enum tls_mode {
    TLS_DISABLED,
    TLS_PREFERRED,
    TLS_REQUIRED,
    TLS_VERIFY_CA,
    TLS_VERIFY_IDENTITY,
    TLS_MODE_COUNT
};

static const char *const mode_names[TLS_MODE_COUNT] = {"disabled", "preferred", "required",
                                                       "verifyca", "verifyidentity"};

struct options {
    const char *values[OPTION_COUNT];
    enum tls_mode mode;
};

/* Clients spell these in many ways: ssl-mode, ssl_mode, sslMode. Gives `count` for no match. */
static size_t find_name(const char *name, const char *const *names, size_t count)
{
    char plain[32];
    size_t size = 0, i = 0;
    for (; *name && size < sizeof plain; name++)
        if (*name != '-' && *name != '_')
            plain[size++] = *name;
    while (i < count && !text_is((struct text){plain, size}, names[i]))
        i++;
    return i;
}

static bool read_options(const struct url *url, struct options *options, struct error *error)
{
    *options = (struct options){.mode = TLS_PREFERRED};
    for (size_t i = 0; i < url->option_names.count; i++) {
        size_t option = find_name(url->option_names.items[i], option_names, OPTION_COUNT);
        if (option == OPTION_COUNT)
            return FAIL(error,
                        "a mysql URL has no option '%s'; it has socket, ssl-mode, ssl-ca, ssl-cert "
                        "and ssl-key",
                        url->option_names.items[i]);
        options->values[option] = url->option_values.items[i];
    }
    if (options->values[OPTION_SSL_MODE])
        options->mode = find_name(options->values[OPTION_SSL_MODE], mode_names, TLS_MODE_COUNT);
    else if (options->values[OPTION_SSL_CA])
        options->mode = TLS_VERIFY_IDENTITY;
    if (options->mode == TLS_MODE_COUNT)
        return FAIL(error,
                    "ssl-mode must be DISABLED, PREFERRED, REQUIRED, VERIFY_CA or VERIFY_IDENTITY");
    return url->hosts.count <= 1 || FAIL(error, "a mysql URL can have only one host");
}

bool mysql_link_check_url(const struct url *url, struct error *error)
{
    return read_options(url, &(struct options){0}, error);
}

/* The library shows its socket before it has connected only to a callback with no context. */
static _Thread_local struct watch *connecting;

static int wait_while_connecting(my_socket socket, my_bool is_read, int timeout)
{
    (void)timeout;
    if (!watch_wait(connecting, socket, is_read ? POLLIN : POLLOUT))
        return -1;
    /* The library would report a refusal as "operation in progress". */
    int cause = 0;
    getsockopt(socket, SOL_SOCKET, SO_ERROR, &cause, &(socklen_t){sizeof cause});
    if (cause)
        errno = cause;
    return cause ? -1 : 1;
}

static bool set_tls(MYSQL *mysql, const struct options *options)
{
    my_bool wanted = options->mode > TLS_DISABLED, verified = options->mode >= TLS_VERIFY_CA;
    return !wanted ||
           (mysql_optionsv(mysql, MYSQL_OPT_SSL_ENFORCE, &wanted) == 0 &&
            mysql_optionsv(mysql, MYSQL_OPT_SSL_VERIFY_SERVER_CERT, &verified) == 0 &&
            mysql_optionsv(mysql, MYSQL_OPT_SSL_CA, options->values[OPTION_SSL_CA]) == 0 &&
            mysql_optionsv(mysql, MYSQL_OPT_SSL_CERT, options->values[OPTION_SSL_CERT]) == 0 &&
            mysql_optionsv(mysql, MYSQL_OPT_SSL_KEY, options->values[OPTION_SSL_KEY]) == 0);
}

static bool dial(MYSQL *mysql, const struct url *url, const struct options *options,
                 struct watch *watch)
{
    struct address address = url->hosts.count ? url->hosts.items[0] : (struct address){0};
    const char *socket = address.path ? address.path : options->values[OPTION_SOCKET];
    /* Left to itself, the library takes `localhost` for its default socket. */
    unsigned protocol = socket || !address.host ? MYSQL_PROTOCOL_SOCKET : MYSQL_PROTOCOL_TCP;
    /* It retries a failing name lookup for this long. With none, it would not call back to wait. */
    unsigned timeout_s = (unsigned)CLAMP((watch->deadline_ms - clock_now_ms()) / 1000 + 1, 1, 10);
    unsigned no = 0;
    connecting = watch;
    bool done = mysql_optionsv(mysql, MYSQL_OPT_PROTOCOL, &protocol) == 0 &&
                mysql_optionsv(mysql, MYSQL_SET_CHARSET_NAME, "utf8mb4") == 0 &&
                mysql_optionsv(mysql, MYSQL_OPT_LOCAL_INFILE, &no) == 0 &&
                mysql_optionsv(mysql, MYSQL_OPT_CONNECT_TIMEOUT, &timeout_s) == 0 &&
                mysql_optionsv(mysql, MARIADB_OPT_IO_WAIT, wait_while_connecting) == 0 &&
                set_tls(mysql, options) &&
                mysql_real_connect(mysql, socket ? NULL : address.host, url->user, url->password,
                                   url->path, address.port, socket, 0) &&
                mysql_optionsv(mysql, MARIADB_OPT_IO_WAIT, NULL) == 0;
    connecting = NULL;
    return done;
}

/* The library gives the system's error only as a number, in parentheses at the end. */
static void explain(MYSQL *mysql, struct error *error)
{
    const char *message = mysql_error(mysql), *last = strrchr(message, '(');
    int64_t number;
    if (mysql_errno(mysql) == CR_CONNECTION_ERROR && last &&
        text_to_integer((struct text){last + 1, strcspn(last + 1, ")")}, &number))
        message = strerrordesc_np((int)number);
    error_set(error, "%s", message ? message : mysql_error(mysql));
}

MYSQL *mysql_link_open(const struct url *url, struct watch *watch, struct error *error)
{
    struct options options;
    if (!read_options(url, &options, error))
        return NULL;
    MYSQL *mysql = mysql_init(NULL);
    if (!mysql)
        error_set(error, "out of memory");
    else if (!dial(mysql, url, &options, watch))
        explain(mysql, error);
    else if (options.mode >= TLS_REQUIRED && !mysql_get_ssl_cipher(mysql))
        error_set(error, "ssl-mode requires TLS, which the server does not offer");
    else if (!watch_socket(watch, mysql_get_socket(mysql)))
        error_set(error, "%m");
    else
        return mysql;
    mysql_close(mysql);
    return NULL;
}

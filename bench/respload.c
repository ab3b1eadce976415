/*
 * respload: a cheap closed-loop load generator for RESP servers on 127.0.0.1.
 *
 *   respload -p 21000 -l -t 0                   # store the keys
 *   respload -p 21000 -P 32 -t 2 -i $SERVER_PID # read them, count server CPU
 *
 * Key n is PREFIX followed by n, zero-padded to at least six digits. Its value
 * is those digits followed by 'x' up to the value size. Every request is
 * therefore the same length, and so is every reply: requests are built once,
 * before the clock starts, and replies are counted by length. Every reply byte
 * is compared with what that key must return, so an error, a nil, a reordered
 * reply or another key's value ends the run with exit status 1.
 *
 * With -a it plays an application with a plain cache: a nil is allowed, and that
 * key is SET ahead of the connection's next batch. Such a SET is not an op.
 *
 * Each connection sends one batch of PIPELINE requests and waits for all of
 * their replies before it sends the next. The generator busy-polls, so that the
 * server is not charged for waking it: give it a core of its own, or pass -b.
 *
 * Output is one line of name=value pairs. An "op" is one command (an MGET is
 * one op). Latencies are per batch and closed-loop, so they include queueing.
 */
#include "zipf.h"

#include "base/random.h"

#include <arpa/inet.h>
#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <netinet/tcp.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/socket.h>
#include <time.h>
#include <unistd.h>

#define GET_HEAD "*2\r\n$3\r\nGET\r\n"
#define DEL_HEAD "*2\r\n$3\r\nDEL\r\n"
#define NIL "$-1\r\n"

enum {
    MAX_PIDS = 8,
    MAX_EVENTS = 256,
    RING_KEYS = 1 << 20, /* key draws in the pre-built request ring */
    READ_SIZE = 256 << 10,
    PREPARE_BATCH = 64,
    STALL_SECONDS = 5,
    LATENCY_BUCKETS = 100000, /* one per microsecond; the last is "or more" */
};

static struct {
    int port, connections, pipeline, keys, value_size, mget, ttl;
    double seconds, warmup, skew, deletes;
    const char *prefix;
    bool store, read, block, aside, absent;
    int pids[MAX_PIDS], npids;
} opt = {.connections = 50,
         .pipeline = 1,
         .keys = 100000,
         .value_size = 100,
         .seconds = 2,
         .warmup = 0.2,
         .skew = 0.99,
         .prefix = "product:"};

/* The pre-built requests, and the shape that all of their replies share. */
static struct {
    int digits; /* digits in a key */
    int width;  /* keys in a request */
    char *ring; /* `count` requests of `request_len` bytes */
    size_t count, next, request_len;
    size_t first_key; /* offset of the first key's digits in a request */
    size_t key_stride;
    char *reply; /* a reply, with the digits left to fill in */
    size_t reply_len;
    size_t first_value; /* offset of the first value in a reply */
    size_t value_stride;
} plan;

struct conn {
    int fd;
    bool want_write;
    const char *batch; /* first request of the batch in flight */
    size_t sent;       /* request bytes written */
    int replies;       /* whole replies read */
    size_t offset;     /* bytes read of the next reply */
    double started;
    char *out; /* with -a: the SETs, then a copy of the batch */
    size_t out_len;
    int *missed, nmissed; /* keys to SET next */
    int sets;             /* SETs not yet answered */
    const char *brief;    /* the reply being read, if it is no value */
};

static int epoll_fd;
static uint64_t misses;
static uint64_t latency[LATENCY_BUCKETS];

static void *allocate(size_t count, size_t size)
{
    void *p = calloc(count, size);
    if (!p)
        errx(1, "out of memory");
    return p;
}

static double seconds_on(clockid_t clock)
{
    struct timespec t;
    if (clock_gettime(clock, &t) != 0)
        err(1, "clock_gettime");
    return (double)t.tv_sec + (double)t.tv_nsec / 1e9;
}

static double now(void)
{
    return seconds_on(CLOCK_MONOTONIC);
}

/* User plus system CPU seconds of a process, over all of its threads. */
static double cpu_seconds(int pid)
{
    clockid_t clock;
    if (clock_getcpuclockid(pid, &clock) != 0)
        errx(1, "there is no process %d", pid);
    return seconds_on(clock);
}

/* ---- Workload ---- */

/* The put_* functions write one RESP bulk string and return its end. */
static char *put_key(char *p, int key)
{
    return p + sprintf(p, "$%zu\r\n%s%0*d\r\n", strlen(opt.prefix) + (size_t)plan.digits,
                       opt.prefix, plan.digits, key);
}

static char *put_value(char *p, int key)
{
    p += sprintf(p, "$%d\r\n%0*d", opt.value_size, plan.digits, key);
    memset(p, 'x', (size_t)(opt.value_size - plan.digits));
    return stpcpy(p + opt.value_size - plan.digits, "\r\n");
}

static void build_plan(void)
{
    size_t width = (size_t)plan.width, pipeline = (size_t)opt.pipeline;
    char head[64] = GET_HEAD;
    if (opt.mget)
        sprintf(head, "*%d\r\n$4\r\nMGET\r\n", opt.mget + 1);

    char *key = allocate(strlen(opt.prefix) + 64, 1);
    plan.key_stride = (size_t)(put_key(key, 0) - key);
    free(key);
    plan.first_key = strlen(head) + plan.key_stride - 2 - (size_t)plan.digits;
    plan.request_len = strlen(head) + width * plan.key_stride;
    plan.count = (RING_KEYS / width / pipeline + 1) * pipeline;
    /* Each run draws anew, or a cache would learn the ring. */
    struct random random = {random_mix((uint64_t)getpid())};
    int *draws = zipf_draw(opt.keys, opt.skew, plan.count * width, random_next(&random));
    if (!draws)
        errx(1, "out of memory");
    char *p = plan.ring = allocate(plan.count + 1, plan.request_len);
    for (size_t i = 0; i < plan.count; i++) {
        bool deletes = (double)random_below(&random, 1000000) < opt.deletes * 1e6;
        p = stpcpy(p, deletes ? DEL_HEAD : head);
        for (size_t k = 0; k < width; k++)
            p = put_key(p, draws[i * width + k]);
    }
    free(draws);

    p = plan.reply = allocate(width, (size_t)opt.value_size + 64);
    if (opt.mget)
        p += sprintf(p, "*%d\r\n", opt.mget);
    size_t head_len = (size_t)(p - plan.reply);
    for (size_t k = 0; k < width; k++)
        p = put_value(p, 0);
    plan.reply_len = (size_t)(p - plan.reply);
    plan.value_stride = (plan.reply_len - head_len) / width;
    plan.first_value = head_len + plan.value_stride - 2 - (size_t)opt.value_size;
}

/* ---- Connections ---- */

static int dial(void)
{
    struct sockaddr_in address = {
        .sin_family = AF_INET,
        .sin_port = htons((uint16_t)opt.port),
        .sin_addr.s_addr = htonl(INADDR_LOOPBACK),
    };
    struct timeval timeout = {.tv_sec = STALL_SECONDS};
    int on = 1, fd = socket(AF_INET, SOCK_STREAM, 0);
    if (fd < 0 || connect(fd, (struct sockaddr *)&address, sizeof address) < 0)
        errx(1, "connect to 127.0.0.1:%d: %s", opt.port, strerror(errno));
    setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
    setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &timeout, sizeof timeout);
    setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &timeout, sizeof timeout);
    return fd;
}

static char *put_set(char *p, int key)
{
    p += sprintf(p, "*%d\r\n$3\r\nSET\r\n", opt.ttl ? 5 : 3);
    p = put_value(put_key(p, key), key);
    if (opt.ttl)
        p += sprintf(p, "$2\r\nEX\r\n$%d\r\n%d\r\n", snprintf(NULL, 0, "%d", opt.ttl), opt.ttl);
    return p;
}

static size_t room_for_set(void)
{
    return strlen(opt.prefix) + (size_t)opt.value_size + 128;
}

/* Stores every key, or reads every key so that a read-through server loads it. */
static void prepare_keys(bool store)
{
    size_t room = room_for_set();
    char *batch = allocate(PREPARE_BATCH, room), *due = allocate(PREPARE_BATCH, room);
    int fd = dial();
    for (int key = 0; key < opt.keys;) {
        char *p = batch, *reply = due;
        for (int count = 0; count < PREPARE_BATCH && key < opt.keys; count++, key++) {
            p = store ? put_set(p, key) : put_key(stpcpy(p, GET_HEAD), key);
            reply = store ? stpcpy(reply, "+OK\r\n") : put_value(reply, key);
        }
        if (send(fd, batch, (size_t)(p - batch), MSG_NOSIGNAL) != p - batch)
            errx(1, "could not send the keys");
        ssize_t n = recv(fd, batch, (size_t)(reply - due), MSG_WAITALL);
        if (n != reply - due || memcmp(batch, due, (size_t)n) != 0)
            errx(1, "wrong replies before key %d: %.*s", key, n > 0 ? (int)n : 0, batch);
    }
    close(fd);
    free(batch);
    free(due);
}

static void watch(struct conn *c, int operation)
{
    struct epoll_event event = {.events = EPOLLIN | (c->want_write ? EPOLLOUT : 0), .data.ptr = c};
    if (epoll_ctl(epoll_fd, operation, c->fd, &event) < 0)
        errx(1, "epoll_ctl: %s", strerror(errno));
}

static void write_batch(struct conn *c)
{
    size_t total = c->out_len;
    ssize_t n =
        send(c->fd, (opt.aside ? c->out : c->batch) + c->sent, total - c->sent, MSG_NOSIGNAL);
    if (n < 0 && errno != EAGAIN && errno != EINTR)
        errx(1, "send: %s", strerror(errno));
    if (n > 0)
        c->sent += (size_t)n;
    if (c->want_write != (c->sent < total)) {
        c->want_write = !c->want_write;
        watch(c, EPOLL_CTL_MOD);
    }
}

static void start_batch(struct conn *c, double time)
{
    c->batch = plan.ring + plan.next * plan.request_len;
    plan.next = (plan.next + (size_t)opt.pipeline) % plan.count;
    c->sent = 0;
    c->replies = 0;
    c->started = time;
    c->out_len = (size_t)opt.pipeline * plan.request_len;
    if (opt.aside) {
        char *p = c->out;
        for (c->sets = 0; c->sets < c->nmissed; c->sets++)
            p = put_set(p, c->missed[c->sets]);
        c->nmissed = 0;
        c->out_len = (size_t)((char *)mempcpy(p, c->batch, c->out_len) - c->out);
    }
    write_batch(c);
}

/* What is due if it is no value. Only its second byte, once in `data`, tells some replies apart. */
static const char *brief_reply(const struct conn *c, const char *request, const char *data,
                               size_t len)
{
    if (c->offset > 1)
        return c->brief;
    int second = c->offset + len > 1 ? data[1 - c->offset] : 0;
    if (c->sets > 0)
        return "+OK\r\n";
    if (opt.deletes > 0 && memcmp(request, DEL_HEAD, strlen(DEL_HEAD)) == 0)
        return opt.aside && second == '0' ? ":0\r\n" : ":1\r\n";
    return opt.absent || (opt.aside && second == '-') ? NIL : NULL;
}

static void finish_reply(struct conn *c, const char *request)
{
    c->offset = 0;
    if (c->sets > 0) {
        c->sets--;
        return;
    }
    c->replies++;
    if (opt.aside && c->brief && strcmp(c->brief, NIL) == 0) {
        c->missed[c->nmissed++] = (int)strtol(request + plan.first_key, NULL, 10);
        misses++;
    }
}

/* Checks received bytes against the replies due; returns how many they finish. */
static int check_replies(struct conn *c, const char *data, size_t len)
{
    int before = c->replies;
    while (len > 0) {
        if (c->replies == opt.pipeline)
            errx(1, "more reply bytes than were asked for");
        const char *request = c->batch + (size_t)c->replies * plan.request_len;
        const char *key = request + plan.first_key;
        char *value = plan.reply + plan.first_value;
        for (int k = 0; k < plan.width; k++, key += plan.key_stride, value += plan.value_stride)
            memcpy(value, key, (size_t)plan.digits);

        c->brief = brief_reply(c, request, data, len);
        const char *reply = c->brief ? c->brief : plan.reply;
        size_t due = (c->brief ? strlen(reply) : plan.reply_len) - c->offset;
        size_t n = len < due ? len : due;
        if (memcmp(data, reply + c->offset, n) != 0)
            errx(1, "wrong reply\n--- expected\n%.*s\n--- received\n%.*s", n < 60 ? (int)n : 60,
                 reply + c->offset, len < 200 ? (int)len : 200, data);
        data += n;
        len -= n;
        c->offset += n;
        if (n == due)
            finish_reply(c, request);
    }
    return c->replies - before;
}

/* Reads once; starts the next batch if this one is done. Returns replies read. */
static int read_replies(struct conn *c)
{
    static char buffer[READ_SIZE];
    ssize_t n = recv(c->fd, buffer, sizeof buffer, 0);
    if (n < 0 && (errno == EAGAIN || errno == EINTR))
        return 0;
    if (n <= 0)
        errx(1, "recv: %s", n ? strerror(errno) : "the server closed the connection");
    int finished = check_replies(c, buffer, (size_t)n);
    if (c->replies == opt.pipeline) {
        double time = now(), micros = (time - c->started) * 1e6;
        latency[micros < LATENCY_BUCKETS ? (int)micros : LATENCY_BUCKETS - 1]++;
        start_batch(c, time);
    }
    return finished;
}

/* ---- Measurement ---- */

struct result {
    uint64_t ops;
    double seconds;
    double idle; /* seconds in which the generator had nothing to do */
};

static struct result drive(double seconds)
{
    struct epoll_event events[MAX_EVENTS];
    struct result r = {0};
    double start = now(), time = start;
    while (time - start < seconds) {
        int n = epoll_wait(epoll_fd, events, MAX_EVENTS, opt.block ? 10 : 0);
        if (n < 0 && errno != EINTR)
            errx(1, "epoll_wait: %s", strerror(errno));
        double polled = now();
        if (n <= 0 || opt.block)
            r.idle += polled - time;
        for (int i = 0; i < n; i++) {
            if (events[i].events & EPOLLOUT)
                write_batch(events[i].data.ptr);
            if (events[i].events & ~(uint32_t)EPOLLOUT)
                r.ops += (uint64_t)read_replies(events[i].data.ptr);
        }
        time = n > 0 ? now() : polled;
    }
    r.seconds = time - start;
    return r;
}

static int percentile(double fraction)
{
    uint64_t total = 0, seen = 0;
    for (int i = 0; i < LATENCY_BUCKETS; i++)
        total += latency[i];
    int bucket = 0;
    while ((double)(seen += latency[bucket]) < fraction * (double)total)
        bucket++;
    return bucket;
}

static void measure(void)
{
    build_plan();
    epoll_fd = epoll_create1(0);
    struct conn *conns = allocate((size_t)opt.connections, sizeof *conns);
    for (int i = 0; i < opt.connections; i++) {
        conns[i].fd = dial();
        if (opt.aside) {
            conns[i].out = allocate((size_t)opt.pipeline, room_for_set() + plan.request_len);
            conns[i].missed = allocate((size_t)opt.pipeline, sizeof *conns[i].missed);
        }
        fcntl(conns[i].fd, F_SETFL, O_NONBLOCK);
        watch(&conns[i], EPOLL_CTL_ADD);
    }
    for (int i = 0; i < opt.connections; i++)
        start_batch(&conns[i], now());
    drive(opt.warmup);
    memset(latency, 0, sizeof latency);
    misses = 0;

    double cpu[MAX_PIDS], total_cpu = 0, start = now();
    for (int i = 0; i < opt.npids; i++)
        cpu[i] = cpu_seconds(opt.pids[i]);
    struct result r = drive(opt.seconds);
    for (int i = 0; i < opt.npids; i++)
        total_cpu += cpu[i] = cpu_seconds(opt.pids[i]) - cpu[i];
    for (int i = 0; i < opt.connections; i++)
        if (conns[i].started < start)
            errx(1, "connection %d finished no batch in the whole run", i);

    double ops = (double)r.ops;
    printf("ops=%.0f ops_per_s=%.0f p50_us=%d p99_us=%d generator_busy=%.2f", ops, ops / r.seconds,
           percentile(0.5), percentile(0.99), 1 - r.idle / r.seconds);
    if (opt.aside)
        printf(" miss_share=%.4f", (double)misses / ops);
    if (opt.npids)
        printf(" server_busy=%.2f ops_per_cpu_s=%.0f", total_cpu / r.seconds, ops / total_cpu);
    for (int i = 0; opt.npids > 1 && i < opt.npids; i++)
        printf(" ops_per_cpu_s_%d=%.0f", i, ops / cpu[i]);
    putchar('\n');
    for (int i = 0; i < opt.connections; i++) {
        free(conns[i].out);
        free(conns[i].missed);
    }
    free(conns);
}

/* ---- Command line ---- */

static void usage(void)
{
    fputs("usage: respload -p PORT [options]\n"
          "  -c N       connections (50)\n"
          "  -P N       requests per batch (1)\n"
          "  -t SECONDS measured time (2); 0 for only -l or -r\n"
          "  -w SECONDS warm-up time (0.2)\n"
          "  -k N       keys (100000)\n"
          "  -x PREFIX  key prefix (product:)\n"
          "  -d BYTES   value size (100)\n"
          "  -m N       send MGET of N keys instead of GET\n"
          "  -z SKEW    Zipf exponent (0.99); 0 is uniform\n"
          "  -D SHARE   this share of the requests are DEL (0)\n"
          "  -a         SET each key that was nil, as cache-aside does\n"
          "  -n         the keys do not exist: expect nil\n"
          "  -i PID     count this process's CPU time; may be repeated\n"
          "  -l         first store every key with SET\n"
          "  -r         first read every key once\n"
          "  -e SECONDS with -l or -a, the keys' time to live (none)\n"
          "  -b         sleep in epoll_wait instead of busy-polling\n",
          stderr);
    exit(2);
}

static double number(int flag, double low, double high)
{
    char *end;
    double value = strtod(optarg, &end);
    if (end == optarg || *end || !(value >= low && value <= high))
        errx(1, "-%c needs a number from %.10g to %.10g", flag, low, high);
    return value;
}

int main(int argc, char **argv)
{
    for (int f; (f = getopt(argc, argv, "p:c:P:t:w:k:x:d:m:z:i:lre:bD:an")) != -1;) {
        switch (f) {
        case 'p':
            opt.port = (int)number(f, 1, 65535);
            break;
        case 'c':
            opt.connections = (int)number(f, 1, 10000);
            break;
        case 'P':
            opt.pipeline = (int)number(f, 1, 10000);
            break;
        case 't':
            opt.seconds = number(f, 0, 600);
            break;
        case 'w':
            opt.warmup = number(f, 0, 600);
            break;
        case 'k':
            opt.keys = (int)number(f, 1, 1e8);
            break;
        case 'x':
            opt.prefix = optarg;
            break;
        case 'd':
            opt.value_size = (int)number(f, 6, 1 << 24);
            break;
        case 'm':
            opt.mget = (int)number(f, 0, 1000);
            break;
        case 'z':
            opt.skew = number(f, 0, 10);
            break;
        case 'D':
            opt.deletes = number(f, 0, 1);
            break;
        case 'a':
            opt.aside = true;
            break;
        case 'n':
            opt.absent = true;
            break;
        case 'l':
            opt.store = true;
            break;
        case 'r':
            opt.read = true;
            break;
        case 'e':
            opt.ttl = (int)number(f, 1, 1e9);
            break;
        case 'b':
            opt.block = true;
            break;
        case 'i':
            if (opt.npids == MAX_PIDS)
                errx(1, "at most %d pids", MAX_PIDS);
            opt.pids[opt.npids++] = (int)number(f, 1, INT32_MAX);
            break;
        default:
            usage();
        }
    }
    if (!opt.port || optind != argc)
        usage();
    if (opt.mget && (opt.deletes > 0 || opt.aside || opt.absent))
        errx(1, "-m does not go with -D, -a or -n");
    plan.width = opt.mget ? opt.mget : 1;
    plan.digits = snprintf(NULL, 0, "%06d", opt.keys - 1);
    if (opt.value_size < plan.digits)
        errx(1, "a value must be at least %d bytes", plan.digits);

    if (opt.store || opt.read)
        prepare_keys(opt.store);
    if (opt.seconds > 0)
        measure();
    return 0;
}

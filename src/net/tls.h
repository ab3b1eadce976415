/* The TLS settings that many channels share, on any threads. They must outlive those channels. */
#pragma once

#include "net/channel.h"

struct tls;

/* Paths of PEM files. Any may be NULL; the key may be in the certificate's file. */
struct tls_files {
    const char *authority, *certificate, *key;
};

/* Verifies servers against `authority`, or else against the system's store. */
struct tls *tls_create_client(const struct tls_files *files, struct error *error);

/* With `authority`, clients must show a certificate that it signed. */
struct tls *tls_create_server(const struct tls_files *files, struct error *error);

void tls_destroy(struct tls *tls);

/*
 * These start TLS on a channel that has carried nothing yet, and fail only when memory runs out.
 * The server's certificate must be for `name`, a host name or a numeric address.
 */
bool tls_connect(const struct tls *tls, struct channel *channel, const char *name);
bool tls_accept(const struct tls *tls, struct channel *channel);

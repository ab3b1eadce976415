/* The TLS settings that many channels share, on any threads. Channels may outlive them. */
#pragma once

#include "config/config.h"
#include "net/channel.h"

struct tls;

/* Verifies servers against `authority`, or else against the system's store. */
struct tls *tls_create_client(const struct tls_files *files, struct error *error);

/* With `authority`, clients must show a certificate that it signed, or the server's own. */
struct tls *tls_create_server(const struct tls_files *files, struct error *error);

/* A client of the server that has these files. It accepts that very certificate, and no other. */
struct tls *tls_create_twin(const struct tls_files *files, struct error *error);

void tls_destroy(struct tls *tls);

/*
 * These start TLS on a channel that has carried nothing yet, and fail only when memory runs out.
 * The server's certificate must be for `name`, a host name or a numeric address; a twin gives NULL.
 */
bool tls_connect(const struct tls *tls, struct channel *channel, const char *name);
bool tls_accept(const struct tls *tls, struct channel *channel);

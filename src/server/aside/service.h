/*
 * The thread behind aside caches. It joins the desk to Redis, on connections of its own, so that
 * what it fetches and what it hears come from the same servers.
 */
#pragma once

#include "core/copy.h"

struct server;
struct view;
struct aside_service;

/* Starts the server's service if this is the first view to need it, even if Redis is down. */
bool aside_service_prepare(struct server *server, const struct view *view, struct error *error);

/* Sends the second deletes that are left. Every read must have been answered. Accepts NULL. */
void aside_service_stop(struct aside_service *service);

/* Returns once it has let go of its old view, and has had a moment to start hearing. Accepts NULL.
 */
void aside_service_change_view(struct aside_service *service, const struct view *view);

/* ---- For the workers ---- */

/* Whether any primary answers, as far as it knows. */
bool aside_service_is_useful(const struct aside_service *service);

/* Answers a request as the engine would. For `is_twin`, see desk.h. */
void aside_service_read(struct aside_service *service, struct request *request,
                        const struct copy_scope *scope, uint64_t client_id, bool is_twin);

/* A client has written or deleted a key. */
void aside_service_note_write(struct aside_service *service, int64_t database, struct text key,
                              bool is_deleted);

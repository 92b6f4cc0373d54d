/* The supervisor's side of a session: a sandbox that `astbox start` made, and that takes many
 * commands. confine/exec_protocol.h names the processes. The calls go between those of run.h:
 *
 *     session_new → run_prove → session_open → run_command → session_conclude → run_finish
 *                 → session_finish
 *
 * Any other run has a session beside its command. There the engine calls the first and
 * session_open_beside, and nothing that befalls the session ends the sandbox. */
#pragma once

#include "launcher/core/context.h"
#include "launcher/engine/control/protocol.h"

struct session;

/* OWNER becomes readable when the session is to end, or is -1; the session takes it over. MESSAGES
 * is the file that is the supervisor's standard error. */
struct session *session_new(struct pool *pool, int owner, int messages);
/* Starts the exec server, and joins the loop. */
int session_open(struct session *session, struct context *context, struct error *err);
void session_open_beside(struct session *session, struct context *context);
/* Once the spec is written. Under a low cap on processes, the command needs them all. */
bool session_needs_server(const struct context *context);
/* Gives the run its reason and exit status. */
void session_conclude(struct session *session);
/* Answers the clients that still wait. */
void session_finish(struct session *session);

/* For the control socket. The first says whether VERB_EXEC or VERB_STOP can be served. The
 * second takes over the connection of a CALLER that has been told so. */
int session_check(const struct session *session, const struct context *context,
                  enum control_verb verb, struct error *err);
void session_admit(struct session *session, enum control_verb verb, int caller, int caller_id);

/* Sends everything SIGTERM, and ends the sandbox once it is empty or the grace period is over. */
void session_stop(struct session *session, const char *why);
bool session_is_ending(const struct session *session);

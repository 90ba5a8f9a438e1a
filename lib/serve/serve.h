/* Serves one model over HTTP. tch-serve(1) says what clients see.
 *
 * Each connection has a thread, which reads its requests, prepares their samples and spells the
 * answers. The model itself is loaded and run only by the thread that calls server_run. */
#pragma once

#include "serve/edition.h"

typedef struct {
    ModelSource source;
    const char *host;
    int64_t port;      /* 0 for any that is free */
    const char *token; /* that clients must show; may be NULL */
    bool waives_token; /* off loopback */
    int64_t batch_size;
    double batch_wait; /* in seconds */
    int64_t max_body, max_queue, idle_seconds;
} ServeSettings;

typedef struct Server Server;

/* Loads the model and starts to listen, until the job's arena is freed. The settings must last as
 * long. Once it has succeeded, server_run must be called. */
Server *server_open(Job *job, const ServeSettings *settings);
/* "http://127.0.0.1:8000" */
const char *server_url(const Server *server);
/* Runs the model for requests, until it has been asked to stop and has answered those it took. */
void server_run(Server *server);

/* A signal's handler may call these. */
void server_ask_reload(Server *server);
void server_ask_stop(Server *server);

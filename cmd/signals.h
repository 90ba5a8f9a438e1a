/* What the process does about signals. */
#pragma once

#include <stdbool.h>

/* The status of work that has stopped with nothing lost, and should be run again. */
enum { EXIT_UNFINISHED = 75 };

/* A signal that ends the process first removes its temporary files. */
void signals_prepare(void);

/* For work that can be taken up again. From now on SIGTERM, SIGUSR1 and SIGUSR2 end the process
 * with EXIT_UNFINISHED. */
void signals_expect_stop(void);
/* From now on those, SIGHUP, SIGPIPE and a first SIGINT are only noted. */
void signals_defer(void);
/* For a server. From now on the handler of SIGHUP asks it to reload, and that of SIGTERM or a first
 * SIGINT, which is also noted, to stop. A closed pipe is only an error. */
void signals_serve(void (*ask)(bool stops));
bool signals_are_pending(void);
/* The name of the one that was noted; or NULL. */
const char *signals_pending_name(void);
/* Dies of a SIGINT, SIGHUP or SIGPIPE that was noted, so that the shell sees what it expects. */
void signals_deliver(void);

/* A team: the processes that a launcher such as mpirun has started for one job. Each is a rank.
 *
 * All of them must ask for the same collectives in the same order. One that has failed goes
 * straight to `settle` instead, and its error then comes out of the collective that the others are
 * in.
 *
 * The functions after the struct take NULL for a process that works alone. */
#pragma once

#include "base/text.h"
#include "tensor/tensor.h"

typedef enum {
    COLLECTIVE_SUM,       /* whole to whole */
    COLLECTIVE_SUM_SHARE, /* whole to this rank's share of the sum */
    COLLECTIVE_GATHER,    /* share to whole; the share may lie in its place in that */
    COLLECTIVE_BROADCAST, /* rank 0's whole to whole */
} CollectiveKind;

typedef struct {
    CollectiveKind kind;
    DType dtype;
    int64_t count; /* of the whole */
    const void *source;
    void *target;
} Collective;

typedef struct Team Team;

struct Team {
    int rank, size;
    int local_rank; /* among those on this machine */
    int threads;    /* its part of the processors that it may use */
    /* Of this machine, those that the launcher has let none of its ranks use. */
    int idle_processors;

    /* These are for one thread, and the host's memory. What is started runs beside the others. */
    bool (*run)(Team *team, const Collective *collective, Error *error);
    void (*start)(Team *team, const Collective *collective);
    bool (*await)(Team *team, const void *target, Error *error);

    /* Ends the work, and gives every rank the same error or none. False if this rank has failed and
     * the others do not answer in time: they then know nothing of it. */
    bool (*settle)(Team *team, Error *error);
    /* Frees a team that is settled. One that is not is ended by force, with this status. */
    void (*disband)(Team *team, int status);
};

/* Whether there could be a team on this machine. It does not start MPI. */
bool team_check_module(Error *error);
/* NULL, with no error, unless a launcher has started several processes. */
Team *team_join(Error *error);

/* The one function of the module libtch-mpi.so, besides that which gives its interface's checksum.
 * The launcher has said that there are `expected` ranks. */
Team *tch_mpi_join(int expected, Error *error);
uint32_t tch_mpi_interface(void);

static inline bool team_is_led(const Team *team)
{
    return team && team->rank > 0;
}

typedef struct {
    int64_t first, count;
} Share;

/* Shares are as even as can be, and rank 0 has one whenever there is anything. */
static inline Share share_of_rank(int rank, int size, int64_t count)
{
    int64_t least = count / size, more = count % size;
    return (Share){rank * least + min_i64(rank, more), least + (rank < more)};
}

static inline Share team_share(const Team *team, int64_t count)
{
    return team ? share_of_rank(team->rank, team->size, count) : (Share){0, count};
}

/* Whether a tensor of so many elements is worth holding, or writing, in shares. */
static inline bool team_divides(const Team *team, int64_t count)
{
    return team && count >= 64 * (int64_t)team->size;
}

/* After an error these do nothing. */
bool team_sum(Team *team, int64_t *numbers, int count, Error *error);
/* Gives the others rank 0's bytes, or its string, which may be NULL. */
bool team_broadcast(Team *team, void *data, size_t size, Error *error);
bool team_broadcast_text(Team *team, Arena *arena, const char **text, Error *error);
/* Fails unless every rank has the same number: "rank 2 has other WHAT than rank 0; CURE". */
bool team_agree(Team *team, uint64_t number, const char *what, const char *cure, Error *error);

/* ---- Letters: what one rank writes, item by item, for the others to read in the same order ----
 */

typedef struct {
    const char *next, *end;
} Letter;

void letter_put(Text *letter, const void *data, size_t size);
void letter_put_text(Text *letter, const char *text); /* which may be NULL */
void letter_put_tensor(Text *letter, const Tensor *tensor);

/* The results point into the letter. */
const void *letter_take(Letter *letter, size_t size);
const char *letter_take_text(Letter *letter);
Tensor letter_take_tensor(Letter *letter);

/* Every rank's letter, in `arena` and by rank; NULL on error. */
Letter *team_exchange(Team *team, Arena *arena, const Text *letter, Error *error);

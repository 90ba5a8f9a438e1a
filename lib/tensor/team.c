/* Finds out whether there is a team, and builds what the host needs on its collectives. */
#include "tensor/team.h"

#include "base/library.h"
#include "interface.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>

#define FUNCTIONS(X) X(tch_mpi_interface) X(tch_mpi_join)
LIBRARY(module, FUNCTIONS, "the MPI module", MODULE_FILES("libtch-mpi.so"));

/* Slurm's is set by srun only, and not for the rest of a batch script. */
static int count_launched(void)
{
    static const char *const variables[] = {"OMPI_COMM_WORLD_SIZE", "PMI_SIZE",
                                            "SLURM_STEP_NUM_TASKS"};
    for (int i = 0; i < COUNT_OF(variables); i++) {
        const char *size = getenv(variables[i]);
        int64_t count;
        if (size && text_to_integer(size, 1, INT_MAX, &count))
            return (int)count;
    }
    return 1;
}

bool team_check_module(Error *error)
{
    if (!library_open(&module_library, &(Error){0}))
        return fail(error,
                    "this tch has no MPI module that it can open (%s); install Open MPI (on "
                    "Debian, openmpi-bin and libopenmpi-dev), and build and install tch again if "
                    "it lacks libtch-mpi.so",
                    module_library.cause);
    return module.tch_mpi_interface() == INTERFACE_CHECKSUM ||
           fail(error, "libtch-mpi.so belongs to another build of tch; install the two together");
}

Team *team_join(Error *error)
{
    const char *wanted = getenv("TCH_MPI");
    int launched = count_launched();
    if (launched == 1 || (wanted && text_equal(wanted, "0")))
        return NULL;
    if (team_check_module(error))
        return module.tch_mpi_join(launched, error);
    error_prefix(error, "this is one of %d processes", launched);
    error_append(error, "; or set TCH_MPI=0 to have each work alone");
    return NULL;
}

static bool run(Team *team, Collective collective, Error *error)
{
    return !failed(error) && (!team || team->run(team, &collective, error));
}

bool team_sum(Team *team, int64_t *numbers, int count, Error *error)
{
    return run(team, (Collective){COLLECTIVE_SUM, DTYPE_INT64, count, numbers, numbers}, error);
}

bool team_broadcast(Team *team, void *data, size_t size, Error *error)
{
    return run(team, (Collective){COLLECTIVE_BROADCAST, DTYPE_UINT8, (int64_t)size, data, data},
               error);
}

bool team_broadcast_text(Team *team, Arena *arena, const char **text, Error *error)
{
    size_t size = *text ? strlen(*text) + 1 : 0;
    if (!team || !team_broadcast(team, &size, sizeof size, error))
        return !failed(error);
    char *copy = team_is_led(team) ? arena_alloc(arena, size) : arena_copy(arena, *text, size);
    *text = size ? copy : NULL;
    return team_broadcast(team, copy, size, error);
}

/* By rank; NULL on error. */
static const int64_t *gather_numbers(Team *team, Arena *arena, int64_t own, Error *error)
{
    int64_t *all = NEW_ARRAY(arena, int64_t, team->size);
    return run(team, (Collective){COLLECTIVE_GATHER, DTYPE_INT64, team->size, &own, all}, error)
               ? all
               : NULL;
}

bool team_agree(Team *team, uint64_t number, const char *what, const char *cure, Error *error)
{
    if (!team)
        return !failed(error);
    Arena *arena = arena_new();
    const int64_t *all = gather_numbers(team, arena, (int64_t)number, error);
    for (int rank = 1; all && rank < team->size; rank++)
        if (all[rank] != all[0])
            fail_usage(error, "rank %d has other %s than rank 0; %s", rank, what, cure);
    arena_free(arena);
    return !failed(error);
}

Letter *team_exchange(Team *team, Arena *arena, const Text *letter, Error *error)
{
    const int64_t *sizes = gather_numbers(team, arena, (int64_t)letter->length, error);
    int64_t room = 0;
    for (int rank = 0; sizes && rank < team->size; rank++)
        room = max_i64(room, sizes[rank]);
    char *all = sizes ? arena_buffer(arena, (size_t)(room * team->size), error) : NULL;
    if (!all)
        return NULL;
    char *own = all + team->rank * room;
    if (letter->length)
        memcpy(own, letter->data, letter->length);
    Collective gather = {COLLECTIVE_GATHER, DTYPE_INT64,
                         room / (int64_t)sizeof(int64_t) * team->size, own, all};
    Letter *letters = NEW_ARRAY(arena, Letter, team->size);
    for (int rank = 0; rank < team->size; rank++)
        letters[rank] = (Letter){all + rank * room, all + rank * room + sizes[rank]};
    return run(team, gather, error) ? letters : NULL;
}

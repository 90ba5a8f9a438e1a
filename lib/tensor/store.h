/* The store: named slots for everything that outlives a graph. Graphs read slots and update them.
 *
 * A GPU works on replicas of the slots. After it has updated some, the host must fetch them before
 * it reads their tensors; what the host writes goes the other way by itself. */
#pragma once

#include "base/map.h"
#include "tensor/device.h"

typedef enum {
    SLOT_PARAMETER,
    SLOT_BUFFER,   /* in the state_dict, but not trained */
    SLOT_CONSTANT, /* part of a model but not of its state_dict, such as a mask */
    SLOT_STATE,    /* the machinery's own: gradients, optimiser moments, the random key */
} SlotKind;

typedef struct Store Store;

typedef enum {
    REPLICA_STALE, /* or not there at all */
    REPLICA_SAME,
    REPLICA_AHEAD, /* the host's tensor is stale */
    REPLICA_SENT,  /* the same, but the new contents are on their way in the parcel */
} ReplicaState;

/* A slot's copy on a device that has memory of its own. */
typedef struct {
    const Device *device;
    void *data;
    ReplicaState state;
    Parcel *parcel;
} Replica;

typedef struct Slot {
    Store *store;
    const char *name; /* for parameters and buffers, the first name in the state_dict */
    SlotKind kind;
    Tensor tensor; /* row-major; `data` is NULL until the slot is filled or allocated */
    bool borrowed; /* `data` is someone else's, such as a mapped file's, and is read-only */
    bool stands_for_float32; /* it holds a narrower dtype, which a model widens as it reads */
    bool transient;   /* the host has no use for its contents, so store_fetch passes it over */
    uint64_t version; /* grows with every write */
    Replica replica;
    /* Of a slot that is divided among a team: this rank's share of its elements, as a vector. On
     * the host that lies inside `tensor`. */
    struct Slot *shard;
    int64_t shard_start;
    bool is_hollow; /* the rest of `tensor` holds nothing, and takes no memory */
} Slot;

/* One row of a state_dict. Tied parameters are several rows with one slot. */
typedef struct {
    const char *name;
    Slot *slot;
} StateEntry;

typedef LIST(StateEntry) StateDict;

struct Store {
    Arena *arena;
    LIST(Slot *) slots;
    Slot *random_key, *presence;
};

Store *store_new(Arena *arena);
/* A slot with no memory yet, for sizes that are known to be sound. */
Slot *store_add(Store *store, const char *name, SlotKind kind, DType dtype, int rank,
                const int64_t *sizes);
/* Gives zeroed memory to these empty slots, side by side in one flat bucket. */
bool store_allocate(Store *store, Slot *const *slots, int count, Error *error);

/* The int64[3] slot that random ops read: seed, step, and the global number of the batch's first
 * sample. It starts as zeros. */
Slot *store_random_key(Store *store);
void store_set_random_key(Store *store, int64_t seed, int64_t step, int64_t first_sample);

/* The float32 scalar that is 1, unless this rank has no share of the batch and runs a stand-in. */
Slot *store_presence(Store *store);
void store_set_presence(Store *store, bool is_present);

/* Fills a slot from a host tensor of its sizes. A contiguous, aligned one of the slot's dtype is
 * borrowed, not copied, so it must outlive the store. */
bool slot_fill(Slot *slot, const Tensor *source, Error *error);
/* The same, but it never borrows. */
bool slot_copy(Slot *slot, const Tensor *source, Error *error);
/* Makes the slot writable, with its contents kept (zeros, if it had none), and counts a write. */
bool slot_prepare_write(Slot *slot, Error *error);
/* Stops a large slot that lies in a mapped file from taking memory until it is read again. */
void slot_let_go(const Slot *slot);
/* Exchanges the contents of two slots of one type, and copies nothing. */
void slot_swap(Slot *a, Slot *b);

/* ---- Divided slots ---- */

/* Graphs may use the shard at once, but it has no memory until the shards are settled. */
void slot_divide(Slot *slot, int64_t first, int64_t count, bool is_hollow);
/* Does nothing unless the model is divided. */
void slot_divide_like(Slot *slot, const Slot *model, bool is_hollow);
/* Once every slot has its first contents, gives the shards theirs and hollows the rest out. */
bool store_settle_shards(Store *store, Error *error);
/* The same for one, after the host has written the whole. */
void slot_settle_shard(Slot *slot);
/* Undivides the slots, and empties the hollow ones and all SLOT_STATE. */
void store_end_shards(Store *store);

/* What this rank updates of a slot. */
static inline Slot *slot_own(Slot *slot)
{
    return slot->shard ? slot->shard : slot;
}

/* ---- Slots on devices. The store must end before the device does. ---- */

/* Has the slots' latest contents lie where the device can read them; zeros, if they had none. */
bool slots_place(Slot *const *slots, int count, const Device *device, Pool *pool, Error *error);
/* Counts a write that the device is about to make to a slot that was placed. */
bool slot_hand_over(Slot *slot, const Device *device, Error *error);

static inline void *slot_address(const Slot *slot, const Device *device)
{
    return device->queue ? slot->replica.data : slot->tensor.data;
}

/* Brings the host's tensor up to date, waiting for the device if it must. */
bool slot_fetch(Slot *slot, Error *error);
bool store_fetch(Store *store, Error *error);
/* Starts to fetch a small slot, so that slot_fetch will not wait for work that is queued later. */
bool slot_prefetch(Slot *slot, Error *error);

/* Has the ranks of a team write one zip archive together, each its share of every large entry.
 *
 * libzip cannot say where an entry will lie before it has read it, so the records are made here.
 * They are always in the 64-bit form of PKWARE's APPNOTE, sections 4.3 and 4.5.3. */
#include "io/archive/zip.h"

#include "io/array/elements.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>
#include <zlib.h>

enum {
    LOCAL_HEADER = 0x04034b50,
    CENTRAL_HEADER = 0x02014b50,
    END_RECORD_64 = 0x06064b50,
    END_LOCATOR_64 = 0x07064b50,
    END_RECORD = 0x06054b50,
    END_RECORD_64_REST = 44,
    VERSION_64 = 45,
    FIELD_64 = 1,
};

typedef struct {
    const ZipPart *part;
    bool is_shared;
    int64_t header, start, size; /* in the file */
    uint32_t checksum;
} Entry;

typedef struct {
    Team *team;
    Arena *arena;
    const char *path;
    int descriptor;
    Entry *entries;
    int count;
    int64_t end; /* of the entries */
    Error *error;
} Joint;

/* ---- Records ---- */

static void put(Text *record, int64_t number, int bytes)
{
    for (int i = 0; i < bytes; i++)
        text_append_bytes(record, &(uint8_t){(uint8_t)((uint64_t)number >> 8 * i)}, 1);
}

/* What the two headers of an entry have alike. A size of -1 stands for that in the 64-bit field. */
static void put_common(Text *record, const Entry *entry, int64_t extra)
{
    put(record, VERSION_64, 2);
    put(record, 0, 4); /* no flags, and stored */
    put(record, ZIP_DOS_TIME, 2);
    put(record, ZIP_DOS_DATE, 2);
    put(record, entry->checksum, 4);
    put(record, -1, 8);
    put(record, (int64_t)strlen(entry->part->name), 2);
    put(record, extra, 2);
}

static void put_name_and_sizes(Text *record, const Entry *entry, int64_t numbers)
{
    text_append(record, "%s", entry->part->name);
    put(record, FIELD_64, 2);
    put(record, 8 * numbers, 2);
    put(record, entry->size, 8);
    put(record, entry->size, 8);
}

static Text local_header(Arena *arena, const Entry *entry, int64_t padding)
{
    Text record = {.arena = arena};
    put(&record, LOCAL_HEADER, 4);
    put_common(&record, entry, 4 + 16 + 4 + padding);
    put_name_and_sizes(&record, entry, 2);
    put(&record, ZIP_PADDING_FIELD, 2);
    put(&record, padding, 2);
    return record;
}

static Text directory(const Joint *j)
{
    Text record = {.arena = j->arena};
    for (const Entry *entry = j->entries; entry < j->entries + j->count; entry++) {
        put(&record, CENTRAL_HEADER, 4);
        put(&record, VERSION_64, 2);
        put_common(&record, entry, 4 + 24);
        put(&record, 0, 6); /* no comment, the first disk, */
        put(&record, 0, 4); /* and no attributes */
        put(&record, -1, 4);
        put_name_and_sizes(&record, entry, 3);
        put(&record, entry->header, 8);
    }
    int64_t size = (int64_t)record.length;
    const int64_t ending[][2] = {
        {END_RECORD_64, 4},
        {END_RECORD_64_REST, 8},
        {VERSION_64, 2},
        {VERSION_64, 2},
        {0, 8},
        {j->count, 8},
        {j->count, 8},
        {size, 8},
        {j->end, 8},
        {END_LOCATOR_64, 4},
        {0, 4},
        {j->end + size, 8},
        {1, 4},
        {END_RECORD, 4},
        {0, 4},
        {-1, 4},
        {-1, 8},
        {0, 2},
    };
    for (int i = 0; i < COUNT_OF(ending); i++)
        put(&record, ending[i][0], (int)ending[i][1]);
    return record;
}

static void lay_out(Joint *j, const ZipPart *parts)
{
    for (int i = 0; i < j->count; i++) {
        const Tensor *tensor = parts[i].tensor;
        Entry *entry = &j->entries[i];
        *entry = (Entry){&parts[i], .header = j->end, .size = (int64_t)zip_part_size(&parts[i])};
        entry->is_shared = tensor && !parts[i].head.size && tensor->dtype == parts[i].dtype &&
                           tensor_is_contiguous(tensor) &&
                           team_divides(j->team, tensor_count(tensor));
        entry->start =
            round_up(j->end + (int64_t)local_header(j->arena, entry, 0).length, BUFFER_ALIGNMENT);
        j->end = entry->start + entry->size;
    }
}

/* ---- Writing ---- */

static void write_at(const Joint *j, int64_t offset, const void *data, size_t size)
{
    for (size_t done = 0; done < size && !failed(j->error);) {
        ssize_t written =
            pwrite(j->descriptor, (const char *)data + done, size - done, offset + (int64_t)done);
        if (written >= 0)
            done += (size_t)written;
        else if (errno != EINTR)
            fail_errno(j->error, "cannot write %s", j->path);
    }
}

/* In bytes from the entry's start. Rank 0 has all of one that is not shared. */
static Share share_of_entry(const Joint *j, const Entry *entry, int rank)
{
    if (!entry->is_shared)
        return (Share){0, rank == 0 ? entry->size : 0};
    int64_t size = dtype_size(entry->part->dtype);
    Share share = share_of_rank(rank, j->team->size, entry->size / size);
    return (Share){share.first * size, share.count * size};
}

/* Gives the share's checksum. */
static int64_t write_share(const Joint *j, const Entry *entry)
{
    const ZipPart *part = entry->part;
    Share share = share_of_entry(j, entry, j->team->rank);
    File pieces[2] = {share.count ? part->head : (File){0}};
    if (entry->is_shared)
        pieces[1] = (File){NULL, (uint8_t *)part->tensor->data + share.first, (size_t)share.count};
    else if (share.count && part->tensor)
        elements_pack(j->arena, part->tensor, part->dtype, &pieces[1], j->error);
    uLong checksum = 0;
    for (int i = 0; i < COUNT_OF(pieces) && !failed(j->error); i++) {
        write_at(j, entry->start + share.first, pieces[i].data, pieces[i].size);
        checksum = pieces[i].size ? crc32_z(checksum, pieces[i].data, pieces[i].size) : checksum;
        share.first += (int64_t)pieces[i].size;
    }
    return (int64_t)checksum;
}

/* Rank 0 makes the file at its full size, so that a network's file system fills in no gaps. */
static Output *open_together(Joint *j)
{
    Output *output = team_is_led(j->team) ? NULL : output_open(j->arena, j->path, j->error);
    const char *temporary = output ? output->temporary : NULL;
    if (output && !temporary)
        fail(j->error, "several ranks cannot write %s, which is no regular file; remove it",
             j->path);
    else if (output && ftruncate(fileno(output->stream), j->end) != 0)
        fail_errno(j->error, "cannot write %s", j->path);
    if (!team_broadcast_text(j->team, j->arena, &temporary, j->error))
        return NULL;
    j->descriptor = open(temporary, O_WRONLY | O_CLOEXEC);
    if (j->descriptor < 0)
        fail_errno(j->error, "cannot write %s, whose folder every rank must see", j->path);
    return output;
}

static void write_records(Joint *j, Letter *checksums)
{
    for (Entry *entry = j->entries; entry < j->entries + j->count; entry++) {
        for (int rank = 0; rank < j->team->size; rank++) {
            int64_t checksum = *(const int64_t *)letter_take(&checksums[rank], sizeof checksum);
            entry->checksum = (uint32_t)crc32_combine(entry->checksum, (uLong)checksum,
                                                      share_of_entry(j, entry, rank).count);
        }
        int64_t bare = (int64_t)local_header(j->arena, entry, 0).length;
        Text header = local_header(j->arena, entry, entry->start - entry->header - bare);
        write_at(j, entry->header, header.data, header.length);
    }
    Text end = directory(j);
    write_at(j, j->end, end.data, end.length);
}

/* A rank gives its checksums only when its shares are on the disk, so a file that is renamed is
 * whole. */
bool zip_write_jointly(Team *team, const char *path, const ZipPart *parts, int count, Error *error)
{
    Arena *arena = arena_new();
    Joint j = {team, arena, path, -1, NEW_ARRAY(arena, Entry, count), count, .error = error};
    lay_out(&j, parts);
    Output *output = team_agree(team, (uint64_t)j.end, "contents for a checkpoint",
                                "give each the same command and files", error)
                         ? open_together(&j)
                         : NULL;
    Text own = {.arena = arena};
    for (int i = 0; i < count && !failed(error); i++)
        letter_put(&own, &(int64_t){write_share(&j, &j.entries[i])}, sizeof(int64_t));
    if (!failed(error) && fsync(j.descriptor) != 0)
        fail_errno(error, "cannot write %s", path);
    Letter *checksums = team_exchange(team, arena, &own, error);
    if (checksums && output)
        write_records(&j, checksums);
    if (j.descriptor >= 0 && close(j.descriptor) != 0)
        fail_errno(error, "cannot write %s", path);
    bool done = !failed(error) && (!output || output_commit(output, error));
    arena_free(arena);
    return done;
}

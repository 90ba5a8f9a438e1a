/* A hash map with chained buckets. */
#include "base/map.h"

#include <string.h>

struct MapEntry {
    MapEntry *next;
    void *value;
    uint64_t hash;
    size_t size;
    char key[];
};

/* FNV-1a. */
static uint64_t hash_bytes(const unsigned char *bytes, size_t size)
{
    uint64_t hash = 0xcbf29ce484222325;
    for (size_t i = 0; i < size; i++)
        hash = (hash ^ bytes[i]) * 0x100000001b3;
    return hash ^ hash >> 32;
}

static MapEntry *find(const Map *map, const void *key, size_t size)
{
    if (!map->count)
        return NULL;
    uint64_t hash = hash_bytes(key, size);
    for (MapEntry *entry = map->buckets[hash % map->capacity]; entry; entry = entry->next)
        if (entry->hash == hash && entry->size == size && memcmp(entry->key, key, size) == 0)
            return entry;
    return NULL;
}

static void link_entry(Map *map, MapEntry *entry)
{
    MapEntry **bucket = &map->buckets[entry->hash % map->capacity];
    entry->next = *bucket;
    *bucket = entry;
}

static void grow(Map *map)
{
    Map old = *map;
    map->capacity = old.capacity ? 4 * old.capacity : 16;
    map->buckets = NEW_ARRAY(map->arena, MapEntry *, map->capacity);
    for (size_t i = 0; i < old.capacity; i++) {
        for (MapEntry *entry = old.buckets[i], *next; entry; entry = next) {
            next = entry->next;
            link_entry(map, entry);
        }
    }
}

void *map_get_bytes(const Map *map, const void *key, size_t size)
{
    MapEntry *entry = find(map, key, size);
    return entry ? entry->value : NULL;
}

void map_put_bytes(Map *map, const void *key, size_t size, void *value)
{
    MapEntry *entry = find(map, key, size);
    if (!entry) {
        if (map->count++ == map->capacity)
            grow(map);
        entry = arena_alloc(map->arena, sizeof *entry + size);
        entry->hash = hash_bytes(key, size);
        entry->size = size;
        memcpy(entry->key, key, size);
        link_entry(map, entry);
    }
    entry->value = value;
}

void *map_get(const Map *map, const char *key)
{
    return map_get_bytes(map, key, strlen(key));
}

void map_put(Map *map, const char *key, void *value)
{
    map_put_bytes(map, key, strlen(key), value);
}

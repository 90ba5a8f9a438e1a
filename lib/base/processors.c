/* Reads the affinity mask and the cgroup's CPU quota. */
#include "base/processors.h"

#include "base/text.h"

#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* The number at word `index` of a short file; 0 when there is none, as for "max". */
static int64_t read_number(const char *path, int index)
{
    char line[64] = "";
    FILE *file = fopen(path, "re");
    if (!file)
        return 0;
    const char *word = fgets(line, sizeof line, file);
    fclose(file);
    for (int i = 0; word && i < index; i++)
        word = strchr(word + 1, ' ');
    return word ? strtoll(word, NULL, 10) : 0;
}

static int64_t own_quota(Arena *arena, const char *root, const char *group)
{
    const char *limit = text_format(arena, "%s%s/cpu.max", root, group);
    int64_t quota = read_number(limit, 0), period = read_number(limit, 1);
    if (!period) {
        quota = read_number(text_format(arena, "%s/cpu%s/cpu.cfs_quota_us", root, group), 0);
        period = read_number(text_format(arena, "%s/cpu%s/cpu.cfs_period_us", root, group), 0);
    }
    return quota > 0 && period > 0 ? ceil_div(quota, period) : 0;
}

int processors_in_quota(const char *root, const char *group)
{
    Arena *arena = arena_new();
    char *path = text_copy(arena, group);
    int64_t tightest = 0;
    for (char *end = path + strlen(path); end; end = strrchr(path, '/')) {
        *end = '\0';
        int64_t quota = own_quota(arena, root, path);
        if (quota && (!tightest || quota < tightest))
            tightest = quota;
    }
    arena_free(arena);
    return (int)min_i64(tightest, INT32_MAX);
}

/* Lines of /proc/self/cgroup read ID:CONTROLLERS:GROUP; version 2 names no controllers. */
static int within_quotas(int count)
{
    FILE *file = fopen("/proc/self/cgroup", "re");
    if (!file)
        return count;
    for (char line[1024]; fgets(line, sizeof line, file);) {
        line[strcspn(line, "\n")] = '\0';
        const char *group = strstr(line, ":/");
        if (!group || !(strstr(line, "::") || strstr(line, "cpu:") || strstr(line, "cpu,")))
            continue;
        int quota = processors_in_quota("/sys/fs/cgroup", group + 1);
        if (quota && quota < count)
            count = quota;
    }
    fclose(file);
    return count;
}

int processors_available(void)
{
    cpu_set_t allowed;
    bool masked = sched_getaffinity(0, sizeof allowed, &allowed) == 0;
    int64_t count = masked ? CPU_COUNT(&allowed) : sysconf(_SC_NPROCESSORS_ONLN);
    return within_quotas((int)max_i64(count, 1));
}

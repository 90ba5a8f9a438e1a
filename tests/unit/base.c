/* Arenas, errors, text, maps, paths, files, processors and the pool. */
#include "base/file.h"
#include "base/library.h"
#include "base/map.h"
#include "base/path.h"
#include "base/pool.h"
#include "base/processors.h"
#include "base/text.h"
#include "support/unit.h"

#include <dirent.h>
#include <float.h>
#include <sched.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

/* ---- Arenas, errors, text and maps ---- */

static Text releases;

static void note_release(void *name)
{
    text_append(&releases, "%s", (const char *)name);
}

static void an_arena_releases_the_newest_first(void **state)
{
    releases = (Text){.arena = arena};
    Arena *parent = arena_new();
    arena_defer(parent, note_release, "a");
    arena_defer(arena_adopt(parent, arena_new()), note_release, "b");
    arena_defer(parent, note_release, "c");
    arena_clear(parent);
    arena_defer(parent, note_release, "d");
    arena_free(parent);
    assert_string_equal(text_string(&releases), "cbad");
}

static void memory_is_zeroed_and_aligned_even_when_it_is_reused(void **state)
{
    Arena *own = arena_new_scratch(arena);
    for (size_t size = 1; size < 8 << 20; size = size * 3 + 1) {
        char *small = arena_alloc(own, size), *buffer = arena_buffer(own, size, error);
        assert_true((uintptr_t)small % _Alignof(max_align_t) == 0);
        assert_true((uintptr_t)buffer % BUFFER_ALIGNMENT == 0);
        assert_true(!small[0] && !small[size - 1] && !buffer[0] && !buffer[size - 1]);
        memset(small, 1, size);
        memset(buffer, 1, size);
        arena_clear(own);
    }
    assert_null(arena_buffer(own, SIZE_MAX, error));
    assert_error("out of memory");
}

static void the_first_error_stands_and_gains_context(void **state)
{
    assert_false(error_prefix(error, "nothing") || failed(error));
    fail_at(error, (Place){"a.ini", 3}, "bad %d", 1);
    fail(error, "later");
    error_prefix(error, "while %s", "reading");
    assert_int_equal(error->kind, ERROR_USAGE);
    assert_string_equal(error->message, "while reading: a.ini:3: bad 1");
    error_prefix(error, "%5000d", 1);
    assert_int_equal(strlen(error->message), sizeof error->message - 1);
}

static void text_grows_and_stays_terminated(void **state)
{
    Text text = {.arena = arena};
    assert_string_equal(text_string(&text), "");
    for (int i = 0; i < 1000; i++)
        text_append(&text, "%03d", i);
    text_append_bytes(&text, "xyz", 2);
    assert_int_equal(strlen(text.data), 3002);
    assert_true(text_starts_with(text.data, "000001") && text_ends_with(text.data, "999xy"));
    assert_false(text_ends_with("y", "xy"));
}

static const char *hint_for(const char *word)
{
    static const char *const words[] = {"padding", "stride", "strict", "lr"};
    Suggestion suggestion = {.word = word};
    for (int i = 0; i < COUNT_OF(words); i++)
        suggestion_offer(&suggestion, words[i]);
    return text_copy(arena, suggestion_hint(&suggestion));
}

static void an_integer_is_read_only_if_it_is_the_whole_text_and_in_range(void **state)
{
    int64_t number = 0;
    assert_true(text_to_integer("-9223372036854775808", INT64_MIN, 0, &number));
    assert_true(number == INT64_MIN);
    assert_true(text_to_integer("010", 10, 10, &number));
    static const char *const flawed[] = {"",
                                         "-",
                                         "--1",
                                         "+1",
                                         " 1",
                                         "1 ",
                                         "1.0",
                                         "0x1",
                                         "9223372036854775808",
                                         "-9223372036854775809"};
    for (int i = 0; i < COUNT_OF(flawed); i++)
        assert_false(text_to_integer(flawed[i], INT64_MIN, INT64_MAX, &number));
    assert_false(text_to_integer("-0", 0, 9, &number));
    assert_false(text_to_integer("0", 1, 9, &number));
    assert_false(text_to_integer("11", 1, 10, &number));
    assert_int_equal(number, 10);
}

static void only_a_near_spelling_is_suggested(void **state)
{
    assert_string_equal(hint_for("strdie"), "; did you mean 'stride'?");
    assert_string_equal(hint_for("PADING"), "; did you mean 'padding'?");
    assert_string_equal(hint_for("kernel"), "");
    assert_string_equal(hint_for(text_format(arena, "%500s", "stride")), "");
}

static void a_map_keeps_its_own_keys_as_it_grows(void **state)
{
    Map map = {.arena = arena};
    static char values[2000];
    assert_null(map_get(&map, ""));
    for (int i = 0; i < COUNT_OF(values); i++)
        map_put_bytes(&map, &i, sizeof i, &values[i]);
    map_put(&map, "", &values[1]);
    map_put(&map, "", &values[2]);
    for (int i = 0; i < COUNT_OF(values); i++)
        assert_ptr_equal(map_get_bytes(&map, &i, sizeof i), &values[i]);
    assert_ptr_equal(map_get(&map, ""), &values[2]);
    assert_int_equal(map.count, COUNT_OF(values) + 1);
    assert_null(map_get_bytes(&map, "\0", 2));
}

/* ---- Paths and files ---- */

static void paths_come_apart_and_go_together(void **state)
{
    assert_string_equal(path_join(arena, "a/", "b"), "a/b");
    assert_string_equal(path_join(arena, "a", "/b"), "/b");
    assert_string_equal(path_join(arena, ".", "b"), "b");
    assert_string_equal(path_folder(arena, "a/b/c"), "a/b");
    assert_string_equal(path_folder(arena, "/a"), "/");
    assert_string_equal(path_folder(arena, "a"), ".");
    assert_string_equal(path_stem(arena, "a.d/b.tar.gz"), "b.tar");
    assert_string_equal(path_stem(arena, "a/.hidden"), ".hidden");
    assert_true(path_absolute(arena, "no/such/file")[0] == '/');
}

static const char *put(const char *name, const char *contents)
{
    const char *path = scratch_path(name);
    assert_true(path_make_folders(path_folder(arena, path), error));
    assert_true(file_write(path, contents, strlen(contents), error));
    return path;
}

static const char *contents_of(const char *path)
{
    File file;
    assert_true(file_read(arena, path, &file, error));
    assert_true((uintptr_t)file.data % BUFFER_ALIGNMENT == 0);
    return text_slice(arena, (const char *)file.data, file.size);
}

static int count_files(void)
{
    DIR *folder = opendir(scratch_path(""));
    int count = 0;
    while (folder && readdir(folder))
        count++;
    assert_true(folder && closedir(folder) == 0);
    return count - 2;
}

static void an_output_appears_whole_or_not_at_all(void **state)
{
    const char *path = put("file", "old");
    Arena *own = arena_adopt(arena, arena_new());
    fputs("dropped", output_open(own, path, error)->stream);
    arena_clear(own);
    assert_int_equal(count_files(), 1);
    if (fork() == 0) { /* there is no going back from this */
        fputs("abandoned", output_open(own, path, error)->stream);
        outputs_abandon();
        _exit(output_open(own, path, error) != NULL);
    }
    int status;
    assert_true(wait(&status) > 0 && status == 0);
    assert_int_equal(count_files(), 1);

    Output *output = output_open(own, path, error);
    fputs("new", output->stream);
    fflush(output->stream);
    assert_string_equal(contents_of(path), "old");
    assert_true(output_commit(output, error));
    assert_string_equal(contents_of(path), "new");
    assert_int_equal(count_files(), 1);
}

static void writing_follows_a_symbolic_link(void **state)
{
    const char *target = put("target", "");
    assert_string_equal(contents_of(target), "");
    assert_int_equal(symlink(target, scratch_path("link")), 0);
    put("link", "through");
    assert_string_equal(contents_of(target), "through");
}

static void a_pipe_is_read_to_its_end(void **state)
{
    int ends[2];
    assert_int_equal(pipe(ends), 0);
    assert_int_equal(write(ends[1], "piped", 5), 5);
    close(ends[1]);
    assert_string_equal(contents_of(text_format(arena, "/dev/fd/%d", ends[0])), "piped");
    close(ends[0]);
}

static void letting_go_changes_neither_a_file_nor_other_memory(void **state)
{
    enum { SIZE = 1 << 20 };
    char *own = memset(arena_buffer(arena, SIZE, error), 'x', SIZE);
    assert_true(file_write(scratch_path("large"), own, SIZE, error));
    Arena *brief = arena_new();
    File gone, kept;
    assert_true(file_read(brief, scratch_path("large"), &gone, error));
    assert_true(file_read(arena, scratch_path("large"), &kept, error));
    arena_free(brief);
    file_let_go(own, SIZE);
    file_let_go(kept.data + 1, SIZE - 1);
    assert_true(own[0] == 'x' && own[SIZE - 1] == 'x');
    assert_memory_equal(kept.data, own, SIZE);
}

static void file_errors_name_the_path_and_the_cause(void **state)
{
    File file;
    put("plain", "");
    assert_false(file_read(arena, scratch_path("absent"), &file, error));
    assert_error("absent: No such file");
    assert_false(file_read(arena, scratch_path(""), &file, error));
    assert_error("Is a directory");
    assert_false(file_write(scratch_path("absent/file"), "x", 1, error));
    assert_error("absent/file: No such file");
    assert_false(path_make_folders(scratch_path("plain/folder"), error));
    assert_error("cannot create the folder");
}

#define FUNCTIONS(X) X(strlen)
LIBRARY(absent, FUNCTIONS, "the absent library", "libtch-absent.so");

static void a_missing_library_is_named(void **state)
{
    assert_false(library_open(&absent_library, error));
    assert_error("this needs the absent library");
}

/* ---- Processors and the pool ---- */

static void the_tightest_quota_on_the_way_to_the_root_counts(void **state)
{
    put("two/cpu.max", "max 100000\n");
    put("two/pod/cpu.max", "250000 100000\n");
    put("two/pod/loose/cpu.max", "800000 100000\n");
    put("two/pod/tight/cpu.max", "50000 100000\n");
    assert_int_equal(processors_in_quota(scratch_path("two"), "/"), 0);
    assert_int_equal(processors_in_quota(scratch_path("two"), "/pod/loose"), 3);
    assert_int_equal(processors_in_quota(scratch_path("two"), "/pod/tight"), 1);
    assert_int_equal(processors_in_quota(scratch_path("two"), "/pod/unseen"), 3);

    put("one/cpu/cpu.cfs_quota_us", "-1\n");
    put("one/cpu/cpu.cfs_period_us", "100000\n");
    put("one/cpu/job/cpu.cfs_quota_us", "400000\n");
    put("one/cpu/job/cpu.cfs_period_us", "100000\n");
    assert_int_equal(processors_in_quota(scratch_path("one"), "/"), 0);
    assert_int_equal(processors_in_quota(scratch_path("one"), "/job"), 4);
    assert_in_range(processors_available(), 1, sysconf(_SC_NPROCESSORS_ONLN));
}

enum { MOST_TASKS = 300 };
static atomic_int visits[MOST_TASKS];

static void visit(const void *job, int64_t task, const Worker *worker)
{
    visits[task]++;
}

static void visit_range(const void *job, int64_t first, int64_t end, const Worker *worker)
{
    while (first < end)
        visit(job, first++, worker);
}

static void every_task_runs_once_whether_workers_spin_or_sleep(void **state)
{
    for (int threads = 1; threads <= 7; threads += 3) {
        Pool *pool = pool_new(arena, threads, error);
        assert_int_equal(pool_size(pool), threads);
        for (int count = 0; count < MOST_TASKS; count++) {
            if (count % 50 == 0)
                usleep(3000);
            pool_run(pool, count, visit, NULL);
            pool_run_ranges(pool, count, 1 << count % 17, visit_range, NULL);
            for (int i = 0; i < MOST_TASKS; i++)
                assert_int_equal(atomic_exchange(&visits[i], 0), i < count ? 2 : 0);
        }
    }
}

enum { WORKERS = 3 };

typedef struct {
    atomic_int arrived;
    void *scratch[WORKERS];
    float halved[WORKERS], magnified[WORKERS];
    cpu_set_t allowed[WORKERS];
} Meeting;

static volatile float least_normal = FLT_MIN, denormal = FLT_MIN / 2;

/* No task ends until all have begun, so each needs a worker of its own. */
static void meet(const void *job, int64_t task, const Worker *worker)
{
    Meeting *meeting = (Meeting *)job;
    meeting->scratch[worker->index] = memset(worker->scratch, 1, WORKER_SCRATCH_SIZE);
    meeting->halved[worker->index] = least_normal / 2;
    meeting->magnified[worker->index] = denormal * 1e30F;
    sched_getaffinity(0, sizeof(cpu_set_t), &meeting->allowed[worker->index]);
    meeting->arrived++;
    for (int wait = 0; meeting->arrived < WORKERS && wait < 10000; wait++)
        usleep(1000);
}

static void workers_run_at_once_with_their_own_scratch_and_no_denormals(void **state)
{
    Meeting meeting = {0};
    pool_run(pool_new(arena, WORKERS, error), WORKERS, meet, &meeting);
    for (int i = 0; i < WORKERS; i++) {
        assert_non_null(meeting.scratch[i]);
        assert_ptr_not_equal(meeting.scratch[i], meeting.scratch[(i + 1) % WORKERS]);
        assert_true(meeting.halved[i] == 0 && meeting.magnified[i] == 0);
    }
    assert_true(least_normal / 2 > 0 && denormal * 1e30F > 0);
}

static void a_pool_keeps_to_the_affinity_mask_and_pins_nothing(void **state)
{
    cpu_set_t all, one;
    assert_int_equal(sched_getaffinity(0, sizeof all, &all), 0);
    Meeting meeting = {0};
    pool_run(pool_new(arena, WORKERS, error), WORKERS, meet, &meeting);
    for (int i = 0; i < WORKERS; i++)
        assert_true(CPU_EQUAL(&meeting.allowed[i], &all));

    CPU_ZERO(&one);
    CPU_SET(sched_getcpu(), &one);
    assert_int_equal(sched_setaffinity(0, sizeof one, &one), 0);
    int size = pool_size(pool_new(arena, 0, error));
    assert_int_equal(sched_setaffinity(0, sizeof all, &all), 0);
    assert_int_equal(size, 1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        UNIT_TEST(an_arena_releases_the_newest_first),
        UNIT_TEST(memory_is_zeroed_and_aligned_even_when_it_is_reused),
        UNIT_TEST(the_first_error_stands_and_gains_context),
        UNIT_TEST(text_grows_and_stays_terminated),
        UNIT_TEST(an_integer_is_read_only_if_it_is_the_whole_text_and_in_range),
        UNIT_TEST(only_a_near_spelling_is_suggested),
        UNIT_TEST(a_map_keeps_its_own_keys_as_it_grows),
        UNIT_TEST(paths_come_apart_and_go_together),
        UNIT_TEST(an_output_appears_whole_or_not_at_all),
        UNIT_TEST(writing_follows_a_symbolic_link),
        UNIT_TEST(a_pipe_is_read_to_its_end),
        UNIT_TEST(letting_go_changes_neither_a_file_nor_other_memory),
        UNIT_TEST(file_errors_name_the_path_and_the_cause),
        UNIT_TEST(a_missing_library_is_named),
        UNIT_TEST(the_tightest_quota_on_the_way_to_the_root_counts),
        UNIT_TEST(every_task_runs_once_whether_workers_spin_or_sleep),
        UNIT_TEST(workers_run_at_once_with_their_own_scratch_and_no_denormals),
        UNIT_TEST(a_pool_keeps_to_the_affinity_mask_and_pins_nothing),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

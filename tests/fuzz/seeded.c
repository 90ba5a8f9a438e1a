/* Gives each target its seeds, the files that once broke it, and seeded alterations of the seeds.
 *
 *     seeded                  runs those tests
 *     seeded FOLDER COUNT     writes that many altered files, and prints a command for each
 */
#include "fuzz/fuzz.h"

#include "base/path.h"
#include "support/unit.h"

#include <glob.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#ifdef __SANITIZE_ADDRESS__
enum { SLOWNESS = 3 };
#else
enum { SLOWNESS = 1 };
#endif

#define FINDINGS "tests/data/findings"

static const char *root;

static File alter(Arena *owner, const FuzzTarget *target, const Seeds *seeds, int round)
{
    Dice dice = {(uint64_t)round};
    File file = seeds->items[dice_roll(&dice, 0, seeds->count - 1)];
    for (int changes = 0; changes <= round % 4 / 3; changes++)
        file = alter_once(owner, target, file, seeds->items[dice_roll(&dice, 0, seeds->count - 1)],
                          &dice);
    return file;
}

static void replay_findings(const FuzzTarget *target)
{
    glob_t paths;
    glob(text_format(arena, "%s/" FINDINGS "/%s/*", root, target->name), 0, NULL, &paths);
    for (size_t i = 0; i < paths.gl_pathc; i++) {
        File file;
        assert_true(file_read(arena, paths.gl_pathv[i], &file, error));
        fuzz_try(target, file.data, file.size);
    }
    globfree(&paths);
}

static void any_file_is_taken_or_refused(void **state)
{
    const FuzzTarget *target = *state;
    assert_int_equal(chdir(scratch_path(".")), 0);
    Seeds seeds = fuzz_prepare(arena, target, root);
    replay_findings(target);
    int taken = 0, rounds = target->rounds / SLOWNESS;
    for (int round = 0; round < rounds; round++) {
        Arena *owner = arena_new();
        File file = alter(owner, target, &seeds, round);
        taken += fuzz_try(target, file.data, file.size);
        arena_free(owner);
    }
    /* Both outcomes must be common, or the test would prove little. */
    assert_in_range(taken, rounds / 100, rounds - rounds / 100);
    assert_int_equal(chdir(root), 0);
}

static void every_folder_of_findings_has_a_target(void **state)
{
    glob_t folders;
    assert_int_equal(glob(path_join(arena, root, FINDINGS "/*"), 0, NULL, &folders), 0);
    for (size_t i = 0; i < folders.gl_pathc; i++) {
        const char *folder = folders.gl_pathv[i];
        const FuzzTarget *const *target = targets;
        while (*target && !text_equal((*target)->name, path_name(folder)))
            target++;
        if (!*target || !path_is_folder(folder))
            fail(error, "nothing replays %s; name a folder of findings as its target", folder);
    }
    globfree(&folders);
    assert_string_equal(error->message, "");
}

static void write_altered(const FuzzTarget *target, const char *folder, int count)
{
    folder = path_join(arena, folder, target->name);
    demand(path_make_folders(folder, error) && chdir(folder) == 0);
    Seeds seeds = fuzz_prepare(arena, target, root);
    for (int i = 0; i < count; i++) {
        File altered = alter(arena, target, &seeds, target->rounds + i);
        File file = fuzz_subject(arena, target, altered.data, altered.size);
        const char *name = text_format(arena, "%d", i), *gap = strstr(target->command, "%s");
        demand(gap && file_write(name, file.data, file.size, error));
        printf("%s %.*s%s%s\n", target->name, (int)(gap - target->command), target->command, name,
               gap + strlen("%s"));
    }
}

static void write_all_altered(const char *folder, int64_t count)
{
    LIST(const FuzzTarget *) commanded = {0};
    for (const FuzzTarget *const *target = targets; *target; target++)
        if ((*target)->command)
            LIST_PUSH(arena, &commanded, *target);
    LIST_EACH (target, &commanded)
        write_altered(*target, folder, (int)ceil_div(count, commanded.count));
}

int main(int argc, char **argv)
{
    Arena *whole = arena_new();
    root = path_absolute(whole, ".");
    int count = 0, failures = 0;
    while (targets[count])
        count++;
    struct CMUnitTest *tests = NEW_ARRAY(whole, struct CMUnitTest, count + 1);
    for (int i = 0; i < count; i++)
        tests[i] = (struct CMUnitTest){
            text_format(whole, "any_%s_file_is_taken_or_refused", targets[i]->name),
            any_file_is_taken_or_refused, unit_set_up, unit_tear_down, (void *)targets[i]};
    tests[count] = (struct CMUnitTest)cmocka_unit_test_setup_teardown(
        every_folder_of_findings_has_a_target, unit_set_up, unit_tear_down);
    if (argc == 3) {
        unit_set_up(NULL);
        write_all_altered(argv[1], strtol(argv[2], NULL, 10));
        unit_tear_down(NULL);
    } else {
        failures = _cmocka_run_group_tests("targets", tests, (size_t)count + 1, NULL, NULL);
    }
    arena_free(whole);
    return failures;
}

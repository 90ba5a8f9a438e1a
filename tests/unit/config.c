/* Tests the INI reader, overrides, the writer and typed settings. */
#include "support/unit.h"

#include "base/file.h"
#include "base/path.h"
#include "lang/setting.h"

#include <string.h>

static const char *save(const char *name, const char *text)
{
    const char *path = scratch_path(name);
    path_make_folders(path_folder(arena, path), error);
    file_write(path, text, strlen(text), error);
    assert_no_error();
    return path;
}

static Config *read_config(const char *path, Error *cause)
{
    File file;
    return file_read(arena, path, &file, cause) ? config_of_file(arena, &file, cause) : NULL;
}

static Config *parse(const char *text)
{
    Config *config = config_parse(arena, "a.ini", text, error);
    assert_no_error();
    return config;
}

static Interpreter *interpret(const Config *config)
{
    assert_no_error();
    return interpreter_new(arena, config, store_new(arena), error);
}

static const char *value_of(const Config *config, const char *section, const char *key)
{
    Interpreter *in = interpret(config);
    const char *text = object_repr(in, setting(in, config_section(config, section), key));
    assert_no_error();
    return text;
}

static const char *path_of(const Config *config, const char *section, const char *key)
{
    const char *path = setting_path(interpret(config), config_section(config, section), key);
    assert_no_error();
    return path;
}

static void values_continue_over_lines_and_comments(void **state)
{
    Config *config =
        parse("; about\n[args] # the args\na = [1, # one\n\n  ; two\n\t2,\n]\nb = '#' # c");
    assert_string_equal(value_of(config, "args", "a"), "[1, 2]");
    assert_string_equal(value_of(config, "args", "b"), "'#'");
    assert_string_equal(entry_text(arena, section_entry(config_section(config, "args"), "b")),
                        "'#'");
}

static void other_editors_files_read_as_clean_ones(void **state)
{
    const char *clean = config_text(arena, parse("[args]\na = (1,\n 2)\nb = 3\n"));
    static const char *const variants[] = {
        "\xEF\xBB\xBF[args]\r\na = (1,\r\n 2)\r\nb = 3\r\n",
        "[args]\ra = (1,\r 2)\rb = 3",
        "\n[ args ] \t\na\t=\t(1,  \n 2)\n \nb=3 \n\n",
    };
    for (int i = 0; i < COUNT_OF(variants); i++)
        assert_string_equal(config_text(arena, parse(variants[i])), clean);
}

static void keys_and_headers_keep_their_parameters(void **state)
{
    const Section *block =
        config_section(parse("[Block(n, pad=(1, 2))]\nself.forward(x, s=')=') = x\n"), "Block");
    assert_string_equal(block->parameters.text, "n, pad=(1, 2)");
    const Entry *forward = section_entry(block, "forward");
    assert_string_equal(forward->parameters.text, "x, s=')='");
    assert_string_equal(forward->value.text, "x");
    assert_int_equal(forward->value.place.column, 27);
}

static void bad_lines_are_refused_with_their_place(void **state)
{
    static const char *const cases[][2] = {
        {"[args]\na = 1\n\na = 2", "a.ini:4:1: 'a' is already set on line 2"},
        {"[args]\na = 1\n[data]\n[args]\na = 2", "a.ini:5:1: 'a' is already set"},
        {"[args]\na: 1", "a.ini:2:1: expected `key = value`"},
        {"[args]\n= 1", "a.ini:2:1: expected `key = value`"},
        {"[args]\n  a = 1", "a.ini:2:1: this line continues a value, but none is above it"},
        {"a = 1", "a.ini:1:1: 'a' is in no section"},
        {"inlcude = b.ini", "did you mean 'include'?"},
        {"[args]\ninclude = b.ini", "a.ini:2:1: move the include above"},
        {"include = b.ini", "a stored config cannot include files"},
        {"[args", "a.ini:1:1: a section starts with"},
        {"[args] a = 1", "a.ini:1:1: a section starts with"},
        {"[model(n)]", "a.ini:1:8: [model] takes no parameters"},
        {"[model]\ndef forward(x):", "without def"},
        {"import torch", "a.ini:1:1: torch, nn, F and math are always there"},
        {"[model]\nforward(x,\n  y) = x", "a.ini:2:1: this '(' is not closed on its line"},
        {"[Block(a,\n  b)]", "a.ini:1:1: this '(' is not closed on its line"},
        {"[args]\nlearning-rate = 1", "a.ini:2:1: no expression could use an arg called"},
        {"[trian]\nepochs = 1", "a.ini:1:1: unknown section [trian]; did you mean 'train'?"},
        {"[Train]\nepochs = 1", "did you mean 'train'?"},
        {"[optimizer]\nlr = 1", "unknown section [optimizer]"},
    };
    for (int i = 0; i < COUNT_OF(cases); i++) {
        assert_null(config_parse(arena, "a.ini", cases[i][0], error));
        assert_int_equal(error->kind, ERROR_USAGE);
        assert_error(cases[i][1]);
    }
    parse("[Model]\n[block]\n[Spare]\n[model]\na = Model()\nb = block()");
}

static void a_file_that_is_not_text_is_refused(void **state)
{
    const char *path = scratch_path("wide.ini");
    file_write(path, "[a]\0\0\0", 6, error);
    assert_null(read_config(path, error));
    assert_error("wide.ini: this is not text");
}

static void unknown_keys_get_the_nearest_spelling(void **state)
{
    static const char *const known[] = {"epochs", "seed", NULL};
    assert_true(section_check_keys(NULL, known, error));
    assert_false(section_check_keys(config_section(parse("[train]\nseed = 1\nepoch = 2"), "train"),
                                    known, error));
    assert_error("a.ini:3:1: [train] has no key 'epoch'; did you mean 'epochs'?");
}

static void later_files_win_key_by_key_in_the_first_order(void **state)
{
    save("base/one.ini", "[args]\na = 1\nb = 2\n[train]\nepochs = 3");
    save("base/two.ini", "include = one.ini\n[args]\nb = 3\nc = 4");
    const char *path = save("top.ini", "include = base/one.ini # again\ninclude = 'base/two.ini'\n"
                                       "[args]\na = 5\n[train]\nsteps = 6");
    assert_string_equal(config_text(arena, read_config(path, error)),
                        "[args]\na = 5\nb = 3\nc = 4\n\n[train]\nsteps = 6\n");
}

static void bad_includes_are_refused(void **state)
{
    save("b.ini", "include = ./a.ini");
    assert_null(read_config(save("a.ini", "include = b.ini"), error));
    assert_error("a.ini includes itself");
    assert_null(read_config(save("c.ini", "\ninclude = absent.ini"), error));
    assert_error("c.ini:2:11: there is no file");
    assert_null(read_config(save("d.ini", "include = ."), error));
    assert_error("there is no file");
}

static void overrides_are_told_from_other_operands(void **state)
{
    static const char *const overrides[] = {"args.a=1", "train.generator.loss=x",
                                            "model.head.weight=w", "train.loss(output, k=1)=k",
                                            "args.a="};
    static const char *const others[] = {"x.npy", "image=x.npy", "a/b.c=d",    "./a.b=c",
                                         "a.=b",  "2.5=x",       "a.b(1).png", ""};
    for (int i = 0; i < COUNT_OF(overrides); i++)
        assert_true(config_is_override(overrides[i]));
    for (int i = 0; i < COUNT_OF(others); i++)
        assert_false(config_is_override(others[i]));
}

static void overrides_replace_and_add_lines(void **state)
{
    Config *config = parse("[args]\nn = 1\nroot = 'a'\nword = 'b'\n[train]\nepochs = "
                           "2\n[train.critic]\nloss = 1\n[model]\nfc1 = 1");
    static const char *const assignments[] = {
        "args.n=2 * 3",  "args.root=/my \"data\" #1", "args.word='c'",
        "train.steps=7", "train.critic.loss=[8,\n9]", "data.batch_size=4",
        "model.fc2=5"};
    for (int i = 0; i < COUNT_OF(assignments); i++)
        config_override(config, assignments[i], error);
    config = parse(config_text(arena, config));
    assert_string_equal(value_of(config, "args", "n"), "6");
    assert_string_equal(value_of(config, "args", "root"), "'/my \"data\" #1'");
    assert_string_equal(value_of(config, "args", "word"), "'c'");
    assert_string_equal(value_of(config, "train", "steps"), "7");
    assert_string_equal(value_of(config, "train", "epochs"), "None");
    assert_string_equal(value_of(config, "train.critic", "loss"), "[8, 9]");
    assert_string_equal(value_of(config, "data", "batch_size"), "4");
    assert_string_equal(value_of(config, "model", "fc2"), "5");
}

static void a_computed_string_is_overridden_without_quotes(void **state)
{
    static const char *const cases[][2] = {
        {"/data/v", "'/data/v'"}, {"root/v", "'root/v'"},   {"7", "'7'"},
        {"root", "'a'"},          {"root + '/w'", "'a/w'"}, {"None", "None"},
    };
    static const char *const olds[] = {"root + '/v'", "f'{root}/v'", "root"};
    for (int i = 0; i < COUNT_OF(cases); i++) {
        for (int j = 0; j < COUNT_OF(olds); j++) {
            Config *config = parse(text_format(arena, "[args]\nroot = 'a'\nv = %s", olds[j]));
            config_override(config, text_format(arena, "args.v=%s", cases[i][0]), error);
            assert_string_equal(value_of(config, "args", "v"), cases[i][1]);
        }
    }
    Config *config = parse("[args]\nn = 1\nm = n + 1\nring = ring");
    config_override(config, "args.m=7", error);
    config_override(config, "args.ring=8", error);
    assert_string_equal(value_of(config, "args", "m"), "7");
    assert_string_equal(value_of(config, "args", "ring"), "8");
}

static void bad_overrides_are_refused(void **state)
{
    static const char *const cases[][2] = {
        {"args.widht=1",
         "args.widht=1: a.ini declares no 'widht' in [args]; did you mean 'width'?"},
        {"inputs.y=float32[1]", "declares no 'y' in [inputs]"},
        {"model.haed=1", "did you mean 'head'?"},
        {"trian.epochs=1", "a.ini has no section [trian]; did you mean 'train'?"},
        {"train.critic.loss=1", "no section [train.critic]"},
        {"width=1", "expected section.key=value"},
    };
    Config *config = parse("[args]\nwidth = 1\n[model]\nhead = 1");
    const char *before = config_text(arena, config);
    for (int i = 0; i < COUNT_OF(cases); i++) {
        assert_false(config_override(config, cases[i][0], error));
        assert_error(cases[i][1]);
    }
    assert_string_equal(config_text(arena, config), before);
    config_override(config, "args.width=6x", error);
    setting(interpret(config), config_section(config, "args"), "width");
    assert_error("args.width=6x: '6x' is not a number");
}

static void paths_are_relative_to_where_they_were_typed(void **state)
{
    save("base/net.ini", "[args]\nroot = 'data'\nother = 'x'\n[train]\nweights = best.pt # first");
    Config *config = read_config(
        save("top.ini", "include = base/net.ini\n[data]\na = root + '/a'\nb = f'{root}/b'\n"
                        "c = 'c'\nd = other\ne = '/e'"),
        error);
    config_override(config, "args.other=here", error);
    assert_string_equal(path_of(config, "data", "d"), "here");

    const char *top = path_absolute(arena, scratch_path("."));
    Config *copy = read_config(save("runs/config.ini", config_text(arena, config)), error);
    static const char *const cases[][3] = {{"data", "a", "base/data/a"},
                                           {"data", "b", "base/data/b"},
                                           {"data", "c", "c"},
                                           {"train", "weights", "base/best.pt"}};
    for (int i = 0; i < COUNT_OF(cases); i++) {
        assert_string_equal(path_of(config, cases[i][0], cases[i][1]), scratch_path(cases[i][2]));
        assert_string_equal(path_of(copy, cases[i][0], cases[i][1]),
                            path_join(arena, top, cases[i][2]));
    }
    assert_string_equal(path_of(copy, "data", "d"), path_absolute(arena, "here"));
    assert_string_equal(path_of(copy, "data", "e"), "/e");
    assert_string_equal(config_text(arena, copy), config_text(arena, config));
}

static void settings_are_typed_and_checked(void **state)
{
    static const char *const intervals[] = {"epoch", "step", NULL};
    Config *config = parse("[train]\nn = 2 + 1\nflag = true\n"
                           "bare = step\nquoted = \"step\"\nwrong = stpe\nnothing = None");
    const Section *train = config_section(config, "train");
    Interpreter *in = interpret(config);
    assert_int_equal(setting_int(in, train, "n", 1, 9), 3);
    assert_int_equal(setting_int(in, NULL, "n", 1, 9), 9);
    assert_null(setting_path(in, train, "nothing"));
    assert_int_equal(setting_choice(in, train, "bare", intervals, 0), 1);
    assert_int_equal(setting_choice(in, train, "quoted", intervals, 0), 1);
    assert_no_error();

    setting_int(in, train, "n", 4, 9);
    assert_error("a.ini:2:5: n must be at least 4, not 3");
    setting_bool(in, train, "flag", false);
    assert_error("a.ini:3:8: unknown name 'true'; did you mean 'True'?");
    setting_choice(in, train, "wrong", intervals, 0);
    assert_error(
        "a.ini:6:9: wrong must be 'epoch' or 'step', not the string 'stpe'; did you mean 'step'?");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        UNIT_TEST(values_continue_over_lines_and_comments),
        UNIT_TEST(other_editors_files_read_as_clean_ones),
        UNIT_TEST(keys_and_headers_keep_their_parameters),
        UNIT_TEST(bad_lines_are_refused_with_their_place),
        UNIT_TEST(a_file_that_is_not_text_is_refused),
        UNIT_TEST(unknown_keys_get_the_nearest_spelling),
        UNIT_TEST(later_files_win_key_by_key_in_the_first_order),
        UNIT_TEST(bad_includes_are_refused),
        UNIT_TEST(overrides_are_told_from_other_operands),
        UNIT_TEST(overrides_replace_and_add_lines),
        UNIT_TEST(a_computed_string_is_overridden_without_quotes),
        UNIT_TEST(bad_overrides_are_refused),
        UNIT_TEST(paths_are_relative_to_where_they_were_typed),
        UNIT_TEST(settings_are_typed_and_checked),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

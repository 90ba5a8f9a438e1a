/* Tests what a model's file may say of its samples, and what it may not. */
#include "support/unit.h"

#include "data/sample.h"
#include "data/transform_store.h"
#include "io/json/json_strings.h"
#include "model/properties.h"
#include "support/dice.h"

static Model *read_property(const char *key, const char *value)
{
    Job *job = arena_copy(arena, &(Job){arena, error}, sizeof *job);
    Model *model = arena_copy(arena, &(Model){job, .name = "m.bin"}, sizeof *model);
    model->in = language_new(job, NULL, store_new(arena));
    Bundle bundle = {.properties = {&(Property){key, value}, 1}};
    if (properties_read_schema(model, &bundle.properties, model->name))
        properties_read_transforms(model, &bundle);
    return model;
}

static void assert_refused(const char *key, const char *value, const char *words)
{
    read_property(key, value);
    if (error->kind != ERROR_FAILED)
        unit_fail("%s is not refused as a fault of the file", value);
    assert_error(words);
}

static void transforms_are_data_and_not_a_program(void **state)
{
    static const char *const programs[] = {
        "[Resize(2)] * 999999",
        "[Resize(i) for i in [1, 2]]",
        "Resize(torch.zeros(99999, 99999).sum().item())",
        "Spectrogram(window_fn=lambda n: 1)",
        "Spectrogram(window_fn=torch.ones)",
        "Resize(f'{1}')",
    };
    for (int i = 0; i < COUNT_OF(programs); i++)
        assert_refused("transform", programs[i], "arguments are constants");
    assert_refused("transform", "load('other.bin')", "'load' is no transform");
    assert_refused("transform", "MixUp()", "only for training");
    assert_refused("transform", "Resize(0)", "m.bin has transforms that cannot be used");
    assert_refused("transform", "[Resize(2)", "m.bin has transforms that cannot be used");
    Text many = {.arena = arena};
    for (int i = 0; i < 65; i++)
        text_append(&many, "Resize(2),");
    assert_refused("transform", text_string(&many), "at most 64");
}

static void saved_transforms_read_back_the_same(void **state)
{
    const char *text = "[Resample(8000, 4000, dtype=torch.float32), MFCC(melkwargs={'n_fft': 64}),"
                       " AmplitudeToDB(top_db=inf), RandomApply([Pad((1, 2), -1.5)])]";
    const char *saved = transforms_save(arena, &read_property("transform", text)->data.transforms);
    const Transforms *again = &read_property("transform", saved)->data.transforms;
    assert_no_error();
    assert_int_equal(again->count, 4);
    assert_string_equal(transforms_save(arena, again), saved);
}

static void a_spectrogram_of_any_size_is_not_attempted(void **state)
{
    Model *model = read_property("transform", "Spectrogram(1024, hop_length=1, pad=1000000)");
    Sample sample = {arena, error, "a.wav", .sample_rate = 8000};
    tensor_new(arena, DTYPE_FLOAT32, 2, (int64_t[]){1, 100}, &sample.numbers, error);
    sample_transform(&sample, &model->data.transforms);
    assert_error("a.wav: the transforms would make 1.03e+09 numbers");
}

static void a_new_key_is_ignored_but_a_new_value_is_refused(void **state)
{
    read_property("author", "anyone");
    assert_no_error();
    assert_refused("task", "detect", "new kind of task, 'detect'");
    assert_refused("target", "logarithm", "new kind of target, 'logarithm'");
    assert_refused("inputs", "cooked", "new kind of inputs, 'cooked'");
    assert_refused("medium", "video", "'video'; upgrade tch");
    assert_refused("medium", "table", "its encoding is missing");
}

static void read_encoding(const char *medium, const char *encoding)
{
    Model model = {&(Job){arena, error}};
    Properties properties = {(Property[]){{"medium", medium}, {"encoding", encoding}}, 2};
    properties_read_schema(&model, &properties, "m.bin");
}

static void an_encoding_is_understood_whole_or_refused(void **state)
{
    static const char *const cases[][3] = {
        {"audio", "{\"sample_rate\": 8000, \"frames\": 9, \"gain\": 2}", "new way, 'gain'"},
        {"audio", "{\"sample_rate\": 8000, \"frames\": 999999999999}", "m.bin is damaged"},
        {"text", "{\"tokenizer\": {\"kind\": \"bytes\", \"lower\": 1}, \"context\": 4}",
         "new way, 'lower'"},
        {"text", "{\"tokenizer\": {\"kind\": \"bytes\"}, \"context\": -1}", "m.bin is damaged"},
        {"table",
         "{\"targets\": [], \"features\": [{\"name\": \"a\", \"input\": \"x\", "
         "\"kind\": \"number\", \"mean\": 0, \"deviation\": 1, \"log\": true}]}",
         "new way, 'log'"},
        {"table", "[[]]", "m.bin is damaged"},
    };
    for (int i = 0; i < COUNT_OF(cases); i++) {
        read_encoding(cases[i][0], cases[i][1]);
        assert_error(cases[i][2]);
    }
    read_encoding("audio", "{\"sample_rate\": 8000, \"frames\": 9}");
    assert_no_error();
}

/* Says whether it is a list of strings. */
static bool assert_read_as_jansson_does(const char *text)
{
    json_t *list = json_loads(text, 0, NULL);
    bool is_sound = json_is_array(list);
    for (size_t i = 0; i < json_array_size(list); i++)
        is_sound &= json_is_string(json_array_get(list, i));
    Words strings = {0};
    if (json_strings_read(arena, text, &strings) != is_sound)
        unit_fail("%s is %s", text, is_sound ? "refused" : "taken");
    for (int i = 0; is_sound && i < strings.count; i++)
        assert_string_equal(strings.items[i], json_string_value(json_array_get(list, (size_t)i)));
    assert_true(!is_sound || (size_t)strings.count == json_array_size(list));
    json_decref(list);
    return is_sound;
}

static void class_names_are_read_as_jansson_reads_them(void **state)
{
    static const char *const pieces[] = {
        "\", \"", "\"",      ",",       "[",     "]",       " ",       "\n",
        "a",      "é",       "\xff",    "\\",    "\\n",     "\\\"",    "\\/",
        "\\x",    "\\u00e9", "\\u0000", "\\u12", "\\ud83d", "\\uDE00", "\\ud83d\\uDE00"};
    Dice dice = {1};
    int taken = 0;
    for (int round = 0; round < 20000; round++) {
        Text text = {.arena = arena};
        text_append(&text, "%s", round % 8 ? "[\"" : "[");
        for (int left = dice_roll(&dice, 0, 4); left; left--)
            text_append(&text, "%s", DICE_PICK(&dice, pieces));
        text_append(&text, "%s", round % 4 ? "\"]" : "");
        taken += assert_read_as_jansson_does(text_string(&text));
    }
    assert_in_range(taken, 2000, 18000);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        UNIT_TEST(transforms_are_data_and_not_a_program),
        UNIT_TEST(saved_transforms_read_back_the_same),
        UNIT_TEST(a_spectrogram_of_any_size_is_not_attempted),
        UNIT_TEST(a_new_key_is_ignored_but_a_new_value_is_refused),
        UNIT_TEST(an_encoding_is_understood_whole_or_refused),
        UNIT_TEST(class_names_are_read_as_jansson_reads_them),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

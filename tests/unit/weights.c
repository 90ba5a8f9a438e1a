/* safetensors, the weights entry point, and the recognition of formats. */
#include "io/weights/weights.h"

#include "base/path.h"
#include "io/bytes.h"
#include "io/format.h"
#include "io/weights/safetensors.h"
#include "support/formats.h"
#include "support/unit.h"

static NamedTensors weights_of(File file)
{
    NamedTensors tensors = {0};
    weights_read(arena, &file, &tensors, error);
    return tensors;
}

/* One tensor for each word. */
static NamedTensors tensors_named(const char *words)
{
    NamedTensors tensors = {0};
    char *rest = text_copy(arena, words);
    for (const char *name; (name = strsep(&rest, " "));)
        LIST_PUSH(arena, &tensors, (NamedTensor){name, counting(1, tensors.count + 1)});
    return tensors;
}

static Document *state_dict(const char *words)
{
    NamedTensors tensors = tensors_named(words);
    return document_of_tensors(arena, &tensors);
}

static Document *under(const char *key, Document *value)
{
    Document *dict = document_new(arena, DOCUMENT_DICT);
    document_put(arena, dict, "epoch", document_int(arena, 3));
    document_put(arena, dict, key, value);
    return dict;
}

static const char *names_of(NamedTensors tensors)
{
    Text names = {.arena = arena};
    LIST_EACH (named, &tensors)
        text_append(&names, "%s%s", names.length ? " " : "", named->name);
    return text_string(&names);
}

static const char *names_in(const Document *document)
{
    NamedTensors tensors;
    bool done = weights_of_document(arena, document, "x.pt", &tensors, error);
    return done ? names_of(tensors) : "(error)";
}

/* A file with this header, in which ' stands for ", and four bytes of data. */
static File safetensors_of(const char *header)
{
    uint8_t length[8];
    store_little(length, sizeof length, strlen(header));
    Text text = {.arena = arena};
    text_append_bytes(&text, length, sizeof length);
    for (const char *next = header; *next; next++)
        text_append_bytes(&text, *next == '\'' ? "\"" : next, 1);
    text_append_bytes(&text, "\1\0\xff\xff", 4);
    return file_of(text.data, text.length);
}

static void safetensors_are_used_where_they_lie(void **state)
{
    File file = fixture("weights.safetensors");
    NamedTensors tensors = weights_of(file);
    assert_tensor(tensors_find(&tensors, "a"), "float32[3, 4] 0 1 2 3 4 5 6 7 8 9 10 11");
    assert_tensor(tensors_find(&tensors, "b"), "int8[2] -1 2");
    assert_true(lies_in(tensors_find(&tensors, "a"), &file));
}

static void safetensors_may_be_unpadded_and_unsigned(void **state)
{
    NamedTensors tensors = weights_of(
        safetensors_of("{'a':{'dtype':'U16','shape':[2],'data_offsets':[0,4]},'__metadata__':{}}"));
    assert_tensor(tensors_find(&tensors, "a"), "int32[2] 1 65535");
}

static void safetensors_faults_are_named(void **state)
{
    static const char *const cases[][2] = {
        {"{'a':{'dtype':'F8_E5M2','shape':[4],'data_offsets':[0,4]}}", "a: the dtype F8_E5M2"},
        {"{'a':{'dtype':'U8','shape':[5],'data_offsets':[0,5]}}", "cut short"},
        {"{'a':{'dtype':'U8','shape':[5],'data_offsets':[0,4]}}", "4 of 5 bytes"},
        {"{'a':{'dtype':'U8','shape':[3],'data_offsets':[0,4]}}", "more data than its shape"},
        {"{'a':{'dtype':'U8','shape':[3],'data_offsets':[1,4]}}", "gap"},
        {"{'a':{'dtype':'U8','shape':[3],'data_offsets':[0,3]}}", "after the last tensor"},
        {"{'a':{'dtype':'U8','shape':[4],'data_offsets':[4,0]}}", "damaged"},
        {"{'a':{},'a':{}}", "duplicate"},
    };
    for (int i = 0; i < COUNT_OF(cases); i++) {
        weights_of(safetensors_of(cases[i][0]));
        assert_error(cases[i][1]);
    }
}

static void safetensors_are_written_in_order_and_aligned(void **state)
{
    Tensor floats = counting(1, 3), bytes;
    assert_true(tensor_clone(arena, &floats, DTYPE_UINT8, &bytes, error));
    NamedTensors tensors = {0};
    LIST_PUSH(arena, &tensors, (NamedTensor){"z", bytes});
    LIST_PUSH(arena, &tensors, (NamedTensor){"a", transposed(counting(2, 2))});
    assert_true(safetensors_write(scratch_path("x"), &tensors, error));
    File file = read_back(scratch_path("x"));
    tensors = weights_of(file);
    assert_string_equal(names_of(tensors), "z a");
    assert_tensor(tensors_find(&tensors, "z"), "uint8[1, 3] 0 1 2");
    assert_tensor(tensors_find(&tensors, "a"), "float32[2, 2] 0 2 1 3");
    assert_true(lies_in(tensors_find(&tensors, "a"), &file));
}

static void a_repeated_name_writes_no_file(void **state)
{
    NamedTensors tensors = tensors_named("a a");
    assert_false(safetensors_write(scratch_path("x"), &tensors, error));
    assert_error("'a' is taken");
    assert_false(path_exists(scratch_path("x")));
}

static NamedTensors sharded(const char *weight_map)
{
    NamedTensors first = tensors_named("a c"), second = tensors_named("b");
    const char *index = text_format(arena, "\xef\xbb\xbf {\"weight_map\":\r\n{%s}}", weight_map);
    assert_true(safetensors_write(scratch_path("1.safetensors"), &first, error));
    assert_true(safetensors_write(scratch_path("2.safetensors"), &second, error));
    assert_true(file_write(scratch_path("index.json"), index, strlen(index), error));
    return weights_of(read_back(scratch_path("index.json")));
}

static void shards_are_gathered_in_the_order_of_the_index(void **state)
{
    NamedTensors tensors =
        sharded("\"c\": \"1.safetensors\", \"b\": \"2.safetensors\", \"a\": \"1.safetensors\"");
    assert_string_equal(names_of(tensors), "c b a");
    assert_tensor(tensors_find(&tensors, "c"), "float32[1, 2] 0 1");
}

static void shards_must_be_whole_and_in_the_folder(void **state)
{
    sharded("\"a\": \"2.safetensors\"");
    assert_error("a is not in its shard");
    sharded("\"a\": \"3.safetensors\"");
    assert_error("3.safetensors: No such file");
    sharded("\"a\": \"../1.safetensors\"");
    assert_error("in the same folder");
}

static void prefixes_are_seen_through(void **state)
{
    assert_string_equal(names_in(state_dict("module.a module.b.c")), "a b.c");
    assert_string_equal(names_in(state_dict("_orig_mod.module.a module._orig_mod.b")), "a b");
    assert_string_equal(names_in(state_dict("head._orig_mod.a my_orig_mod.b")),
                        "head.a my_orig_mod.b");
    assert_string_equal(names_in(state_dict("module.a b")), "module.a b");
    names_in(state_dict("_orig_mod.a a"));
    assert_error("two tensors are named a");
}

static void wrappers_are_seen_through(void **state)
{
    assert_string_equal(names_in(under("state_dict", under("model", state_dict("a")))), "a");
    assert_string_equal(names_in(under("net", state_dict("a"))), "a");
    assert_string_equal(names_in(under("model", document_new(arena, DOCUMENT_DICT))), "");
    assert_string_equal(names_in(state_dict("model state_dict")), "model state_dict");
    assert_string_equal(names_of(weights_of(fixture("legacy.pt"))),
                        "weight tied view half count empty");
    assert_string_equal(names_of(weights_of(fixture("stored.npz"))), "x target");
}

static void a_choice_of_state_dicts_is_left_to_the_user(void **state)
{
    Document *dict = under("generator", state_dict("a"));
    document_put(arena, dict, "critic", state_dict("b"));
    names_in(dict);
    assert_error("(epoch, generator, critic)");
    document_put(arena, dict, "model", state_dict("c"));
    assert_string_equal(names_in(dict), "c");
}

static void other_files_are_called_what_they_are(void **state)
{
    weights_of(fixture("turned.png"));
    assert_error("this is a PNG image");
    weights_of(FILE_OF(""));
    assert_error("an empty file");
    weights_of(FILE_OF("version https://git-lfs.github.com/spec/v1\n"));
    assert_error("git lfs pull");
    File cut = fixture("checkpoint.pt");
    cut.size /= 2;
    weights_of(cut);
    assert_error("cut short");
}

static void formats_are_recognised_by_content(void **state)
{
    const struct {
        File file;
        FileFormat format;
    } cases[] = {
        {fixture("plain.npy"), FORMAT_NPY},
        {fixture("deflated.npz"), FORMAT_NPZ},
        {fixture("checkpoint.pt"), FORMAT_TORCH},
        {fixture("deflated.pt"), FORMAT_TORCH},
        {fixture("legacy.pt"), FORMAT_TORCH},
        {fixture("protocol4.pt"), FORMAT_TORCH},
        {fixture("script.pt"), FORMAT_TORCHSCRIPT},
        {PATCHED(fixture("stored.npz"), "x.npy", "x.txt"), FORMAT_ZIP},
        {fixture("weights.safetensors"), FORMAT_SAFETENSORS},
        {FILE_OF("{\n \"metadata\": {},\n \"weight_map\": {}}"), FORMAT_SAFETENSORS_INDEX},
        {FILE_OF("\x08\x08\x12\x07pytorch"), FORMAT_ONNX},
        {FILE_OF("\0\0\x08\1\0\0\0\0"), FORMAT_IDX},
        {fixture("floats.idx.gz"), FORMAT_GZIP},
        {fixture("turned.png"), FORMAT_PNG},
        {fixture("turned.jpg"), FORMAT_JPEG},
        {FILE_OF("\xef\xbb\xbf[model]\r\n\t# caf\xe9"), FORMAT_TEXT},
        {FILE_OF("12345678{"), FORMAT_TEXT},
        {FILE_OF(""), FORMAT_TEXT},
        {FILE_OF("\177ELF\2\1\1\0"), FORMAT_UNKNOWN},
    };
    for (int i = 0; i < COUNT_OF(cases); i++)
        assert_string_equal(format_title(format_of(&cases[i].file)), format_title(cases[i].format));
    for (int format = FORMAT_UNKNOWN + 1; format < FORMAT_COUNT; format++)
        assert_string_not_equal(format_title(format), format_title(FORMAT_UNKNOWN));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        UNIT_TEST(safetensors_are_used_where_they_lie),
        UNIT_TEST(safetensors_may_be_unpadded_and_unsigned),
        UNIT_TEST(safetensors_faults_are_named),
        UNIT_TEST(safetensors_are_written_in_order_and_aligned),
        UNIT_TEST(a_repeated_name_writes_no_file),
        UNIT_TEST(shards_are_gathered_in_the_order_of_the_index),
        UNIT_TEST(shards_must_be_whole_and_in_the_folder),
        UNIT_TEST(prefixes_are_seen_through),
        UNIT_TEST(wrappers_are_seen_through),
        UNIT_TEST(a_choice_of_state_dicts_is_left_to_the_user),
        UNIT_TEST(other_files_are_called_what_they_are),
        UNIT_TEST(formats_are_recognised_by_content),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

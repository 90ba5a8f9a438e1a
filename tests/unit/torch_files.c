/* Pickles, and the files of torch.save. */
#include "io/weights/pickle.h"
#include "io/weights/torch.h"

#include "base/path.h"
#include "support/formats.h"
#include "support/unit.h"

#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <time.h>

static const char *const checkpoints[] = {"checkpoint.pt", "deflated.pt", "legacy.pt",
                                          "protocol4.pt"};

static const Document *load(File file)
{
    return torch_read(arena, &file, CHECKSUMS_VERIFY, error);
}

static File save(const Document *document)
{
    torch_write(scratch_path("x.pt"), document, error);
    assert_no_error();
    return read_back(scratch_path("x.pt"));
}

static const Tensor *weight(const Document *checkpoint, const char *name)
{
    const Document *model = document_get(checkpoint, "model", DOCUMENT_DICT);
    const Document *found = document_get(model, name, DOCUMENT_TENSOR);
    if (!found)
        unit_fail("there is no tensor %s: %s", name, error->message);
    return found->tensor;
}

/* Spells a document much as Python would, down to a depth. */
static void spell(Text *text, const Document *document, int depth)
{
    DocumentKind kind = document->kind;
    if (kind == DOCUMENT_NONE || kind == DOCUMENT_BOOL) {
        text_append(text, kind == DOCUMENT_NONE ? "None" : document->integer ? "True" : "False");
    } else if (kind == DOCUMENT_INT) {
        text_append(text, "%lld", (long long)document->integer);
    } else if (kind == DOCUMENT_FLOAT) {
        text_append(text, "%#.3g", document->real);
    } else if (kind == DOCUMENT_STRING) {
        text_append(text, "'%s'", document->string);
    } else if (kind == DOCUMENT_TENSOR) {
        text_append(text, "%s", dtype_names[document->tensor->dtype]);
    } else if (depth > 0) {
        const char *brackets = kind == DOCUMENT_DICT ? "{}" : kind == DOCUMENT_LIST ? "[]" : "()";
        bool is_dict = kind == DOCUMENT_DICT;
        text_append(text, "%c", brackets[0]);
        for (int i = 0; i < (is_dict ? document->entries.count : document->items.count); i++) {
            text_append(text, "%s", i ? " " : "");
            if (is_dict) {
                spell(text, document->entries.items[i].key, depth - 1);
                text_append(text, ":");
            }
            spell(text, is_dict ? document->entries.items[i].value : document->items.items[i],
                  depth - 1);
        }
        text_append(text, "%c", brackets[1]);
    }
}

static void assert_document(const Document *document, const char *expected)
{
    if (!document)
        unit_fail("expected %s but got the error \"%s\"", expected, error->message);
    Text text = {.arena = arena};
    spell(&text, document, 4);
    assert_string_equal(text_string(&text), expected);
}

static void assert_checkpoint(const Document *checkpoint)
{
    assert_document(checkpoint,
                    "{'model':{'weight':float32 'tied':float32 'view':float32 'half':bfloat16 "
                    "'count':int64 'empty':float32} 'step':1099511627776 "
                    "'others':[None True -70000 0.250 'café' '\xff!' (1 2) (3) 1.84e+19] "
                    "'milestones':{30:1} 'size':(2 3) 'device':'cuda:1' 'dtype':'torch.float16'}");
    assert_tensor(weight(checkpoint, "view"), "float32[3, 2] 5 9 6 10 7 11");
    assert_tensor(weight(checkpoint, "half"), "bfloat16[2] 1.5 -2");
    assert_tensor(weight(checkpoint, "count"), "int64[] 7");
    assert_tensor(weight(checkpoint, "empty"), "float32[0, 3]");
    assert_ptr_equal(weight(checkpoint, "weight")->data, weight(checkpoint, "tied")->data);
}

static void every_container_gives_the_same_values(void **state)
{
    for (int i = 0; i < COUNT_OF(checkpoints); i++)
        assert_checkpoint(load(fixture(checkpoints[i])));
}

static void what_is_written_reads_back_in_place_and_aligned(void **state)
{
    File file = save(load(fixture("legacy.pt")));
    const Document *checkpoint = load(file);
    assert_checkpoint(checkpoint);
    LIST_EACH (entry, &document_get(checkpoint, "model", DOCUMENT_DICT)->entries) {
        const Tensor *tensor = entry->value->tensor;
        assert_true(lies_in(tensor, &file) && (uintptr_t)tensor->data % 64 == 0);
    }
}

static void equal_documents_give_equal_bytes_in_any_time_zone(void **state)
{
    File first = save(load(fixture("checkpoint.pt")));
    setenv("TZ", "XYZ-11", true);
    tzset();
    File second = save(load(fixture("legacy.pt")));
    assert_int_equal(first.size, second.size);
    assert_memory_equal(first.data, second.data, first.size);
}

static void a_full_disk_leaves_the_old_file_whole(void **state)
{
    save(document_int(arena, 1));
    Tensor large = counting(1000, 100);
    struct rlimit old;
    getrlimit(RLIMIT_FSIZE, &old);
    signal(SIGXFSZ, SIG_IGN);
    setrlimit(RLIMIT_FSIZE, &(struct rlimit){10000, old.rlim_max});
    bool done = torch_write(scratch_path("x.pt"), document_tensor(arena, &large), error);
    setrlimit(RLIMIT_FSIZE, &old);
    assert_false(done);
    assert_error("x.pt: File too large");
    assert_document(load(read_back(scratch_path("x.pt"))), "1");
}

static void a_document_that_holds_itself_is_not_written(void **state)
{
    Document *list = document_new(arena, DOCUMENT_LIST);
    document_append(arena, list, list);
    assert_false(torch_write(scratch_path("x.pt"), list, error));
    assert_error("hold themselves");
    assert_false(path_exists(scratch_path("x.pt")));
}

static void a_flipped_weight_fails_its_checksum(void **state)
{
    File file = PATCHED(fixture("checkpoint.pt"), "\0\0\x30\x41", "\0\0\x40\x41"); /* 11 to 12 */
    assert_null(load(file));
    assert_error("data/0 fails its checksum");
    const Document *unchecked = torch_read(arena, &file, CHECKSUMS_SKIP, error);
    assert_tensor(weight(unchecked, "view"), "float32[3, 2] 5 9 6 10 7 12");
}

static void a_view_must_lie_in_its_storage(void **state)
{
    assert_null(load(PATCHED(fixture("legacy.pt"), "QK\5", "QK\6"))); /* the view's offset */
    assert_error("reaches past the end");
}

static void code_is_refused_with_the_cure(void **state)
{
    assert_null(load(fixture("module.pt")));
    assert_error("(torch.nn.modules.linear.Linear), which is never run; save the weights alone");
    assert_null(load(fixture("script.pt")));
    assert_error("TorchScript");
}

static Document *record_call(void *context, const char *function, const Document *arguments)
{
    return document_string(arena, text_format(arena, "%s/%d", function, arguments->items.count));
}

static const Document *unpickle(File file)
{
    return pickle_read(arena, &file, record_call, NULL, error);
}

static void python_2_pickles_are_understood(void **state)
{
    assert_document(unpickle(FILE_OF("\x80\2ccollections\nOrderedDict\nq\1](](U\1aK\1e]"
                                     "(T\1\0\0\0b\x8a\1\xfe"
                                     "ee\x85R.")),
                    "{'a':1 'b':-2}");
}

static void other_calls_go_to_the_caller(void **state)
{
    assert_document(unpickle(FILE_OF("cmath\nhypot\nK\3K\4\x86R.")), "'math.hypot/2'");
}

static void malformed_pickles_are_refused(void **state)
{
    static const char *const cases[] = {
        ".",   "N", "t.", "N(.", "N(\x85.", "h\1.", "NNa.", "}(Nu.", "NNR.", "X\xff\xff\xff\xff.",
        "cos",
    };
    for (int i = 0; i < COUNT_OF(cases); i++) {
        assert_null(unpickle(file_of(cases[i], strlen(cases[i]))));
        assert_error("damaged");
    }
}

static void a_small_pickle_cannot_fill_memory(void **state)
{
    Text text = {.arena = arena};
    text_append(&text, "c_codecs\nencode\nq\1U\xff%255s\x85q\2", "");
    for (int i = 0; i < 100; i++)
        text_append(&text, "h\1h\2R");
    text_append(&text, ".");
    assert_null(unpickle(file_of(text.data, text.length)));
    assert_error("damaged");
}

static void a_later_entry_hides_an_earlier_one(void **state)
{
    const Document *dict = unpickle(FILE_OF("}(U\1aK\1U\1aNu."));
    assert_null(document_get(dict, "a", DOCUMENT_INT));
    assert_non_null(document_get(dict, "a", DOCUMENT_NONE));
    assert_null(document_get(document_get(dict, "b", DOCUMENT_DICT), "c", DOCUMENT_INT));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        UNIT_TEST(every_container_gives_the_same_values),
        UNIT_TEST(what_is_written_reads_back_in_place_and_aligned),
        UNIT_TEST(equal_documents_give_equal_bytes_in_any_time_zone),
        UNIT_TEST(a_full_disk_leaves_the_old_file_whole),
        UNIT_TEST(a_document_that_holds_itself_is_not_written),
        UNIT_TEST(a_flipped_weight_fails_its_checksum),
        UNIT_TEST(a_view_must_lie_in_its_storage),
        UNIT_TEST(code_is_refused_with_the_cure),
        UNIT_TEST(python_2_pickles_are_understood),
        UNIT_TEST(other_calls_go_to_the_caller),
        UNIT_TEST(malformed_pickles_are_refused),
        UNIT_TEST(a_small_pickle_cannot_fill_memory),
        UNIT_TEST(a_later_entry_hides_an_earlier_one),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

/* The tokenizers of tokenizer.json, on the small ones in tests/data/tokenizers. */
#include "support/unit.h"

#include "data/media/text.h"

#include <pthread.h>
#include <string.h>

static const Tokenizer *reloaded(json_t *saved)
{
    const Tokenizer *tokenizer = tokenizer_load(arena, saved, error);
    json_decref(saved);
    return tokenizer;
}

static const Tokenizer *small(const char *name)
{
    const Tokenizer *tokenizer =
        tokenizer_open(arena, text_format(arena, "tests/data/tokenizers/%s.json", name), error);
    assert_no_error();
    tokenizer = reloaded(tokenizer_save(tokenizer));
    assert_no_error();
    return tokenizer;
}

/* A BPE of one token, with more members at the top and in its model. */
static const Tokenizer *parse(const char *stages, const char *model)
{
    const char *text = text_format(
        arena, "{%s\"model\": {\"vocab\": {\"a\": 0}, \"merges\": []%s}}", stages, model);
    return tokenizer_parse(arena, &(File){"t.json", (const uint8_t *)text, strlen(text)}, NULL,
                           error);
}

static const char *listed(const int32_t *numbers, int64_t count)
{
    assert_no_error();
    Text text = {arena};
    for (int64_t i = 0; i < count; i++)
        text_append(&text, "%s%d", i ? " " : "", numbers[i]);
    return text_string(&text);
}

static Tokens encode(const Tokenizer *tokenizer, const char *text)
{
    Tokens tokens;
    tokenizer_encode(arena, tokenizer, text, strlen(text), &tokens, error);
    return tokens;
}

static const char *repeated(const char *text, int times)
{
    Text all = {arena};
    for (int i = 0; i < times; i++)
        text_append_bytes(&all, text, strlen(text));
    return all.data;
}

static void texts_become_tokens_and_tokens_texts(void **state)
{
    static const struct {
        const char *name, *text, *tokens, *decoded;
    } cases[] = {
        {"word_piece", "CAF\aÉa!猫a", "5 6 7 8 9 4", " cafea! 猫 a"},
        {"word_piece", "cafx aaaaaaaaaa", "1 1", " [UNK] [UNK]"},
        {"word_piece", "a[SEP][sep", "4 3 1 1", " a [SEP] [UNK] [UNK]"},
        {"word_piece", "SOLO asolo", "12 1", " solo [UNK]"},
        {"word_piece", " ", "", ""},
        {"byte_level", "aab aaa", "0 6 2 7 0", "aab aaa"},
        {"byte_level", "  a11e\u0301", "2 8 5 5 3 4", "  a11é"},
        {"byte_level", "a \t<mask> </s>  b</s>! ", "0 10 2 11 1 12 2", "a<mask> </s>b</s>! "},
        {"byte_fallback", " a `` é猫猫a ", "6 6 4 2 3 0 5", " a a é<unk>a"},
        {"byte_fallback", "aaa<s>a", "8 1 5", " aaa<s>a"},
    };
    for (int i = 0; i < COUNT_OF(cases); i++) {
        const Tokenizer *tokenizer = small(cases[i].name);
        Tokens tokens = encode(tokenizer, cases[i].text);
        assert_string_equal(listed(tokens.items, tokens.count), cases[i].tokens);
        Text decoded = {arena};
        for (int64_t at = 0; at < tokens.count; at++)
            tokenizer_decode(tokenizer, tokens.items[at], &decoded);
        assert_string_equal(text_string(&decoded), cases[i].decoded);
    }
}

static void a_limit_shortens_the_longer_text_and_keeps_the_template(void **state)
{
    const Tokenizer *tokenizer = small("word_piece");
    Framed framed;
    tokenizer_frame(arena, tokenizer, (Passage){"a a a a a", 9, "c c", 3, 8}, &framed, error);
    assert_string_equal(listed(framed.tokens.items, framed.tokens.count), "2 4 4 4 3 10 10 3");
    assert_string_equal(listed(framed.types, framed.tokens.count), "0 0 0 0 0 1 1 1");
    assert_int_equal(framed.dropped, 2);
    tokenizer_frame(arena, tokenizer, (Passage){"a c a", 5, .limit = 4}, &framed, error);
    assert_string_equal(listed(framed.tokens.items, framed.tokens.count), "2 4 10 3");
    tokenizer_frame(arena, tokenizer, (Passage){"a", 1, .limit = 1}, &framed, error);
    assert_error("adds 2 tokens of its own");
}

static void a_prompt_gets_the_template(void **state)
{
    Tokens tokens;
    text_state_prompt(arena, &(TextState){small("byte_fallback")}, "a", 1, &tokens, error);
    assert_string_equal(listed(tokens.items, tokens.count), "1 6");
}

static void the_padding_and_the_end_are_found(void **state)
{
    const Tokenizer *tokenizer = small("word_piece");
    assert_int_equal(tokenizer->vocab, 13);
    assert_int_equal(tokenizer->pad, 0);
    assert_int_equal(tokenizer->end, -1);
    assert_int_equal(small("byte_level")->end, 11);
}

static const Tokenizer *open_folder_with(const char *name, const char *text)
{
    assert_true(file_write(scratch_path(name), text, strlen(text), error));
    const Tokenizer *tokenizer = tokenizer_open(arena, scratch_path("."), error);
    assert_no_error();
    return tokenizer;
}

static void a_folder_gives_its_fullest_file_however_that_is_saved(void **state)
{
    assert_null(tokenizer_open(arena, scratch_path("."), error));
    assert_error("has no tokenizer.json or vocab.txt");
    const Tokenizer *older =
        open_folder_with("vocab.txt", "\uFEFF[UNK]\r\n[CLS] \r\n[SEP]\r\n\r\n[PAD]\t\r\n \r\n");
    assert_int_equal(older->unknown, 0);
    assert_int_equal(older->pad, 4);
    assert_int_equal(older->vocab, 5);
    const char *whole = "\uFEFF{\"model\": {\"vocab\": {\"a\": 0}, \"merges\": []}}";
    assert_int_equal(open_folder_with("tokenizer.json", whole)->vocab, 1);
}

static void what_cannot_be_read_is_refused_by_name(void **state)
{
    static const char *const cases[][3] = {
        {"\"normalizer\": {\"type\": \"Precompiled\"},", "",
         "t.json: the normalizer 'Precompiled'"},
        {"\"pre_tokenizer\": {\"type\": \"UnicodeScripts\"},", "",
         "pre_tokenizer 'UnicodeScripts'"},
        {"\"post_processor\": {\"type\": \"New\"},", "", "post_processor 'New'"},
        {"\"decoder\": {\"type\": \"CTC\"},", "", "decoder 'CTC'"},
        {"\"decoder\": {\"type\": \"Replace\", \"pattern\": {\"Regex\": \"(\"}},", "",
         "pattern '('"},
        {"\"decoder\": {\"type\": \"Replace\", \"pattern\": {\"Regex\": \"[a[b]]\"}},", "",
         "within"},
        {"", ", \"type\": \"Unigram\"", "model 'Unigram' is not supported; tch has BPE, WordPiece"},
        {"", ", \"dropout\": 0.1", "dropout"},
        {"", ", \"unk_token\": \"b\"", "'b' is not in the vocab"},
        {"", ", \"merges\": [\"a a\"]", "merge 1 makes no token"},
        {"", ", \"vocab\": {\"a\": 0, \"b\": 0}", "have one id"},
        {"[", "", "t.json:1: this is not JSON"},
    };
    for (int i = 0; i < COUNT_OF(cases); i++) {
        assert_null(parse(cases[i][0], cases[i][1]));
        assert_error(cases[i][2]);
    }
    encode(small("byte_level"), "ab\xC3(");
    assert_error("not UTF-8 at byte 3");
}

static void a_damaged_saved_form_is_refused(void **state)
{
    static const char *const cases[][3] = {
        {"merges", "0", "cut short"},        {"merges", "0p", "makes no token"},
        {"merges", "é", "makes no token"},   {"spellings", "", "missing"},
        {"spellings", "a b\\", "cut short"},
    };
    for (int i = 0; i < COUNT_OF(cases); i++) {
        json_t *saved = tokenizer_save(small("byte_level"));
        json_object_set_new(saved, cases[i][0], json_string(cases[i][1]));
        assert_null(reloaded(saved));
        assert_error(cases[i][2]);
    }
}

static void a_stage_that_would_run_away_gives_an_error(void **state)
{
    const char *stage = "\"normalizer\": {\"type\": \"Replace\", \"pattern\": {\"Regex\": \"%s\"}, "
                        "\"content\": \"%s\"},";
    encode(parse(text_format(arena, stage, "(a+)+$", ""), ""),
           text_format(arena, "%s!", repeated("a", 99)));
    assert_error("gave up");
    encode(parse(text_format(arena, stage, "a", repeated("a", 999)), ""), repeated("a", 99));
    assert_error("times as long");
}

/* In quadratic time, these would take hours. */
static void long_runs_are_encoded(void **state)
{
    enum { RUN = 1 << 19 };
    const Tokenizer *tokenizer = small("byte_level");
    assert_int_equal(encode(tokenizer, repeated("a", RUN)).count, RUN / 2);
    assert_int_equal(encode(tokenizer, repeated(" ", RUN)).count, RUN);
    assert_int_equal(encode(tokenizer, repeated("1", RUN)).count, RUN);
    assert_int_equal(encode(small("word_piece"), repeated("\u0301\u0323", RUN)).count, 0);
    const char *gap = text_format(arena, "a%sa", repeated(" ", RUN));
    assert_int_equal(encode(small("byte_fallback"), gap).count, RUN + 1);
    assert_no_error();
}

/* It gives NULL if any result was wrong. */
static void *encode_often(void *tokenizer)
{
    Arena *own = arena_new();
    bool is_right = true;
    for (int i = 0; i < 500 && is_right; i++) {
        Tokens tokens;
        is_right = tokenizer_encode(own, tokenizer, "aab aaa", 7, &tokens, &(Error){0}) &&
                   tokens.count == 5 && tokens.items[3] == 7;
    }
    arena_free(own);
    return is_right ? tokenizer : NULL;
}

static void threads_share_a_tokenizer(void **state)
{
    void *tokenizer = (void *)small("byte_level"), *theirs;
    pthread_t thread;
    assert_int_equal(pthread_create(&thread, NULL, encode_often, tokenizer), 0);
    void *ours = encode_often(tokenizer);
    pthread_join(thread, &theirs);
    assert_true(ours && theirs);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        UNIT_TEST(texts_become_tokens_and_tokens_texts),
        UNIT_TEST(a_limit_shortens_the_longer_text_and_keeps_the_template),
        UNIT_TEST(a_prompt_gets_the_template),
        UNIT_TEST(the_padding_and_the_end_are_found),
        UNIT_TEST(a_folder_gives_its_fullest_file_however_that_is_saved),
        UNIT_TEST(what_cannot_be_read_is_refused_by_name),
        UNIT_TEST(a_damaged_saved_form_is_refused),
        UNIT_TEST(a_stage_that_would_run_away_gives_an_error),
        UNIT_TEST(long_runs_are_encoded),
        UNIT_TEST(threads_share_a_tokenizer),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

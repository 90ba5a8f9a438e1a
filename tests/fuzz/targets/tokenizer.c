/* A tokenizer.json, which is also the text that it is tried on. */
#include "fuzz/fuzz.h"

#include "data/tokenizer.h"

#include <string.h>

static void sow(Job *job, Seeds *seeds)
{
    sow_files(job, seeds, "tests/data/tokenizers/*.json");
}

/* What was saved and loaded must give the same tokens. */
static void exercise(Job *job, const Tokenizer *tokenizer, const Tokenizer *copy, Passage passage)
{
    Framed framed, again;
    if (!tokenizer_frame(job->arena, tokenizer, passage, &framed, &(Error){0}) ||
        !tokenizer_frame(job->arena, copy, passage, &again, &(Error){0}))
        return;
    demand(framed.tokens.count == again.tokens.count);
    demand(!passage.limit || framed.tokens.count <= passage.limit);
    Text decoded = {job->arena};
    for (int64_t i = 0; i < min_i64(framed.tokens.count, 64); i++) {
        int32_t token = framed.tokens.items[i];
        demand(token >= 0 && token < tokenizer->vocab && token == again.tokens.items[i]);
        tokenizer_decode(tokenizer, token, &decoded);
        tokenizer_decode(tokenizer, i, &decoded);
    }
}

static void take(Job *job, const File *file)
{
    const Tokenizer *tokenizer = tokenizer_parse(job->arena, file, NULL, job->error);
    if (!fuzz_verdict(job, tokenizer))
        return;
    json_t *saved = tokenizer_save(tokenizer);
    const Tokenizer *copy = tokenizer_load(job->arena, saved, job->error);
    json_decref(saved);
    demand(copy || job->error->kind == ERROR_MEMORY);
    const char *text = (const char *)file->data, *pair = " Cafe\u0301\u0323  aab 11 猫 <mask>\n";
    if (copy) {
        exercise(job, tokenizer, copy, (Passage){text, file->size});
        exercise(job, tokenizer, copy, (Passage){pair, strlen(pair), text, file->size, 9});
    }
}

const FuzzTarget tokenizer_target = {
    "tokenizer",
    sow,
    NULL,
    take,
    NULL,
    2000,
    (const char *const[]){"null", "true", "\"\"", "-1", "NFKD", "Prepend", "Punctuation", "Removed",
                          "MergedWithNext", "Contiguous", "\"invert\": true,", "Regex",
                          "\"end_of_word_suffix\": \"a\",", "\\\\K", "(?=a)", "*", "|", NULL}};

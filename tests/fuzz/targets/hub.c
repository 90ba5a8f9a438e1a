/* The JSON of a hub folder. The subject is its config.json, and each of its other settings too. */
#include "fuzz/fuzz.h"

#include "base/path.h"
#include "model/hub/hub.h"

static void sow(Job *job, Seeds *seeds)
{
    static const char *const configs[] = {
        "{\"model_type\": \"gpt2\", \"vocab_size\": 9, \"n_positions\": 8, \"n_embd\": 4, "
        "\"n_layer\": 1, \"n_head\": 2, \"eos_token_id\": [1, 2]}",
        "{\"model_type\": \"llama\", \"vocab_size\": 9, \"hidden_size\": 4, "
        "\"intermediate_size\": 4, \"num_hidden_layers\": 1, \"num_attention_heads\": 2, "
        "\"rope_scaling\": {\"type\": \"linear\", \"factor\": 2.5}, \"head_dim\": null}",
        "{\"model_type\": \"distilbert\", \"vocab_size\": 9, \"dim\": 4, \"hidden_dim\": 4, "
        "\"n_layers\": 1, \"n_heads\": 1, \"max_position_embeddings\": 8, \"do_lower_case\": true, "
        "\"architectures\": [\"DistilBertForSequenceClassification\"], \"unk_token\": \"a\", "
        "\"id2label\": {\"0\": \"no\\n\", \"1\": \"\\\"yes\"}}",
        "{\"model_type\": \"resnet\", \"embedding_size\": 4, \"hidden_sizes\": [4], "
        "\"depths\": [1], \"size\": {\"shortest_edge\": 8}, \"crop_pct\": 0.9, \"resample\": 3}",
    };
    for (int i = 0; i < COUNT_OF(configs); i++)
        sow_text(job, seeds, configs[i]);
    path_make_folders("hub", job->error);
    save_text(job, "hub/vocab.txt", "[PAD]\n[UNK]\n[CLS]\n[SEP]\na\n##b\n");
}

static void take(Job *job, const File *file)
{
    static const char *const others[] = {"hub/preprocessor_config.json",
                                         "hub/tokenizer_config.json"};
    for (int i = 0; i < COUNT_OF(others); i++) {
        FILE *stream = fopen(others[i], "wb");
        demand(stream && fwrite(file->data, 1, file->size, stream) == file->size);
        fclose(stream);
    }
    fuzz_equip(job);
    Model *model = model_new(job, NULL);
    File config = {"hub/config.json", file->data, file->size};
    Bundle bundle;
    bool is_open =
        hub_open(model, &config, &(Overrides){0}) && model_bundle(model, &(Words){0}, &bundle);
    demand(is_open != failed(job->error));
}

const FuzzTarget hub_target = {"hub",
                               sow,
                               NULL,
                               take,
                               NULL,
                               300,
                               (const char *const[]){"null", "true", "[]", "{}", "-1", "0", "1e308",
                                                     "\\u2028", "\\u0001", "\\\\", "#", "../",
                                                     "common", "\"architecture\": \"resnet18\", ",
                                                     "\"spare_weights\": 1, ", NULL}};

/* Bytecode: its tables, and the graph that they make, run on small inputs. */
#include "fuzz/fuzz.h"

#include "fuzz/checksums.h"
#include "model/quantization.h"
#include "support/flow.h"

static void sow_bundle(Job *job, Seeds *seeds, const Bundle *bundle)
{
    if (bytecode_write("seed", bundle, job->error))
        sow_written(job, seeds, "seed");
}

/* A convolution, a pool and two matmuls, which all reach the integer kernels. */
static void sow_quantized(Job *job, Seeds *seeds, Scheme scheme, Rounding rounding)
{
    static const char text[] =
        "[inputs]\nx = float32[batch, 3, 6, 6]\n[model]\nconv = Conv2d(3, 8, 3, padding=1)\n"
        "inner = Linear(32, 32)\nhead = Linear(32, 3)\npool = MaxPool2d(3)\nforward(x) =\n"
        "    y = pool(conv(x).relu()).flatten(1)\n    head(inner(y) + y)\n";
    File file = {"quantized.ini", (const uint8_t *)text, sizeof text - 1};
    Model *model = model_of_file(job, &file, NULL, &(Overrides){0});
    Bundle source, quantized;
    Quantization q;
    demand(model && model_bundle(model, &(Words){0}, &source) &&
           quantization_start(job, &source, scheme, rounding, &(Patterns){0}, &q));
    LIST_EACH (layer, &q.layers)
        layer->range = (Range){-2, 2};
    demand(quantization_finish(&q, &quantized));
    sow_bundle(job, seeds, &quantized);
}

static void sow(Job *job, Seeds *seeds)
{
    sow_files(job, seeds, "tests/data/*.bin");
    sow_written(job, seeds, "image.bin");
    for (const Flow *flow = flows; flow->name; flow++)
        sow_bundle(job, seeds, &(Bundle){flow_graph(job->arena, flow, job->error)});
    sow_quantized(job, seeds, (Scheme){8}, ROUNDING_STATIC);
    sow_quantized(job, seeds, (Scheme){8}, ROUNDING_DYNAMIC);
    sow_quantized(job, seeds, (Scheme){4, USUAL_GROUP}, ROUNDING_DYNAMIC);
    Seeds models = {0};
    sow_vocabulary(job, &models);
    LIST_EACH (file, &models) {
        Job *other = fuzz_job(job); /* not every case can be exported */
        Model *model = model_of_file(other, file, NULL, &(Overrides){0});
        Bundle bundle;
        if (model && model_bundle(model, &(Words){0}, &bundle))
            sow_bundle(other, seeds, &bundle);
    }
}

static void mend(Job *job, File *file)
{
    mend_bytecode(file);
}

const FuzzTarget bytecode_target = {"bytecode",
                                    sow,
                                    mend,
                                    exercise_model,
                                    "export --onnx %s -o exported",
                                    2000,
                                    (const char *const[]){"float16", "float64", "bfloat16", "int32",
                                                          "int64", "uint8", "int8", "bool",
                                                          "\xff\xff\xff\xff", NULL}};

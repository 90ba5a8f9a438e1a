/* Turns predictions into records: the likeliest labels, the name of a mask, or else numbers. */
#include "model/sinks/sink.h"

#include "model/sinks/guesser.h"
#include "model/sinks/masks.h"

#include <inttypes.h>

typedef struct {
    Sink sink;
    Job *job;
    const Graph *graph;
    Output *output;
    RecordWriter writer; /* its scratch is cleared after each batch */
    bool owes_header;
    Guesser guesser;
    Masks masks;          /* its folder is NULL unless they are written */
    NamedTensors outputs; /* of one record, where it holds numbers */
} Records;

static Tensor row_of(const Tensor *rows, int64_t row)
{
    Tensor one = tensor_wrap(rows->dtype, rows->rank - 1, rows->sizes + 1, NULL);
    one.data = tensor_at(rows, row * rows->strides[0]);
    return one;
}

/* False if the scores are not finite. */
static bool write_mask(Records *records, const Tensor *scores, Record *record)
{
    Arena *arena = arena_new();
    ScoreMap map;
    bool is_sound = score_map_read(arena, scores, records->guesser.is_normalized, &map);
    if (is_sound && masks_write(&records->masks, arena, &map, record))
        record->file = text_copy(records->writer.scratch, record->file);
    arena_free(arena);
    return is_sound;
}

static void read_scores(Records *records, const Tensor *scores, Record *record)
{
    Arena *scratch = records->writer.scratch;
    if (records->masks.folder ? write_mask(records, scores, record)
                              : guesser_guess(&records->guesser, scores, record))
        return;
    const char *path = record->source.path;
    record->problem = text_format(scratch, "%s: the model's scores are not finite",
                                  path ? path : text_format(scratch, "row %" PRId64, record->row));
    job_tell(records->job, MESSAGE_PROBLEM, "%s", record->problem);
}

static Record make_record(Records *records, const Predictions *predictions, int64_t row)
{
    Record record = {predictions->sources ? predictions->sources[row] : (Origin){0},
                     predictions->first_row + row, predictions->problem};
    if (record.problem)
        return record;
    if (records->guesser.most) {
        Tensor scores = row_of(predictions->outputs, row);
        read_scores(records, &scores, &record);
        return record;
    }
    for (int i = 0; i < records->outputs.count; i++) {
        const Tensor *output = &predictions->outputs[i];
        records->outputs.items[i].tensor = predictions->by_row ? row_of(output, row) : *output;
    }
    record.outputs = records->outputs;
    return record;
}

static void settle_header(Records *records)
{
    if (records->owes_header)
        record_write_header(&records->writer, &records->outputs);
    records->owes_header = false;
}

static bool take(Sink *sink, const Predictions *predictions)
{
    Records *records = (Records *)sink;
    FILE *stream = records->output->stream;
    if (records->guesser.most && !predictions->problem && !predictions->by_row)
        return fail(records->job->error, "the model does not give one row of scores a sample; "
                                         "write its outputs with -o FILE.npz");
    for (int64_t row = 0; row < predictions->count; row++) {
        Record record = make_record(records, predictions, row);
        if (failed(records->job->error))
            return false;
        settle_header(records);
        record_write(&records->writer, &record);
    }
    arena_clear(records->writer.scratch);
    return (fflush(stream) == 0 && !ferror(stream)) ||
           fail_errno(records->job->error, "cannot write %s", records->output->path);
}

static bool finish(Sink *sink)
{
    Records *records = (Records *)sink;
    settle_header(records);
    return output_commit(records->output, records->job->error);
}

/* For a header with no good record to go by: a free dimension counts as 1. */
static void expect_outputs(Records *records)
{
    LIST_EACH (output, &records->graph->outputs) {
        Tensor form = {.rank = 1, .sizes = {1}};
        for (int axis = 1; axis < value_rank(output->value); axis++) {
            Dim size = value_dim(output->value, axis);
            form.sizes[0] *= dim_is_known(size) ? size.constant : 1;
        }
        LIST_PUSH(records->job->arena, &records->outputs, (NamedTensor){output->name, form});
    }
}

static bool start_masks(Records *records, const Model *model, const char *folder)
{
    Job *job = records->job;
    if (records->guesser.task != TASK_SEGMENT)
        return fail_usage(job->error,
                          "%s is a folder, which is for masks, but %s does not segment; give -o a "
                          "file",
                          folder, model->name);
    records->writer.most_guesses = 0;
    LIST_PUSH(job->arena, &records->outputs, (NamedTensor){"output"});
    return masks_start(&records->masks, job, folder, records->guesser.classes);
}

Sink *sink_records(const Model *model, const Bundle *bundle, const RecordSettings *settings)
{
    Job *job = model->job;
    Records *records = NEW(job->arena, Records);
    *records = (Records){{take, finish}, job, bundle->graph};
    records->owes_header = settings->format == RECORDS_CSV;
    if (!guesser_start(&records->guesser, model, bundle, settings->top))
        return NULL;
    records->writer = (RecordWriter){.format = settings->format,
                                     .keep = settings->keep,
                                     .most_guesses = records->guesser.most,
                                     .lists_guesses = settings->top || records->guesser.is_choosy,
                                     .scratch = arena_adopt(job->arena, arena_new())};
    if (settings->mask_folder && !start_masks(records, model, settings->mask_folder))
        return NULL;
    if (!records->guesser.most)
        expect_outputs(records);
    Output given = {settings->path, settings->stream};
    records->output = given.stream ? arena_copy(job->arena, &given, sizeof given)
                                   : output_open(job->arena, settings->path, job->error);
    if (!records->output)
        return NULL;
    records->writer.stream = records->output->stream;
    return &records->sink;
}

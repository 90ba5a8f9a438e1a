/* Tables and texts: cut into rows, judged by `tch init`, fitted, and given to a model. */
#include "fuzz/fuzz.h"

#include "io/table/csv.h"
#include "model/starters/starter.h"

#include <math.h>

static void sow(Job *job, Seeds *seeds)
{
    static const char *const tables[] = {
        "\xEF\xBB\xBFSurvey\r\n\r\nAge;Town;Since;Kind\r\n\"1.234,5\";\"Os\"\"lo\";31.01.2024;1,"
        "5\r\n"
        "(3);\"Ro\nme\";1 Feb 2024;2,5\r\n12%;Bern;02.03.2024 10:00;7\r\nTotal;;;11\r\n",
        ("sep=\t\n\tage\ttown\tsince\tkind\n0\t$12\tM\xFCnchen\t1/31/2024\tyes\n"
         "1\tNA\t?\t2/1/2024\tno\n2\t1e3\tOslo\t45000\tyes\n"),
        "1,2,3\n4,5,6\n7,8,9.5\n",
    };
    for (int i = 0; i < COUNT_OF(tables); i++)
        sow_text(job, seeds, tables[i]);
    sow_written(job, seeds, "table.csv");
    sow_written(job, seeds, "text.txt");
}

static void read_cells(Job *job, const File *file)
{
    Csv *csv = csv_open(job->arena, file, NULL, job->error);
    demand(!csv == failed(job->error));
    for (CsvRow row; csv && csv_next(csv, &row, job->error);) {
        for (int i = 0; i < csv_header(csv)->count; i++) {
            double number = 0;
            demand(csv_read_cell(csv, i, &number) != CELL_NUMBER || isfinite(number));
            demand(csv_read_date(csv, i, DAY_FIRST, &number) != CELL_NUMBER || isfinite(number));
            demand(row.cells[i].text[row.cells[i].length] == '\0');
        }
    }
}

static void fit(Job *job)
{
    const char *text = starter_config(job, SUBJECT, NULL);
    if (!text)
        return;
    Config *config = config_parse(job->arena, "init", text, job->error);
    demand(config);
    Model *model = model_of_config(job, config);
    Dataset *train, *valid;
    if (model)
        data_open(&model->data, &model->inputs, &train, &valid);
}

static void take(Job *job, const File *file)
{
    read_cells(fuzz_job(job), file);
    demand(file_write(SUBJECT, file->data, file->size, job->error));
    exercise_sample(fuzz_job(job), "table.bin", SUBJECT);
    exercise_sample(fuzz_job(job), "text.bin", SUBJECT);
    fit(job);
}

const FuzzTarget csv_target = {"csv",
                               sow,
                               NULL,
                               take,
                               "infer table.bin %s",
                               300,
                               (const char *const[]){"\"",
                                                     "\"\"",
                                                     ",",
                                                     ";",
                                                     "\t",
                                                     "|",
                                                     "\r",
                                                     "\n",
                                                     "\xFF\xFE",
                                                     "\xFE\xFF",
                                                     "\xC2\xA0",
                                                     "\xE2\x82\xAC",
                                                     "NaN",
                                                     "inf",
                                                     "1e308",
                                                     "-",
                                                     "true",
                                                     "id",
                                                     "T23:59:60+01:00",
                                                     " PM",
                                                     "=",
                                                     "#",
                                                     NULL}};

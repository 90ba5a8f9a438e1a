/* tch devices */
#include "command.h"
#include "options.h"
#include "table.h"

#include "model/report.h"
#include "tensor/gpu_module.h"
#include "tensor/team.h"

static bool as_json;

static const Option options[] = {JSON_OPTION(&as_json), {0}};

typedef struct {
    const char *chosen; /* the device that train would use */
    const char *instruction_set;
    int threads;
    GpuSurvey cuda;
} Machine;

static json_t *text_or_null(const char *text)
{
    return text ? report_text(text) : json_null();
}

static json_t *parts_json(const GpuPart *parts, int count)
{
    json_t *list = json_array();
    for (const GpuPart *part = parts; part && count--; part++)
        json_array_append_new(list, json_pack("{ss so so}", "name", part->name, "detail",
                                              text_or_null(part->detail), "problem",
                                              text_or_null(part->problem)));
    return list;
}

static void print_json(Arena *arena, const Machine *machine)
{
    const GpuSurvey *cuda = &machine->cuda;
    json_t *report =
        json_pack("{ss s{ss si} so so so}", "device", machine->chosen, "cpu", "instruction_set",
                  machine->instruction_set, "threads", machine->threads, "gpus",
                  parts_json(cuda->gpus.items, cuda->gpus.count), "software",
                  parts_json(cuda->software.items, cuda->software.count), "problem",
                  text_or_null(cuda->problem));
    puts(report_finish(arena, report));
}

static void add_part(Table *table, const GpuPart *part, const char *chosen)
{
    const char *words = part->detail && part->problem
                            ? text_format(table->arena, "%s: %s", part->detail, part->problem)
                        : part->detail  ? part->detail
                        : part->problem ? part->problem
                                        : "none";
    TABLE_ROW(table, part->name,
              text_equal(part->name, chosen) ? text_format(table->arena, "%s (in use)", words)
                                             : words);
}

static void print_table(Arena *arena, const Machine *machine)
{
    Table table = {arena, "ll"};
    GpuPart cpu = {"cpu", text_format(arena, "%s, %d thread%s", machine->instruction_set,
                                      machine->threads, machine->threads == 1 ? "" : "s")};
    add_part(&table, &cpu, machine->chosen);
    if (machine->cuda.problem)
        TABLE_ROW(&table, "cuda", machine->cuda.problem);
    LIST_EACH (gpu, &machine->cuda.gpus)
        add_part(&table, gpu, machine->chosen);
    LIST_EACH (part, &machine->cuda.software)
        add_part(&table, part, machine->chosen);
    table_print(&table);
}

static GpuPart examine_mpi(Arena *arena)
{
    Error fault = {0};
    return team_check_module(&fault) ? (GpuPart){"MPI", "Open MPI"}
                                     : (GpuPart){"MPI", NULL, text_copy(arena, fault.message)};
}

static bool run(Job *job, Invocation *invocation)
{
    const Device *cpu = device_open_cpu(job->error);
    if (!cpu)
        return false;
    Machine machine = {context_device(job->context)->name, cpu->variant,
                       pool_size(context_pool(job->context)), gpu_survey(job->arena)};
    LIST_PUSH(job->arena, &machine.cuda.software, examine_mpi(job->arena));
    const GpuPart *first = machine.cuda.gpus.items;
    if (text_equal(common.device, "auto") && first && !first->problem)
        machine.chosen = first->name;
    (as_json ? print_json : print_table)(job->arena, &machine);
    return true;
}

const Command command_devices = {
    .name = "devices",
    .operands = "",
    .summary = "Say what this machine offers, and what it lacks",
    .details = "It lists the CPU, the GPUs, the driver, NVIDIA's libraries and MPI, and marks the\n"
               "device that training would use.\n\n"
               "  tch devices --json\n",
    .options = options,
    .has_no_config = true,
    .is_light = true,
    .run = run,
};

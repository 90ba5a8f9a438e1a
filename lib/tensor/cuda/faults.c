/* Turns what kernels record with check_index into errors that name a line. */
#include "tensor/cuda/parts.h"

typedef struct {
    Place place;
    bool (*complain)(Error *error, int64_t index, int64_t size);
    const char *requirement; /* in place of that */
} Site;

struct Faults {
    Fault *record;
    LIST(Site) sites; /* numbered from 1 */
};

static bool same_text(const char *a, const char *b)
{
    return a && b ? text_equal(a, b) : a == b;
}

static bool same_site(const Site *a, const Site *b)
{
    const Place *p = &a->place, *q = &b->place;
    return a->complain == b->complain && p->line == q->line && p->column == q->column &&
           same_text(p->file, q->file) && same_text(a->requirement, b->requirement);
}

static void clear_record(Gpu *gpu, Fault *record, Error *error)
{
    gpu_upload(&gpu->device, record, NULL, sizeof *record, NULL, error);
}

Faults *faults_new(Gpu *gpu, Error *error)
{
    Faults *faults = NEW(gpu->arena, Faults);
    faults->record = gpu_allocate(&gpu->device, gpu->arena, sizeof(Fault), error);
    clear_record(gpu, faults->record, error);
    return faults;
}

static FaultSite find_site(const Call *call, Site site)
{
    Gpu *gpu = gpu_of(call->device);
    Faults *faults = gpu->faults;
    int at = 0;
    while (at < faults->sites.count && !same_site(&faults->sites.items[at], &site))
        at++;
    if (at == faults->sites.count) {
        site.place.file = site.place.file ? text_copy(gpu->arena, site.place.file) : NULL;
        site.requirement = site.requirement ? text_copy(gpu->arena, site.requirement) : NULL;
        LIST_PUSH(gpu->arena, &faults->sites, site);
    }
    return (FaultSite){faults->record, at + 1};
}

FaultSite gpu_fault_site(const Call *call, bool (*complain)(Error *, int64_t index, int64_t size))
{
    return find_site(call, (Site){call->place, complain});
}

FaultSite gpu_requirement_site(const Call *call, const char *requirement)
{
    return find_site(call, (Site){call->place, .requirement = requirement});
}

void faults_send(Gpu *gpu, Fault *copy, Error *error)
{
    DRIVER(error, cuMemcpyDtoHAsync, copy, driver_address(gpu->faults->record), sizeof *copy,
           gpu->stream);
}

bool faults_check(Gpu *gpu, const Fault *copy, Error *error)
{
    if (!copy->site)
        return true;
    clear_record(gpu, gpu->faults->record, error);
    const Site *site = &gpu->faults->sites.items[copy->site - 1];
    if (site->requirement)
        fail(error, "%s, but is not", site->requirement);
    else
        site->complain(error, copy->index, copy->size);
    return error_place(error, site->place);
}

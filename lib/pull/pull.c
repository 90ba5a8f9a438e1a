/* Asks the hub what a revision holds, and fetches what the cache lacks. */
#include "pull/pull.h"

#include "model/runs.h"
#include "pull/cache.h"

#include <sys/mman.h>
#include <unistd.h>

enum { LARGEST_ANSWER = 64 << 20, MOST_PAGES = 1000 };
enum { HTTP_UNAUTHORIZED = 401, HTTP_FORBIDDEN = 403, HTTP_NOT_FOUND = 404 };

#define ASK_FOR_ACCESS "if the model is private or gated, get access and set HF_TOKEN"

typedef struct {
    Job *job;
    const PullRequest *request;
    Hub hub;
    Cache cache;
    Client *client;
    const char *commit;
} Pull;

/* The hub does not tell a private model from one that does not exist. */
static bool add_cure(const Pull *p, const Transfer *transfer, Error *error)
{
    bool is_refused = transfer->status == HTTP_UNAUTHORIZED || transfer->status == HTTP_FORBIDDEN;
    if (transfer->is_unreachable)
        error_append(error, "; check the network, and pull again to go on from here");
    else if (is_refused && p->hub.token)
        error_append(error, "; check the name, and that your token is valid and gives access");
    else if (is_refused || transfer->status == HTTP_NOT_FOUND)
        error_append(error, "; check the name and the revision; " ASK_FOR_ACCESS);
    return false;
}

static bool ask(Pull *p, Transfer *transfer, File *answer, Error *error)
{
    transfer->name = answer->name = p->request->name;
    transfer->limit = LARGEST_ANSWER;
    transfer->descriptor = memfd_create("answer", MFD_CLOEXEC);
    if (transfer->descriptor < 0)
        return fail_errno(error, "cannot hold the hub's answer");
    if (transfer_run(p->client, transfer, error)) {
        size_t size = (size_t)lseek(transfer->descriptor, 0, SEEK_END);
        if (size && !file_map(p->job->arena, transfer->descriptor, size, answer))
            fail_errno(error, "cannot hold the hub's answer");
    }
    close(transfer->descriptor);
    return !failed(error);
}

static const char *api_url(const Pull *p, const char *topic, const char *revision)
{
    return text_format(p->job->arena, "%s/api/models/%s/%s/%s", p->hub.endpoint, p->request->name,
                       topic, url_escape(p->job->arena, revision, ""));
}

static bool list_files(Pull *p, Listing *listing)
{
    Job *job = p->job;
    const char *url = text_format(job->arena, "%s?recursive=true", api_url(p, "tree", p->commit));
    for (int page = 0; url; page++) {
        if (page == MOST_PAGES)
            return fail(job->error, "%s: the list of files has no end; check HF_ENDPOINT",
                        p->request->name);
        Transfer transfer = {.url = url};
        File answer = {0};
        if (!ask(p, &transfer, &answer, job->error))
            return add_cure(p, &transfer, job->error);
        if (!listing_read_page(job->arena, &answer, listing, job->error))
            return false;
        url = transfer.next;
    }
    return true;
}

static bool download(const HubFile *file, int descriptor, void *context)
{
    const Pull *p = context;
    Job *job = p->job;
    const char *url =
        text_format(job->arena, "%s/%s/resolve/%s/%s", p->hub.endpoint, p->request->name, p->commit,
                    url_escape(job->arena, file->path, "/"));
    Transfer transfer = {file->path, url, descriptor, file->size, .watch = p->request->watch};
    return transfer_run(p->client, &transfer, job->error) || add_cure(p, &transfer, job->error);
}

/* The links come after all the blobs, and the ref last, so that half a model never looks whole. */
static bool fetch(Pull *p)
{
    Job *job = p->job;
    const PullRequest *request = p->request;
    Listing all = {0};
    if (!list_files(p, &all))
        return false;
    Listing files = listing_choose(job->arena, &all, &request->globs, request->name, job->error);
    LIST_EACH (file, &files)
        if (!file->hash)
            fail(job->error, "%s: the hub withholds %s; " ASK_FOR_ACCESS, request->name,
                 file->path);
    LIST_EACH (file, &files)
        if (failed(job->error) || !cache_obtain(&p->cache, file, download, p))
            return false;
    LIST_EACH (file, &files)
        if (!cache_link(&p->cache, p->commit, file))
            return false;
    return !failed(job->error) && cache_remember(&p->cache, request->revision, p->commit);
}

/* The commit of a snapshot that has what was asked for; or NULL. */
static const char *find_copy(const Pull *p)
{
    const char *commit = cache_recall(&p->cache, p->request->revision);
    Listing files = commit ? cache_list(&p->cache, commit) : (Listing){0};
    Error lack = {0};
    listing_choose(p->job->arena, &files, &p->request->globs, p->request->name, &lack);
    return failed(&lack) ? NULL : commit;
}

static const char *update(Pull *p, const char *copy)
{
    Job *job = p->job;
    Transfer transfer = {.url = api_url(p, "revision", p->request->revision), .is_hasty = copy};
    File answer = {0};
    Error fault = {0};
    if (ask(p, &transfer, &answer, &fault)) {
        p->commit = listing_read_commit(job->arena, &answer, job->error);
        return p->commit && fetch(p) ? p->commit : NULL;
    }
    if (copy && transfer.is_unreachable) {
        job_tell(job, MESSAGE_WARNING, "%s; using the copy in the cache", fault.message);
        return copy;
    }
    *job->error = fault;
    add_cure(p, &transfer, job->error);
    return NULL;
}

static bool check_request(const PullRequest *request, Error *error)
{
    if (!is_hub_name(request->name))
        return fail_usage(error,
                          "'%s' is not the name of a model on the hub; give OWNER/NAME, "
                          "such as timm/resnet18.a1_in1k",
                          request->name);
    return is_inner_path(request->revision) ||
           fail_usage(error, "'%s' is not a revision; give a branch, a tag or a commit",
                      request->revision);
}

const char *pull(Job *job, const PullRequest *request)
{
    Pull p = {job, request};
    if (!check_request(request, job->error) || !hub_of_environment(job->arena, &p.hub, job->error))
        return NULL;
    p.cache = cache_of_model(job, p.hub.cache, request->name);
    const char *commit = find_copy(&p);
    if (!p.hub.is_offline) {
        p.client = client_new(job, &p.hub);
        commit = p.client ? update(&p, commit) : NULL;
    } else if (!commit) {
        fail(job->error, "%s lacks the files of %s at %s; unset HF_HUB_OFFLINE to fetch them",
             p.hub.cache, request->name, request->revision);
    }
    return commit ? cache_snapshot(&p.cache, commit) : NULL;
}

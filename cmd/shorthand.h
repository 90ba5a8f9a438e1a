/* The overrides that --transform and --classes stand for. Each gives NULL on error. */
#pragma once

#include "model/job.h"

/* The brackets around the list are optional. */
const char *override_of_transform(Job *job, const char *transforms);
/* `names` are parted by commas, or else are a file that has one a line. */
const char *override_of_classes(Job *job, const char *names);

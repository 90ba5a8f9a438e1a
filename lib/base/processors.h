/* How many processors this process may really use. */
#pragma once

/* The smaller of the affinity mask's size and the cgroup's quota; at least 1. */
int processors_available(void);

/* The tightest CPU quota, rounded up, of the cgroup `group` and its ancestors in the cgroup file
 * system mounted at `root`; 0 when there is none. Both cgroup versions are understood. */
int processors_in_quota(const char *root, const char *group);

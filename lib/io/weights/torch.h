/* The files of torch.save. */
#pragma once

#include "base/file.h"
#include "io/weights/document.h"
#include "tensor/team.h"

typedef enum {
    CHECKSUMS_SKIP, /* as PyTorch does; the tensors' bytes are then not read at all */
    CHECKSUMS_VERIFY,
} Checksums;

/* Whether the file begins as those from before PyTorch 1.6 do. */
bool is_legacy_torch(const File *file);

/* Reads a zip or legacy file, as torch.load(weights_only=True) would; no code in it ever runs.
 * Tensors are read-only, keep their strides, and point into `file` where they can. Tied tensors
 * have the same data. Sets and torch.Size come as tuples; devices, dtypes and bytes (up to their
 * first zero) as strings; integers beyond int64 as floats. Unsigned tensors widen as in npy.h. */
const Document *torch_read(Arena *arena, const File *file, Checksums checksums, Error *error);

/* Writes a file that torch.load opens with weights_only=True and with mmap=True. Tensors are on
 * the host and may have any strides; those that are the same view of memory share one storage.
 * Equal documents give equal bytes. */
bool torch_write(const char *path, const Document *document, Error *error);
/* The same as zip_write_jointly does it, unless the team is NULL. */
bool torch_write_jointly(Team *team, const char *path, const Document *document, Error *error);

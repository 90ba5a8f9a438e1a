/* Writes masks as PNG files. */
#pragma once

#include "io/image/image.h"

/* An image of one channel, as indices into PASCAL VOC's palette, so that a viewer tells them apart.
 */
bool png_write_indices(const char *path, const Image *indices, Error *error);

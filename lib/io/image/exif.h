/* The orientation in a photo's metadata: 1 is upright, 2 to 8 are the flips and turns, and 0 means
 * that it does not say. Damaged metadata says nothing. */
#pragma once

#include "base/file.h"

/* The block may begin with "Exif\0\0", or straight away with its TIFF header. */
int exif_orientation(File block);
int xmp_orientation(File packet);

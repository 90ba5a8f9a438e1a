/* The bound on what a compressed file may unpack to, so that a small one cannot fill the memory. */
#pragma once

#include "base/error.h"

/* The megabytes that pass at any ratio. A stream shows its size only as it is unpacked, so its
 * share is what can be unpacked in a moment. A zip archive declares its sizes, and may hold masks.
 */
typedef enum { INFLATION_STREAM = 256, INFLATION_ZIP = 2048 } Inflation;

enum { USUAL_INFLATION = 100 };

/* The error does not name the file. */
static inline bool inflation_check(Inflation spare, uint64_t packed, uint64_t unpacked,
                                   Error *error)
{
    return unpacked <= ((uint64_t)spare << 20) + USUAL_INFLATION * packed ||
           fail(error,
                "it unpacks to more than %d MB plus %d times its size; if that is meant, save it "
                "uncompressed",
                (int)spare, USUAL_INFLATION);
}

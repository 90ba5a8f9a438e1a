/* The checksum of zip archives. */
#pragma once

#include "base/common.h"

uint32_t crc32_of(const uint8_t *data, size_t size);

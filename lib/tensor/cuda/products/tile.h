/* The sizes of the tiles that tile.cuh multiplies, for those who launch it. */
#pragma once

/* A block of TILE_THREADS makes TILE x TILE results, going TILE_DEPTH deep at a time. */
enum { TILE = 64, TILE_DEPTH = 16, TILE_THREADS = 256 };

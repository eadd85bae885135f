// The constants of the tile, by the other path that codelets know them by.

#include "../arch/gc_tile_defines.h"

// Stands in for the PopLibs header of this name, which divides a matrix's rows among the workers.

#ifndef IPUSIM_MULTI_SLICE_UPDATE_COMMON_H_S
#define IPUSIM_MULTI_SLICE_UPDATE_COMMON_H_S

#include "BinarySearch.h.S"
#include "poplar/AvailableVTypes.h"
#include "poplar/StackSizeDefs.hpp"
#include "poplar/TileConstants.hpp"

// Work out this worker's rows: _rows is how many it has, _first the first of them, and _origin the
// global number of that row. _share, _worker and _end are overwritten; the last two may be one
// register. The last three arguments are the byte offsets, in the vertex state, of the number of
// rows, the rows for each worker, and the global number of row 0.
//
// Callers align their rpt bodies on the strength of this being eleven instructions long.
.macro UPDATE_OFFSET_AND_SIZES _rows, _share, _worker, _first, _end, _origin, _rows_at, _share_at, _origin_at
  ld32 \_origin, $mvertex_base, (\_origin_at) / 4
  ld32 \_share, $mvertex_base, (\_share_at) / 4
  ld32 \_rows, $mvertex_base, (\_rows_at) / 4
  get \_worker, $WSR
  and \_worker, \_worker, CSR_W_WSR__CTXTID_M1__MASK
  mul \_first, \_worker, \_share
  min \_first, \_first, \_rows
  add \_origin, \_origin, \_first
  add \_end, \_first, \_share
  min \_end, \_end, \_rows
  sub \_rows, \_end, \_first
.endm

#endif

// $m7 = the index of the first of the $m1 sorted words at $m0 that is at least $m2, or $m1 if none
// is. Returns through $m11.

#include "../ipusim/bisect.h.S"
#include "../ipusim/macros.h.S"

WORKER_FUNCTION lowerBinarySearch
  BISECT $m7, 0
  br $m11
END_FUNCTION lowerBinarySearch

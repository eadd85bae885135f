// $m10 = how many of the $m1 sorted words at $m0 are at most $m2, but 0 if none is below it.
// Returns through $m11.

#include "../ipusim/bisect.h.S"
#include "../ipusim/macros.h.S"

WORKER_FUNCTION upperBinarySearch
  zero $m10
  brz $m1, .Lreturn
  ld32 $m6, $m0, 0
  sub $m6, $m6, $m2
  brpos $m6, .Lreturn
  BISECT $m10, 1
.Lreturn:
  br $m11
END_FUNCTION upperBinarySearch

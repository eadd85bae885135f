// Store the low byte of $m1 at $m0, and return through $lr. Compiled code calls this.

#include "../ipusim/macros.h.S"
#include "../ipusim/subword.h.S"

WORKER_FUNCTION __st8
  STORE_SUBWORD 0xff
  br $lr
END_FUNCTION __st8

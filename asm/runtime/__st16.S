// Store the low half-word of $m1 at $m0, and return through $lr. Compiled code calls this.

#include "../ipusim/macros.h.S"
#include "../ipusim/subword.h.S"

WORKER_FUNCTION __st16
  STORE_SUBWORD 0xffff
  br $lr
END_FUNCTION __st16

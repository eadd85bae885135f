// The sum of a vector of 32-bit integers, modulo 2^32. The supervisor launches six workers, each
// adds up every sixth value, and the supervisor adds up their six subtotals.

#include "ipusim/macros.h.S"

// The vertex state that codelet.py declares, in words.
#define VALUES    0
#define COUNT     1
#define SUBTOTALS 2
#define TOTAL     3

#define state   m0
#define pointer m1
#define value   m2
#define running m3
#define worker  m4
#define left    m5
#define trips   m6

SUPERVISOR_FUNCTION sum
  RUN_WORKERS sum_share, $state, $pointer
  ld32 $pointer, $state, SUBTOTALS
  zero $running
.rept CTXT_WORKERS
  ld32step $value, $mzero, $pointer+=, 1
  add $running, $running, $value
.endr
  ld32 $pointer, $state, TOTAL
  st32 $running, $pointer, 0
  br $lr
END_FUNCTION sum

WORKER_FUNCTION sum_share
  WORKER_ID $worker
  ld32 $left, $mvertex_base, COUNT
  WORKER_SHARE $left, $left, $worker, $value
  ld32 $pointer, $mvertex_base, VALUES
  shl $value, $worker, 2
  add $pointer, $pointer, $value
  zero $running
1:
  // The counter of rpt is narrow, 12 bits on ipu1, so a long share takes several rounds.
  min $trips, $left, CSR_W_REPEAT_COUNT__VALUE__MASK
  sub $left, $left, $trips
  REPEAT $trips
    // A body is made of bundles. Integers give the floating-point half nothing to do.
    { ld32step $value, $mzero, $pointer+=, CTXT_WORKERS; fnop }
    { add $running, $running, $value; fnop }
  END_REPEAT
  brnz $left, 1b

  ld32 $pointer, $mvertex_base, SUBTOTALS
  stm32 $running, $pointer, $worker
  exitz $mzero
END_FUNCTION sum_share

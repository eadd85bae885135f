// base += scale * slice, on halves, a word at a time: three bundles, with two loads, a store and
// two f16v4mix. Each worker has a share of its own.
#include "ipusim/macros.h.S"

#define base m0
#define slice m1
#define words m2
#define passes m3
#define at m4
#define from m5

WORKER_FUNCTION update
  ld32 $base, $mvertex_base, 0
  ld32 $slice, $mvertex_base, 1
  ld32 $words, $mvertex_base, 2
  ld32 $passes, $mvertex_base, 3
  ld32 $a0, $mvertex_base, 4
  uput $TAS, $a0
  ZERO_ACCUMULATORS $a0
  zero $a0:1
  zero $a2:3
  WORKER_ID $at
  mul $at, $at, $words
  ld32step $mzero, $mzero, $base+=, $at
  ld32step $mzero, $mzero, $slice+=, $at
  sub $words, $words, 1
  sub $passes, $passes, 1
1:
  zero $at
  zero $from
  ld32 $a0, $base, $at, 0
  ld32step $a2, $slice, $from+=, 1
  f16v4mix $azeros, $a0:1, $a2:3
  REPEAT $words
    { ld32step $a2, $slice, $from+=, 1; f16v4mix $a4:5, $azeros, $azeros }
    { ld32 $a0, $base, $at, 1; fnop }
    { st32step $a4, $base, $at+=, 1; f16v4mix $azeros, $a0:1, $a2:3 }
  END_REPEAT
  f16v4mix $a4:5, $azeros, $azeros
  st32 $a4, $base, $at, 0
  brnzdec $passes, 1b
  exitz $mzero
END_FUNCTION update

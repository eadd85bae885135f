// Two arrays of floats, left and right, each [64 rows][32 lanes][4] with its own count of rows.
// Output lane l of each is the sum of the four values at lane l of its counted rows.
//
// One macro serves both sides, and each side has two settings:
//
//   LOOKAHEAD  how many loads are in flight: issued, but not yet added. At 0 each value is added
//              straight after its load. From 1, a load and an earlier value's add share a bundle.
//   UNROLL     how many rows one trip of the loop takes.
//
// No setting changes the order of the additions, so all give the same bits. A load is ready for the
// very next issue and rpt has no overhead, so one load in flight is enough, and unrolling only
// costs room. To see that:
//
//     ipusim sweep paired-rows -D LEFT_LOOKAHEAD=0,1,2,3,4 -D LEFT_UNROLL=1,2,4,8

#include "ipusim/macros.h.S"

#ifndef LEFT_LOOKAHEAD
#define LEFT_LOOKAHEAD 3
#endif
#ifndef LEFT_UNROLL
#define LEFT_UNROLL 4
#endif
#ifndef RIGHT_LOOKAHEAD
#define RIGHT_LOOKAHEAD 0
#endif
#ifndef RIGHT_UNROLL
#define RIGHT_UNROLL 1
#endif

#define LANES    32
#define PLACES   4    // values in a lane of a row
#define RPT_BODY 256  // bundles, at most

// The vertex state, in words: two sides of three fields.
#define LEFT_FIELDS  0
#define RIGHT_FIELDS 3
#define VALUES       0
#define ROW_COUNT    1
#define SUMS         2

#define worker   m0
#define lane     m1
#define values   m2
#define sums     m3
#define trips    m4
#define leftover m5  // rows, after the whole trips
#define pointer  m6
#define test     m7

// The value at place p of a lane is loaded into $a<p>, and is added to its own sum in $a<4 + p>.
// Loads are 32 bits wide, because the arrays are aligned only to 4 bytes.
.macro LOAD _place
.if \_place < PLACES - 1
  ld32step $a\_place, $mzero, $pointer+=, 1
.else
  ld32step $a\_place, $mzero, $pointer+=, 1 + (LANES - 1) * PLACES  // on to the next row
.endif
.endm

// A negative _place counts back into the previous row.
.macro ACCUMULATE _place
.if (\_place + PLACES) % PLACES == 0
  f32add $a4, $a4, $a0
.elseif (\_place + PLACES) % PLACES == 1
  f32add $a5, $a5, $a1
.elseif (\_place + PLACES) % PLACES == 2
  f32add $a6, $a6, $a2
.else
  f32add $a7, $a7, $a3
.endif
.endm

// At a lookahead of 4, a bundle adds a register while it loads the same one. The add gets the old
// value, since both halves read before either writes.
.macro ROW _lookahead
.irp _place, 0, 1, 2, 3
  .if \_lookahead == 0
    { LOAD \_place; fnop }
    { nop; ACCUMULATE \_place; }
  .else
    { LOAD \_place; ACCUMULATE \_place - \_lookahead; }
  .endif
.endr
.endm

// Sum lane $lane, and every sixth after it, of the side whose fields start at word _side.
.macro SUM_LANES _side, _lookahead, _unroll
  ld32 $values, $mvertex_base, \_side + VALUES
  ld32 $sums, $mvertex_base, \_side + SUMS
.if \_unroll == 1
  ld32 $trips, $mvertex_base, \_side + ROW_COUNT
.else
  // There is no divide instruction. This reciprocal, rounded up, is exact for so few rows.
  ld32 $leftover, $mvertex_base, \_side + ROW_COUNT
  mul $trips, $leftover, (1 << 14) / \_unroll + 1
  shr $trips, $trips, 14
  mul $test, $trips, \_unroll
  sub $leftover, $leftover, $test
.endif

1:
  // The pipeline starts full of zeros, so it needs no prologue, and no test for having no rows.
  { mul $pointer, $lane, 4 * PLACES; zero $a0:1 }
  { add $pointer, $pointer, $values; zero $a2:3 }
  { cmpult $test, $lane, LANES - CTXT_WORKERS; zero $a4:5 }
  zero $a6:7

  REPEAT $trips
  .rept \_unroll
    ROW \_lookahead
  .endr
  END_REPEAT
.if \_unroll > 1
  REPEAT $leftover
    ROW \_lookahead
  END_REPEAT
.endif

  // Add what is still in flight, and then the four sums.
.irp _place, -4, -3, -2, -1
  .if \_place >= -\_lookahead
    ACCUMULATE \_place
  .endif
.endr
  f32v2add $a4:5, $a4:5, $a6:7
  f32add $a4, $a4, $a5
  st32 $a4, $sums, $lane
  add $lane, $lane, CTXT_WORKERS
  brnz $test, 1b
.endm

// SUM_LANES, if the machine has room for the settings.
.macro SIDE _name, _side, _lookahead, _unroll
.if (\_lookahead) < 0 || (\_lookahead) > PLACES
  .error "\_name\()_LOOKAHEAD is \_lookahead, but the registers beside the sums hold 0 to 4 loads"
.elseif (\_unroll) < 1 || (\_unroll) > RPT_BODY / PLACES / (1 + !(\_lookahead))
  .error "\_name\()_UNROLL is \_unroll, but the body of an rpt holds 1 to 64 rows (32 at lookahead 0)"
.else
  SUM_LANES \_side, (\_lookahead), (\_unroll)
.endif
.endm

WORKER_FUNCTION paired_rows
  WORKER_ID $worker
  mov $lane, $worker
  SIDE LEFT, LEFT_FIELDS, LEFT_LOOKAHEAD, LEFT_UNROLL
  // Two workers get a lane more than the rest. On this side, let it be the other end's turn.
  sub $lane, CTXT_WORKERS - 1, $worker
  SIDE RIGHT, RIGHT_FIELDS, RIGHT_LOOKAHEAD, RIGHT_UNROLL
  exitz $mzero
END_FUNCTION paired_rows

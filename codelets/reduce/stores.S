// The stores: scale a group's results, round them to the output's type, and write them.
//
// A fold jumps to one with the results as floats in $a0:3. There is a routine for each width of
// group, and each touches only its own lanes: the others hold the operation's identity, and to
// scale an infinity or the largest half could raise an exception.
//
// The scale is applied before rounding to half, so a sum that is too large for a half still comes
// out right if the scale is small enough.

#include "registers.h.S"

#define scale  a6
#define old    a4    // what an update adds to
#define olds   a4:5

.macro BEGIN_STORE _label
\_label:
  ld32 $scale, $mworker_base, SAVED_SCALE
.endm

// Most of the main pipe's slots are free here, so the loads for an update are bundled with
// arithmetic. This gives the load _instruction if there is an update, and otherwise fills the slot.
.macro IF_UPDATE _update, _instruction:vararg
.ifc \_update, true
  \_instruction
.else
  nop
.endif
.endm

.macro ADD_OLD _update, _add, _result, _old
.ifc \_update, true
  \_add \_result, \_result, \_old
.endif
.endm

.macro END_STORE _columns
  add $columns, $columns, -\_columns
  bri reduce_next_group
.endm

// Scale, update and store the two floats in _pair.
.macro FLOAT_PAIR _update, _pair
  { IF_UPDATE \_update, ld64 $olds, $out, $mzero, 0; f32v2mul \_pair, $scale:B, \_pair }
  ADD_OLD \_update, f32v2add, \_pair, $olds
  st64step \_pair, $mzero, $out+=, 1
.endm

.macro FLOAT_STORES _update
WORKER_FUNCTION reduce_to_float_\_update
  BEGIN_STORE .Lfour\@
  FLOAT_PAIR \_update, $a0:1
  FLOAT_PAIR \_update, $a2:3
  END_STORE 4

  BEGIN_STORE .Ltwo\@
  FLOAT_PAIR \_update, $a0:1
  END_STORE 2

  BEGIN_STORE .Lone\@
  { IF_UPDATE \_update, ld32 $old, $out, 0; f32mul $a0, $scale, $a0 }
  ADD_OLD \_update, f32add, $a0, $old
  st32step $a0, $mzero, $out+=, 1
  END_STORE 1
END_FUNCTION reduce_to_float_\_update

TABLE reduce_stores_float_\_update
  .int .Lone\@, .Ltwo\@, .Lfour\@
.endm

.macro HALF_STORES _update
WORKER_FUNCTION reduce_to_half_\_update
  BEGIN_STORE .Lfour\@
  { IF_UPDATE \_update, ld64 $olds, $out, $mzero, 0; f32v2mul $a0:1, $scale:B, $a0:1 }
  f32v2mul $a2:3, $scale:B, $a2:3
  f32v4tof16 $a0:1, $a0:3
  ADD_OLD \_update, f16v4add, $a0:1, $olds
  st64step $a0:1, $mzero, $out+=, 1
  END_STORE 4

  BEGIN_STORE .Ltwo\@
  { IF_UPDATE \_update, ld32 $old, $out, 0; f32v2mul $a0:1, $scale:B, $a0:1 }
  f32v2tof16 $a0, $a0:1
  ADD_OLD \_update, f16v2add, $a0, $old
  st32step $a0, $mzero, $out+=, 1
  END_STORE 2

  // There is no store of 16 bits, so the last half of an odd region is stored with the one after
  // it, unchanged. That may be garbage, and must stay out of the arithmetic: ldb16 and f32tof16
  // both fill the two lanes with one value.
  BEGIN_STORE .Lone\@
  { IF_UPDATE \_update, ldb16 $old, $out, $mzero, 0; f32mul $a0, $scale, $a0 }
  { ldb16 $a1, $out, $mzero, 1; f32tof16 $a0, $a0 }
  ADD_OLD \_update, f16v2add, $a0, $old
  sort4x16lo $a0, $a0, $a1
  st32 $a0, $out, 0
  END_STORE 1
END_FUNCTION reduce_to_half_\_update

TABLE reduce_stores_half_\_update
  .int .Lone\@, .Ltwo\@, .Lfour\@
.endm

FLOAT_STORES false
FLOAT_STORES true
HALF_STORES false
HALF_STORES true

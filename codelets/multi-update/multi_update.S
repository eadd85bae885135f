// Combine rows of slices into the rows of a table that their indices name. The symbols and the
// vertex state are those of PopLibs' MultiUpdateOp and ScaledMultiUpdateOp. scan.h.S finds the
// rows, and this file does the arithmetic.
//
// A row is worked in chunks. Each takes two loads and a store, and these are three instructions:
// the ones that make two accesses at once would fault when both fell in one bank, and nothing is
// promised about banks. So the way to go fast is to make the chunks wide, and to hide all the
// arithmetic beside the accesses. Each entry has three loops, and chooses by the length of a row:
//
//   single   a row is one chunk of 64 bits, which loads can index with no multiplication
//   wide     chunks of 64 bits
//   narrow   chunks of 32 bits, since an odd number of words leaves every other row misaligned
//
// Nothing is read outside the arrays. A row has from 1 word up to as many chunks as one rpt can
// count, plus one: 4,096 on ipu1.

#include "scan.h.S"

#define result  a0:1
#define result0 a0
#define update  a2:3  // from the slice
#define update0 a2
#define update1 a3
#define base    a4:5  // from the table
#define base0   a4
#define base1   a5
#define scale   a6
#define scales  a6:7
#define spare   a7

// Branch to _name's loop for this length of row, with $trips one less than its chunks.
.macro CHOOSE_LOOP _name
  add $trips, $rowBytes, -8
  brz $trips, \_name\()_single
  shr $trips, $trips, 3
  and $test, $rowBytes, 4
  brz $test, \_name\()_wide
  // f16v4mix has no narrow form, so the lanes that narrow loads leave alone must be harmless.
  { shr $trips, $rowBytes, 2; zero $update1 }
  { add $trips, $trips, -1; zero $base1 }
  bri \_name\()_narrow
.endm

// ---- Operations that fit beside the three accesses
//
// An operation has up to three steps, each an instruction or a macro that takes a result, a base
// and an update. _early may use the update, _middle the base too, and _late leaves the result.

.macro IDLE _result, _base, _update
  fnop
.endm

.macro SCALE_FLOAT _result, _base, _update
  f32mul \_update, $scale, \_update
.endm

.macro SCALE_FLOATS _result, _base, _update
  f32v2mul \_update, $scale:B, \_update
.endm

// f16v4mix leaves base + scale * update in the accumulators, and GATHER rounds that to halves.
.macro MIX _result, _base, _update
  f16v4mix $azeros, $base, $update
.endm

.macro GATHER _result, _base, _update
  f16v4gacc $result
.endm

// Both halves of a bundle read their registers before either writes. So one chunk's last step can
// share a bundle with the load that replaces its update, and its store follows two bundles on.
.macro PIPELINE _entry, _bits, _result, _base, _update, _early, _middle, _late
  FOR_EACH_ROW \_entry, st\_bits \_result, $table, $row, 0
    mul $row, $row, $rowBytes
    mul $slice, $index, $rowBytes
    ld\_bits\()step \_update, $slices, $slice+=, 1
    { ld\_bits \_base, $table, $row, 0;                  \_early \_result, \_base, \_update; }
    { rpt $trips, (2f - 1f) / 8 - 1;                     \_middle \_result, \_base, \_update; }
1:    { ld\_bits\()step \_update, $slices, $slice+=, 1;  \_late \_result, \_base, \_update; }
      { ld\_bits \_base, $table, $row, 1;                \_early \_result, \_base, \_update; }
      { st\_bits\()step \_result, $table, $row+=, 1;     \_middle \_result, \_base, \_update; }
2:
  END_ROWS \_late \_result, \_base, \_update
.endm

.macro NARROW_LOOP _name, _early, _middle, _late
  PIPELINE \_name\()_narrow, 32, $result0, $base0, $update0, \_early, \_middle, \_late
.endm

.macro WIDE_LOOP _name, _early, _middle, _late
  PIPELINE \_name\()_wide, 64, $result, $base, $update, \_early, \_middle, \_late
.endm

.macro SINGLE_LOOP _name, _early, _middle, _late
  FOR_EACH_ROW \_name\()_single, st64 $result, $table, $row
    ld64 $update, $slices, $index
    { ld64 $base, $table, $row; \_early $result, $base, $update; }
  .ifnc \_middle, IDLE
    \_middle $result, $base, $update
  .endif
  END_ROWS \_late $result, $base, $update
.endm

// ---- Maximum and product

#define UNSCALED(type, operation) \
  __runCodelet_popops__MultiUpdateOp___##type##_false_popops__Operation__##operation

.macro UNSCALED_ENTRY _symbol, _size, _narrow, _wide
WORKER_FUNCTION \_symbol
  TAKE_SHARE \_size
  CHOOSE_LOOP .L\_wide
  SINGLE_LOOP .L\_wide, IDLE, IDLE, \_wide
  WIDE_LOOP   .L\_wide, IDLE, IDLE, \_wide
  NARROW_LOOP .L\_wide, IDLE, IDLE, \_narrow
END_FUNCTION \_symbol
.endm

UNSCALED_ENTRY UNSCALED(float, MAX), 4, f32max, f32v2max
UNSCALED_ENTRY UNSCALED(float, MUL), 4, f32mul, f32v2mul
UNSCALED_ENTRY UNSCALED(half, MAX), 2, f16v2max, f16v4max
UNSCALED_ENTRY UNSCALED(half, MUL), 2, f16v2mul, f16v4mul

// ---- Scaled sum of floats

#define SCALED(type, scale_type) \
  __runCodelet_popops__ScaledMultiUpdateOp___##type##_##scale_type##_false_popops__Operation__ADD

WORKER_FUNCTION SCALED(float, float)
  TAKE_SHARE 4
  ld32 $test, $mvertex_base, SCALE / 4
  ld32 $scale, $test, 0
  CHOOSE_LOOP .Lfloat
  SINGLE_LOOP .Lfloat, SCALE_FLOATS, IDLE, f32v2add
  WIDE_LOOP   .Lfloat, SCALE_FLOATS, IDLE, f32v2add
  NARROW_LOOP .Lfloat, SCALE_FLOAT, IDLE, f32add
END_FUNCTION SCALED(float, float)

// ---- Scaled sum of halves

// Load the scale with _load, and zero the accumulators. The first f16v4mix reads out whatever the
// last vertex left in them, which can raise an exception although the result is thrown away.
.macro PREPARE_TO_MIX _load
  { ld32 $test, $mvertex_base, SCALE / 4; setzi $spare, 1 << CSR_W_FP_CLR__ZAACC__SHIFT }
  { \_load $scale, $test, 0;              uput $FP_CLR, $spare }
  setzi $spare, 1.0h
.endm

// f16v4mix weights its operands by the two halves of $TAS: 1, which is in $spare, and the scale.
.macro WEIGHT_BY_SCALE
  sort4x16lo $scale, $spare, $scale
  uput $TAS, $scale
.endm

WORKER_FUNCTION SCALED(half, half)
  TAKE_SHARE 2
  PREPARE_TO_MIX ldb16
  WEIGHT_BY_SCALE
  CHOOSE_LOOP .Lhalf
  SINGLE_LOOP .Lhalf, IDLE, MIX, GATHER
  WIDE_LOOP   .Lhalf, IDLE, MIX, GATHER
  NARROW_LOOP .Lhalf, IDLE, MIX, GATHER
END_FUNCTION SCALED(half, half)

// ---- Scaled sum of halves, with a float scale
//
// The products must be floats, which come only two to an instruction, so here the arithmetic sets
// the pace. The base never passes through float registers: with weights of 1 and 0, one f16v4mix
// both widens it into the accumulators and rounds the previous chunk out of them, back into $base.

#define low      a0:1
#define high     a2:3
#define products a0:3

// With the update's first two lanes already widened into $low, add all of it, scaled, to the
// accumulators. The last bundle has room for _main.
.macro ADD_PRODUCTS _bits, _main:vararg
.if \_bits == 64
  { nop;    f16v2tof32 $high, $update1 }
  { nop;    f32v2mul $low, $scale:B, $low }
  { nop;    f32v2mul $high, $scale:B, $high }
  { \_main; f32v4acc $products }
.else
  { \_main; f32v2mac $low, $scales }
.endif
.endm

.macro WIDENING_PIPELINE _entry, _bits, _base, _update
  FOR_EACH_ROW \_entry, st\_bits \_base, $table, $row, 0
    mul $row, $row, $rowBytes
    mul $slice, $index, $rowBytes
    ld\_bits \_base, $table, $row, 0
    { ld\_bits\()step \_update, $slices, $slice+=, 1;    f16v4mix $azeros, $base, $base }
    { rpt $trips, (2f - 1f) / 8 - 1;                     f16v2tof32 $low, $update0 }
1:    ADD_PRODUCTS \_bits, ld\_bits \_base, $table, $row, 1
      { ld\_bits\()step \_update, $slices, $slice+=, 1;  f16v4mix $base, $base, $base }
      { st\_bits\()step \_base, $table, $row+=, 1;       f16v2tof32 $low, $update0 }
2:  ADD_PRODUCTS \_bits, nop
  END_ROWS f16v4gacc $base
.endm

#define EXTRA_FLOAT_DIGITS 13          // of significand, that a half lacks
#define LEAST_HALF_EXPONENT (127 - 14)  // as a float holds it
#define HALF_EXPONENTS 30

WORKER_FUNCTION SCALED(half, float)
  TAKE_SHARE 2
  PREPARE_TO_MIX ld32
  uput $TAS, $spare
  CHOOSE_LOOP .Lmixed

  FOR_EACH_ROW .Lmixed_single, st64 $base, $table, $row
    ld64 $base, $table, $row
    { ld64 $update, $slices, $index; f16v4mix $azeros, $base, $base }
    f16v2tof32 $low, $update0
    ADD_PRODUCTS 64, nop
  END_ROWS f16v4gacc $base

.Lmixed_narrow:
  { bri .Lwidening_narrow; mov $spare, $scale }
  WIDENING_PIPELINE .Lwidening_narrow, 32, $base0, $update0

  // A scale that a half holds exactly, such as -1 or 0.125, gives the same sums through the loop
  // for half scales, which is twice as fast. Its bits decide, since converting it might trap.
.Lmixed_wide:
  mov $slice, $scale
  shl $test, $slice, 32 - EXTRA_FLOAT_DIGITS
  brnz $test, .Lwidening_wide
  shl $test, $slice, 1
  shr $test, $test, 24
  sub $test, $test, LEAST_HALF_EXPONENT
  cmpult $test, $test, HALF_EXPONENTS
  brz $test, .Lwidening_wide
  f32tof16 $scale, $scale
  WEIGHT_BY_SCALE
  bri .Lexact_wide
  WIDE_LOOP .Lexact, IDLE, MIX, GATHER
  WIDENING_PIPELINE .Lwidening_wide, 64, $base, $update
END_FUNCTION SCALED(half, float)

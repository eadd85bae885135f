// The passes that run on the aux pipe: those of float and half. passes.h.S says what a pass does.
// The operation is add, max or min, and completes a mnemonic.
//
// In a scan each step needs the one before, so the aux pipe can do one element a cycle at best. The
// loops below keep it busy, by loading and storing in the other half of the same bundles. They lean
// on both halves reading their registers before either writes: a store sees the old value of what
// its neighbour computes, and arithmetic the old value of what its neighbour loads.
//
// Loads run ahead of the arithmetic, up to 8 bytes past the end. What they find there is not used.

#include "passes.h.S"

#define x0    a0  // elements
#define x1    a1
#define x01   a0:1
#define x2    a2
#define x3    a3
#define x23   a2:3
#define y0    a4  // results
#define y1    a5
#define y01   a4:5
#define c0    a6  // carried values
#define c1    a7
#define c01   a6:7

// Stores are a word at least, so one half is stored along with its neighbour, unchanged. No other
// worker can be writing that neighbour: shares begin at multiples of 8 bytes.
.macro STORE_HALF _value, _address
  ldb16 $x1, \_address, $mzero, 1
  sort4x16lo $x1, \_value, $x1
  st32 $x1, \_address, 0
.endm

// ---- Applying a carried value. The elements are independent, so it takes 8 bytes in two cycles.

// _wide works on 64 bits and _narrow on 32. $c0 has the carried value in each lane.
.macro APPLY_TO_WORDS _wide, _narrow
  { shr $count, $bytes, 3; mov $c1, $c0 }
  brz $count, 1f
  add $count, $count, -1
  ld64step $x01, $mzero, $source+=, 1
  REPEAT $count
    { ld64step $x01, $mzero, $source+=, 1; \_wide $y01, $c01, $x01 }
    { st64step $y01, $mzero, $target+=, 1; fnop }
  END_REPEAT
  \_wide $y01, $c01, $x01
  st64step $y01, $mzero, $target+=, 1
1:
  UNLESS_LEFT 4, 2f
  ld32step $x0, $mzero, $source+=, 1
  \_narrow $y0, $c0, $x0
  st32step $y0, $mzero, $target+=, 1
2:
.endm

// ---- float: a cycle for each element.

// The running value is the latest result, $y1. A pair is stored as the next one is begun.
.macro FLOAT_inclusive _op
  ld32 $y1, $carry, 0
  ld64step $x01, $mzero, $source+=, 1
  shr $count, $bytes, 3
  brz $count, 1f
  { add $count, $count, -1;                f32\_op $y0, $y1, $x0 }
  { ld64step $x01, $mzero, $source+=, 1;   f32\_op $y1, $y0, $x1 }
  REPEAT $count
    { st64step $y01, $mzero, $target+=, 1; f32\_op $y0, $y1, $x0 }
    { ld64step $x01, $mzero, $source+=, 1; f32\_op $y1, $y0, $x1 }
  END_REPEAT
  st64step $y01, $mzero, $target+=, 1
1:
  UNLESS_LEFT 4, 2f
  f32\_op $y1, $y1, $x0
  st32 $y1, $target, 0
2:
  st32 $y1, $carry, 0
.endm

// The running value is the next result, $y0. The store takes the slot beside a pair's second
// element, so the load must go beside its first, and into other registers: hence two pairs a trip.
.macro FLOAT_exclusive _op
  ld32 $y0, $carry, 0
  ld64step $x01, $mzero, $source+=, 1
  shr $count, $bytes, 4
  REPEAT $count
    { ld64step $x23, $mzero, $source+=, 1; f32\_op $y1, $y0, $x0 }
    { st64step $y01, $mzero, $target+=, 1; f32\_op $y0, $y1, $x1 }
    { ld64step $x01, $mzero, $source+=, 1; f32\_op $y1, $y0, $x2 }
    { st64step $y01, $mzero, $target+=, 1; f32\_op $y0, $y1, $x3 }
  END_REPEAT
  UNLESS_LEFT 8, 1f
  { ld32 $x0, $source, 0;                  f32\_op $y1, $y0, $x0 }
  { st64step $y01, $mzero, $target+=, 1;   f32\_op $y0, $y1, $x1 }
1:
  UNLESS_LEFT 4, 2f
  { st32 $y0, $target, 0;                  f32\_op $y0, $y0, $x0 }
2:
  st32 $y0, $carry, 0
.endm

.macro FLOAT_apply _op
  ld32 $c0, $carry, 0
  APPLY_TO_WORDS f32v2\_op, f32\_op
.endm

.macro FLOAT_PASS _kind, _op
  FLOAT_\_kind \_op
.endm

PASSES scan_add_float, FLOAT_PASS, add
PASSES scan_max_float, FLOAT_PASS, max
PASSES scan_min_float, FLOAT_PASS, min

// ---- half. There is no arithmetic on a single half, so ldb16 puts each in both lanes of a
// register: a lane of leftovers could raise an exception. Packing the results costs half a cycle more.

// Scan two elements, of which $x0 has the first already, and load the one after them. The running
// value is $c0. An exclusive pair is stored here; an inclusive one is ready too late, and is left.
.macro HALF_PAIR _kind, _op, _result
  { ldb16step $x1, $mzero, $source+=, 1;    f16v2\_op $c1, $c0, $x0 }
.ifc \_kind, inclusive
  { ldb16step $x0, $mzero, $source+=, 1;    f16v2\_op $c0, $c1, $x1 }
  { nop;                                    sort4x16lo \_result, $c1, $c0 }
.else
  { ldb16step $x0, $mzero, $source+=, 1;    sort4x16lo \_result, $c0, $c1 }
  { st32step \_result, $mzero, $target+=, 1; f16v2\_op $c0, $c1, $x1 }
.endif
.endm

.macro HALF_SCAN _kind, _op
  ldb16step $x0, $mzero, $source+=, 1
  shr $count, $bytes, 3
  REPEAT $count
    HALF_PAIR \_kind, \_op, $y0
    HALF_PAIR \_kind, \_op, $y1
.ifc \_kind, inclusive
    { st64step $y01, $mzero, $target+=, 1; fnop }
.endif
  END_REPEAT
  UNLESS_LEFT 4, 1f
  HALF_PAIR \_kind, \_op, $y0
.ifc \_kind, inclusive
  st32step $y0, $mzero, $target+=, 1
.endif
1:
  UNLESS_LEFT 2, 2f
.ifc \_kind, inclusive
  f16v2\_op $c0, $c0, $x0
  STORE_HALF $c0, $target
.else
  STORE_HALF $c0, $target
  f16v2\_op $c0, $c0, $x0
.endif
2:
  STORE_HALF $c0, $carry
.endm

.macro HALF_PASS _kind, _op
  ldb16 $c0, $carry, $mzero, 0
.ifc \_kind, apply
  APPLY_TO_WORDS f16v4\_op, f16v2\_op
  UNLESS_LEFT 2, 3f
  ldb16 $x0, $source, $mzero, 0
  f16v2\_op $y0, $c0, $x0
  STORE_HALF $y0, $target
3:
.else
  HALF_SCAN \_kind, \_op
.endif
.endm

PASSES scan_add_half, HALF_PASS, add
PASSES scan_max_half, HALF_PASS, max
PASSES scan_min_half, HALF_PASS, min

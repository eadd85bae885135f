// The passes that run on the main pipe: those of the integers, and of double, for which the tile
// has no instructions. passes.h.S says what a pass does.

#include "passes.h.S"

// The body of a rpt holds only bundles, even when the aux pipe has nothing to do.
.macro MAIN _instruction:vararg
  { \_instruction; fnop }
.endm

// ---- 32 bits. An operation combines _y into _x.

.macro ADD_32 _x, _y
  MAIN add \_x, \_x, \_y
.endm

.macro MAX_INT _x, _y
  MAIN max \_x, \_x, \_y
.endm

.macro MIN_INT _x, _y
  MAIN min \_x, \_x, \_y
.endm

// max and min are signed, so unsigned numbers take a comparison and a conditional move.
.macro MAX_UINT _x, _y
  MAIN cmpult $flag, \_x, \_y
  MAIN movnz \_x, $flag, \_y
.endm

.macro MIN_UINT _x, _y
  MAIN cmpult $flag, \_y, \_x
  MAIN movnz \_x, $flag, \_y
.endm

.macro WORD_STEP _kind, _operation
  MAIN ld32step $next_lo, $mzero, $source+=, 1
.ifc \_kind, inclusive
  \_operation $sum_lo, $next_lo
  MAIN st32step $sum_lo, $mzero, $target+=, 1
.endif
.ifc \_kind, exclusive
  MAIN st32step $sum_lo, $mzero, $target+=, 1
  \_operation $sum_lo, $next_lo
.endif
.ifc \_kind, apply
  \_operation $next_lo, $sum_lo
  MAIN st32step $next_lo, $mzero, $target+=, 1
.endif
.endm

.macro WORD_PASS _kind, _operation
  ld32 $sum_lo, $carry, 0
  shr $count, $bytes, 3
  REPEAT $count
    WORD_STEP \_kind, \_operation
    WORD_STEP \_kind, \_operation
  END_REPEAT
  UNLESS_LEFT 4, 1f
  WORD_STEP \_kind, \_operation
1:
.ifnc \_kind, apply
  st32 $sum_lo, $carry, 0
.endif
.endm

PASSES scan_add_int, WORD_PASS, ADD_32  // uint too: sums wrap alike
PASSES scan_max_int, WORD_PASS, MAX_INT
PASSES scan_min_int, WORD_PASS, MIN_INT
PASSES scan_max_uint, WORD_PASS, MAX_UINT
PASSES scan_min_uint, WORD_PASS, MIN_UINT

// ---- 64 bits, in pairs of registers. An operation combines _yl:_yh into _xl:_xh.

// There is no carry flag, but a sum that has wrapped is smaller than what was added.
.macro ADD_64 _xl, _xh, _yl, _yh
  MAIN add \_xl, \_xl, \_yl
  MAIN cmpult $flag, \_xl, \_yl
  MAIN add \_xh, \_xh, \_yh
  MAIN add \_xh, \_xh, $flag
.endm

// $flag = x < y. The high words decide, by _compare, unless they are equal.
// $count is free to use, because rpt takes a copy of it.
.macro LESS_64 _compare, _xl, _xh, _yl, _yh
  MAIN \_compare $flag, \_xh, \_yh
  MAIN cmpeq $count, \_xh, \_yh
  MAIN cmpult $spare, \_xl, \_yl
  MAIN movnz $flag, $count, $spare
.endm

// x = y, if $flag is set.
.macro TAKE_64 _xl, _xh, _yl, _yh
  MAIN movnz \_xl, $flag, \_yl
  MAIN movnz \_xh, $flag, \_yh
.endm

// The same for doubles, after comparing them as signed integers. That orders them rightly, with -0
// below +0, except that it is backwards if both are negative. A NaN in y is never taken.
.macro TAKE_DOUBLE _xl, _xh, _yl, _yh
  MAIN and $spare, \_xh, \_yh
  MAIN shr $spare, $spare, 31
  MAIN xor $flag, $flag, $spare
  MAIN cmpne $count, \_yl, $mzero
  MAIN shl $spare, \_yh, 1
  MAIN or $spare, $spare, $count        // the magnitude in one word, which for a NaN alone
  MAIN or $count, $mzero, 0xffe00000    // is above that of infinity
  MAIN cmpult $spare, $count, $spare
  MAIN andc $flag, $flag, $spare
  TAKE_64 \_xl, \_xh, \_yl, \_yh
.endm

// Define the operations MAX_<type> and MIN_<type>.
.macro EXTREMES_64 _type, _compare, _take
.macro MAX_\_type _xl, _xh, _yl, _yh
  LESS_64 \_compare, \_xl, \_xh, \_yl, \_yh
  \_take \_xl, \_xh, \_yl, \_yh
.endm
.macro MIN_\_type _xl, _xh, _yl, _yh
  LESS_64 \_compare, \_yl, \_yh, \_xl, \_xh
  \_take \_xl, \_xh, \_yl, \_yh
.endm
.endm

EXTREMES_64 LONG, cmpslt, TAKE_64
EXTREMES_64 ULONG, cmpult, TAKE_64
EXTREMES_64 DOUBLE, cmpslt, TAKE_DOUBLE

// Only the $a registers have 64-bit loads and stores.
.macro PAIR _access, _lo, _hi, _pointer
  MAIN \_access \_lo, $mzero, \_pointer+=, 1
  MAIN \_access \_hi, $mzero, \_pointer+=, 1
.endm

.macro PAIR_STEP _kind, _operation
  PAIR ld32step, $next_lo, $next_hi, $source
.ifc \_kind, inclusive
  \_operation $sum_lo, $sum_hi, $next_lo, $next_hi
  PAIR st32step, $sum_lo, $sum_hi, $target
.endif
.ifc \_kind, exclusive
  PAIR st32step, $sum_lo, $sum_hi, $target
  \_operation $sum_lo, $sum_hi, $next_lo, $next_hi
.endif
.ifc \_kind, apply
  \_operation $next_lo, $next_hi, $sum_lo, $sum_hi
  PAIR st32step, $next_lo, $next_hi, $target
.endif
.endm

.macro PAIR_PASS _kind, _operation
  ld32 $sum_lo, $carry, 0
  ld32 $sum_hi, $carry, 1
  shr $count, $bytes, 3
  REPEAT $count
    PAIR_STEP \_kind, \_operation
  END_REPEAT
.ifnc \_kind, apply
  st32 $sum_lo, $carry, 0
  st32 $sum_hi, $carry, 1
.endif
.endm

PASSES scan_add_long, PAIR_PASS, ADD_64  // and ulong
PASSES scan_max_long, PAIR_PASS, MAX_LONG
PASSES scan_min_long, PAIR_PASS, MIN_LONG
PASSES scan_max_ulong, PAIR_PASS, MAX_ULONG
PASSES scan_min_ulong, PAIR_PASS, MIN_ULONG
PASSES scan_max_double, PAIR_PASS, MAX_DOUBLE
PASSES scan_min_double, PAIR_PASS, MIN_DOUBLE

// ---- The sum of doubles is a subroutine, and a rpt cannot hold a call.

.macro CALL_DOUBLE _xl, _xh, _yl, _yh
  call $lr, add_doubles
.endm

.macro DOUBLE_PASS _kind, _operation
.ifc \_kind, apply
  // add_doubles keeps neither operand, so this is an inclusive step from the same value each time.
1:
  ld32 $sum_lo, $carry, 0
  ld32 $sum_hi, $carry, 1
  PAIR_STEP inclusive, \_operation
.else
  ld32 $sum_lo, $carry, 0
  ld32 $sum_hi, $carry, 1
1:
  PAIR_STEP \_kind, \_operation
.endif
  add $bytes, $bytes, -8
  brnz $bytes, 1b
.ifnc \_kind, apply
  st32 $sum_lo, $carry, 0
  st32 $sum_hi, $carry, 1
.endif
.endm

PASSES scan_add_double, DOUBLE_PASS, CALL_DOUBLE

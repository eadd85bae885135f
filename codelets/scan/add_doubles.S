// IEEE 754 addition of doubles, in integer instructions. It rounds to nearest, ties to even, and
// handles denormals, both zeros, infinities and NaNs. It raises no flag.
//
//     call $lr, add_doubles      $m4:5 += $m6:7
//
// It overwrites $m6 to $m9, $m11 and three words at $mworker_base.
//
// A number is taken apart into a significand of 53 bits and an exponent that is one less than its
// field. A denormal has exponent 0 and no leading one. Either kind is then put together again by
// adding (exponent << 20) to the significand's high word: the leading one makes up the field, and a
// significand that rounding has carried out of steps it once more, as far as infinity.

#include "ipusim/macros.h.S"

#define x_lo      m4
#define x_hi      m5
#define y_lo      m6
#define y_hi      m7
#define exponent  m7   // once y has been used
#define shift     m8
#define rest      m9   // the next 32 bits below a significand. The last is set if any lower one was
#define t         m11

// Words at $mworker_base.
#define SAVED_SIGN      0
#define SAVED_OPPOSED   1
#define SAVED_EXPONENT  2

#define SIGN_BIT        0x80000000
#define QUIET_BIT       0x00080000
#define INFINITY_HI     0x7ff00000
#define NOT_FINITE      2046        // the exponent of an infinity or a NaN

.macro SWAP _x, _y
  mov $t, \_x
  mov \_x, \_y
  mov \_y, $t
.endm

// Turn the high word of a number into that of its significand.
.macro UNPACK _hi, _exponent
  shl \_hi, \_hi, 1
  shr \_exponent, \_hi, 21
  add \_exponent, \_exponent, -1
  max \_exponent, \_exponent, 0
  shl $t, \_exponent, 21
  sub \_hi, \_hi, $t
  shr \_hi, \_hi, 1
.endm

WORKER_FUNCTION add_doubles
  // Make x the larger in magnitude. It then has the sum's sign, and is a NaN if either is.
  shl $shift, $x_hi, 1
  shl $t, $y_hi, 1
  cmpult $rest, $shift, $t
  cmpeq $shift, $shift, $t
  cmpult $t, $x_lo, $y_lo
  movnz $rest, $shift, $t
  brz $rest, 1f
  SWAP $x_lo, $y_lo
  SWAP $x_hi, $y_hi
1:
  xor $t, $x_hi, $y_hi
  st32 $t, $mworker_base, SAVED_OPPOSED
  st32 $x_hi, $mworker_base, SAVED_SIGN
  UNPACK $x_hi, $rest
  UNPACK $y_hi, $shift
  st32 $rest, $mworker_base, SAVED_EXPONENT
  sub $shift, $rest, $shift
  cmpeq $t, $rest, NOT_FINITE
  brnz $t, .Lnot_finite

  // Shift y right to line up with x. From 55 places on it is under a quarter of x's last bit, and
  // only whether it is zero matters.
  min $shift, $shift, 63
  zero $rest
  and $t, $shift, 32
  movnz $rest, $t, $y_lo
  movnz $y_lo, $t, $y_hi
  movnz $y_hi, $t, $mzero
  and $shift, $shift, 31
  brz $shift, 1f
  shr $t, $rest, $shift
  sub $shift, 32, $shift
  shl $rest, $rest, $shift
  cmpne $rest, $rest, $mzero    // whether anything falls off the end
  or $rest, $rest, $t
  shl $t, $y_lo, $shift
  or $rest, $rest, $t
  shl $t, $y_hi, $shift
  sub $shift, 32, $shift
  shr $y_lo, $y_lo, $shift
  or $y_lo, $y_lo, $t
  shr $y_hi, $y_hi, $shift
1:
  ld32 $t, $mworker_base, SAVED_OPPOSED
  brneg $t, .Lsubtract

  add $x_lo, $x_lo, $y_lo
  cmpult $t, $x_lo, $y_lo
  add $x_hi, $x_hi, $y_hi
  add $x_hi, $x_hi, $t
  ld32 $exponent, $mworker_base, SAVED_EXPONENT
  shr $t, $x_hi, 21
  brz $t, .Lround

  // The sum has 54 bits: move it one place right.
  and $t, $rest, 1
  shr $rest, $rest, 1
  or $rest, $rest, $t
  shl $t, $x_lo, 31
  or $rest, $rest, $t
  shr $x_lo, $x_lo, 1
  shl $t, $x_hi, 31
  or $x_lo, $x_lo, $t
  shr $x_hi, $x_hi, 1
  add $exponent, $exponent, 1
  cmpeq $t, $exponent, NOT_FINITE
  brz $t, .Lround
  zero $x_lo
  or $x_hi, $mzero, INFINITY_HI
  bri .Lsign

.Lsubtract:
  cmpult $t, $x_lo, $y_lo
  sub $x_lo, $x_lo, $y_lo
  sub $x_hi, $x_hi, $y_hi
  sub $x_hi, $x_hi, $t
  cmpne $y_lo, $rest, $mzero    // x has nothing below its significand, so any rest borrows
  sub $rest, 0, $rest
  cmpult $t, $x_lo, $y_lo
  sub $x_lo, $x_lo, $y_lo
  sub $x_hi, $x_hi, $t
  or $t, $x_lo, $x_hi
  or $t, $t, $rest
  brz $t, .Lreturn              // x - x is +0, whatever the sign of x
  ld32 $exponent, $mworker_base, SAVED_EXPONENT

  // Bring the leading one back up to bit 20 of the high word, at most 21 places at a time. If the
  // exponent runs out first, the result is a denormal.
1:
  clz $shift, $x_hi
  add $shift, $shift, -11
  min $shift, $shift, $exponent
  brz $shift, .Lround
  sub $exponent, $exponent, $shift
  sub $y_lo, 32, $shift
  shl $x_hi, $x_hi, $shift
  shr $t, $x_lo, $y_lo
  or $x_hi, $x_hi, $t
  shl $x_lo, $x_lo, $shift
  shr $t, $rest, $y_lo
  or $x_lo, $x_lo, $t
  shl $rest, $rest, $shift
  bri 1b

  // Round up if the rest is over a half. An odd significand tips an exact half over.
.Lround:
  and $t, $x_lo, 1
  or $rest, $rest, $t
  or $t, $mzero, SIGN_BIT
  cmpult $t, $t, $rest
  add $x_lo, $x_lo, $t
  cmpult $t, $x_lo, $t
  add $x_hi, $x_hi, $t
  shl $exponent, $exponent, 20
  add $x_hi, $x_hi, $exponent
.Lsign:
  ld32 $t, $mworker_base, SAVED_SIGN
  shr $t, $t, 31
  shl $t, $t, 31
  or $x_hi, $x_hi, $t
.Lreturn:
  br $lr

  // The sum is x. It becomes a quiet NaN if it has a fraction, or if y is the opposite infinity.
.Lnot_finite:
  ld32 $x_hi, $mworker_base, SAVED_SIGN
  ld32 $t, $mworker_base, SAVED_OPPOSED
  shr $t, $t, 31
  movnz $t, $shift, $mzero      // y has a smaller exponent, so it is finite
  shl $rest, $x_hi, 12
  or $t, $t, $rest
  or $t, $t, $x_lo
  setzi $rest, QUIET_BIT
  or $rest, $rest, $x_hi
  movnz $x_hi, $t, $rest
  br $lr
END_FUNCTION add_doubles

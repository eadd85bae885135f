// Copy $m8 bytes from $m0 to $m1, at any alignment, and return through $lr. The two ranges do not
// overlap. Overwrites $m0 to $m4 and $m8.
//
// Assumption: the SDK's routine of this name is not public. Its registers are those that its
// callers in PopLibs use, and its cycles will differ.

#include "../ipusim/macros.h.S"

WORKER_FUNCTION _Longmemcpy_entry
.Lnext:
  or $m2, $m0, $m1
  and $m2, $m2, 3
  brnz $m2, .Lbyte
  shr $m2, $m8, 2           // both are aligned: copy all the whole words
  and $m8, $m8, 3
  bri 2f
1:
  ld32step $m3, $mzero, $m0+=, 1
  st32step $m3, $mzero, $m1+=, 1
2:
  brnzdec $m2, 1b
.Lbyte:
  brz $m8, .Lreturn
  shl $m2, $m1, 3           // shifts count modulo 32, so this is the byte's place in its word
  setzi $m3, 0xff
  shl $m3, $m3, $m2
  andc $m4, $m1, 3
  ld32 $m4, $m4, 0
  andc $m4, $m4, $m3
  ldz8step $m3, $mzero, $m0+=, 1
  shl $m3, $m3, $m2
  or $m3, $m3, $m4
  andc $m4, $m1, 3
  st32 $m3, $m4, 0
  add $m1, $m1, 1
  add $m8, $m8, -1
  bri .Lnext
.Lreturn:
  br $lr
END_FUNCTION _Longmemcpy_entry

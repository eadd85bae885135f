// The body of the compiler's routines that store less than a word.

#ifndef IPUSIM_SUBWORD_H_S
#define IPUSIM_SUBWORD_H_S

// Store the bits _mask of $m1 at the address $m0, by rewriting the word that holds them.
// Overwrites $m0 to $m3.
.macro STORE_SUBWORD _mask
  shl $m2, $m0, 3           // shifts count modulo 32, so this is their place in the word
  setzi $m3, \_mask
  and $m1, $m1, $m3
  shl $m1, $m1, $m2
  shl $m3, $m3, $m2
  andc $m0, $m0, 3
  ld32 $m2, $m0, 0
  andc $m2, $m2, $m3
  or $m2, $m2, $m1
  st32 $m2, $m0, 0
.endm

#endif

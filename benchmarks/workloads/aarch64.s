// The workloads of ipu.S for Unicorn, which does all six workers' shares as one.
//   x0: passes   x1: count   x2, x3: the two inputs   x4: the output

.macro END_PASS
  subs x0, x0, #1
  b.ne 1b
  ret
.endm

update:
  ldr s2, [x3]
  fcvtl v2.4s, v2.4h
1:
  mov x5, x1
  mov x6, x2
  mov x7, x4
2:
  ldr s0, [x7]
  ldr s1, [x6], #4
  fcvtl v0.4s, v0.4h
  fcvtl v1.4s, v1.4h
  fmul v0.4s, v0.4s, v2.s[0]
  fmla v0.4s, v1.4s, v2.s[1]
  fcvtn v0.4h, v0.4s
  str s0, [x7], #4
  subs x5, x5, #1
  b.ne 2b
  END_PASS

collatz:
1:
  mov x5, x1
2:
  sub x5, x5, #1
  ldr w6, [x2, x5, lsl #2]
  mov w7, #0
3:
  tbz w6, #0, 4f
  add w6, w6, w6, lsl #1
  add w6, w6, #1
  add w7, w7, #1
4:
  lsr w6, w6, #1
  add w7, w7, #1
  cmp w6, #1
  b.ne 3b
  str w7, [x4, x5, lsl #2]
  cbnz x5, 2b
  END_PASS

float_sum:
  mov x8, #6
  udiv x1, x1, x8
1:
  mov x6, x2
  mov x8, #0
2:
  mov x5, x1
  movi v1.2s, #0
3:
  ldr d0, [x6], #8
  fadd v1.2s, v1.2s, v0.2s
  sub x5, x5, #1
  cbnz x5, 3b
  str d1, [x4, x8, lsl #3]
  add x8, x8, #1
  cmp x8, #6
  b.ne 2b
  END_PASS

ragged_sum:
1:
  mov x5, x1
2:
  sub x5, x5, #1
  ldr w6, [x2, x5, lsl #2]
  lsr w7, w6, #18
  and w6, w6, #0x3ffff
  add x6, x6, x3
  movi v1.2s, #0
3:
  ldr s0, [x6], #4
  fadd s1, s1, s0
  sub w7, w7, #1
  cbnz w7, 3b
  str s1, [x4, x5, lsl #2]
  cbnz x5, 2b
  END_PASS

// The weights are floats here, with the 16 that an input multiplies side by side.
matrix_product:
1:
  mov x5, x1
  mov x6, x2
  mov x7, x4
2:
  mov x8, x3
  .irp sum, 16, 17, 18, 19
    movi v\sum\().4s, #0
  .endr
  .rept 4
    ldr d4, [x6], #8
    fcvtl v4.4s, v4.4h
    .irp lane, 0, 1, 2, 3
      ldp q0, q1, [x8], #32
      ldp q2, q3, [x8], #32
      fmla v16.4s, v0.4s, v4.s[\lane]
      fmla v17.4s, v1.4s, v4.s[\lane]
      fmla v18.4s, v2.4s, v4.s[\lane]
      fmla v19.4s, v3.4s, v4.s[\lane]
    .endr
  .endr
  .irp sum, 16, 17, 18, 19
    fcvtn v0.4h, v\sum\().4s
    str d0, [x7], #8
  .endr
  sub x5, x5, #1
  cbnz x5, 2b
  END_PASS

// A driver for the routines of PopLibs' ReductionsCommon.h.S, which has no entry of its own.
//
// It is ScaledReduce, adding halves into floats, so the reduce codelet's state, cases and reference
// serve for it. It goes through the header's routines for everything that they can do, and uses its
// names for the registers and scratch words that they work on.

#include "poplar/StackSizeDefs.hpp"
#include "ReductionsCommon.h.S"

#define SYMBOL(specialisation) \
  __runCodelet_popops__ScaledReduce___popops__ReduceAdd_half_float_false_popops__ReductionSpecialisation__##specialisation

// The 128-bit load links through the register that holds a region's length, so that is saved.
#define COLUMNS_LEFT  OUT_j_SIZE_SCRATCH
#define row_bytes     NUM_ELEM
#define offset        SCRATCH
#define t             SCRATCH2

// Add up _width columns, from byte $IN_j_DELTA of each row, and store them.
.macro GROUP _width
  call $t, _Reduce_zero_and_load
1:
  call $t, _Reduce_ptr_fetch
  shl $IN_j_SIZE, $IN_j_SIZE, 1
2:
.if \_width == 8
  call $OUT_j_SIZE, _Reduce_ld128_MIS_2
.else
  ldb16 $a0, $IN_j_PTR, $offset, 0  // the other three have just been zeroed
.endif
  { add $offset, $offset, $row_bytes; f16v8acc $a0:3 }
  cmpult $t, $offset, $IN_j_SIZE
  brnz $t, 2b
  brnzdec $NUM_PART, 1b

  // Shifting the last row back in leaves the accumulators dirty, for the header to clear.
.rept (\_width + 1) / 2
  f32v2gina $a0:1, $a0:1, 0
  f32v2mul $a2:3, $SCALE:B, $a0:1
  st32step $a2, $mzero, $OUT_j_PTR+=, 1
.if \_width > 1
  st32step $a3, $mzero, $OUT_j_PTR+=, 1
.endif
.endr
  add $IN_j_DELTA, $IN_j_DELTA, 2 * \_width
  ld32 $OUT_j_SIZE, $mworker_base, COLUMNS_LEFT
  add $OUT_j_SIZE, $OUT_j_SIZE, -\_width
.endm

.macro DRIVER _name, _set_up_region, _wide
FN_WORKER_ENTRY_POINT \_name
#if defined(VECTOR_AVAIL_SCALED_PTR32)
  ldz16 $offset, $mvertex_base, $mzero, SCALE_OFF / 2
  setzi $t, TMEM_REGION0_BASE_ADDR
  ld32 $SCALE, $t, $offset
#else
  ld32 $t, $mvertex_base, SCALE_OFF / 4
  ld32 $SCALE, $t, 0
#endif
  call $IN_j_SIZE, _Reduce_load_state_process_common
.Lregion\@:
  call $IN_j_SIZE, \_set_up_region
  shl $row_bytes, $OUT_j_SIZE, 1
.Lgroup\@:
  st32 $OUT_j_SIZE, $mworker_base, COLUMNS_LEFT
.if \_wide
  cmpult $t, $OUT_j_SIZE, 8
  brnz $t, .Llone\@
  GROUP 8
  bri .Lgroup_done\@
.endif
.Llone\@:
  GROUP 1
.Lgroup_done\@:
.if \_wide
  brnz $OUT_j_SIZE, .Lgroup\@
.endif
  st32 $IN_i_PTR, $mworker_base, IN_PTR_SCRATCH
  brnzdec $OUT_i_SIZE, .Lregion\@
  exitz $mzero
FN_SIZE \_name
.endm

#if defined(VECTORLIST_AVAIL_DELTAN)
DRIVER SYMBOL(DEFAULT), _Reduce_outer_loop_setup, 1
DRIVER SYMBOL(SCALAR___OUTPUT___REGIONS), _Reduce_outer_loop_setup, 0
#else
DRIVER SYMBOL(DEFAULT), _Reduce_outer_loop_setup_out_align64, 1
DRIVER SYMBOL(SCALAR___OUTPUT___REGIONS), _Reduce_outer_loop_setup_out_align32, 0
#endif

CREATE_COMMON_FUNCTIONS

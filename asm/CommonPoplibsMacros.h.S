// Stands in for the PopLibs header of this name, so that a codelet taken out of that tree
// assembles alone. Parameters begin with an underscore to stay clear of the codelet's #defines.

#ifndef IPUSIM_COMMON_POPLIBS_MACROS_H_S
#define IPUSIM_COMMON_POPLIBS_MACROS_H_S

#include "poplar/AvailableVTypes.h"
#include "poplar/StackSizeDefs.hpp"
#include "poplar/TileConstants.hpp"

// Written to $FP_CLR, this zeroes the accumulators.
#define ZAACC_BITMASK (1 << CSR_W_FP_CLR__ZAACC__SHIFT)

// How far each kind of scaled pointer is shifted.
#define SCALED_PTR16_SHIFTS 1
#define SCALED_PTR32_SHIFTS 2
#define SCALED_PTR64_SHIFTS 3
#define SCALED_PTR128_SHIFTS 4

// The two fields of a short span.
#define SHORT_SPAN_PTR_SIZE 20
#define SHORT_SPAN_LENGTH_SIZE 12
#define SHORT_SPAN_PTR_MASK 0xfffff

// The parts of a constant for `or` and for setzi. Each is named for the part that it clears.
#define MASK_LOWER(_word) ((_word) & ~0xfffff)
#define MASK_UPPER(_word) ((_word) & 0xfffff)

.macro _OPEN_SECTION _context, _name, _alignment, _padding, _stack
.ifnc \_stack, NONE
  DEF_STACK_USAGE \_stack, .text.\_name
.endif
.section .text.\_name, "ax"
.align \_alignment
.\_context
\_name\()_START:
  \_padding
.endm

// Define a global function here.
.macro FN_EXPORT _name
.globl \_name
.type \_name, @function
\_name:
.endm

// Open a section for a function, without defining its name. The padding is a statement, such as
// nop, that moves the code to align a rpt body.
.macro FN_SECTION _name, _alignment=4, _padding="", _stack=0
  _OPEN_SECTION worker, \_name, \_alignment, "\_padding", \_stack
.endm

.macro FN_SUPERVISOR_SECTION _name, _alignment=4, _padding="", _stack=0
  _OPEN_SECTION supervisor, \_name, \_alignment, "\_padding", \_stack
.endm

// Open a section and define the function, after the padding, which therefore never runs.
.macro FN_WORKER_ENTRY_POINT _name, _alignment=4, _padding="", _stack=0
  _OPEN_SECTION worker, \_name, \_alignment, "\_padding", \_stack
  FN_EXPORT \_name
.endm

.macro FN_SUPERVISOR_ENTRY_POINT _name, _alignment=4, _padding="", _stack=0
  _OPEN_SECTION supervisor, \_name, \_alignment, "\_padding", \_stack
  FN_EXPORT \_name
.endm

// End a function that one of the four macros above began.
.macro FN_SIZE _name
.size \_name, . - \_name\()_START
.endm

// A rpt over the bundles from 1: to 2:, as long as it must be to align them.
// The anchor is an earlier label at a multiple of 8.
.macro RPT_ALIGNED_TO _anchor, _count
.if (. - \_anchor) % 8 == 0
  { rpt \_count, (2f - 1f) / 8 - 1; fnop }
.else
  rpt \_count, (2f - 1f) / 8 - 1
.endif
.endm

#endif

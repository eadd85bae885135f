// What every pass has in common.
//
// A pass is the part of a scan that knows the type and the operation. A worker jumps to it with
// these four registers set, and it ends the worker.

#define source   m0  // the first element to read: 8-aligned
#define target   m1  // where its result goes: 8-aligned, and possibly the same place
#define bytes    m2  // how much there is: at least one element
#define carry    m3  // the address of the value that comes before the first element

// There are three kinds. With c for the carried value and + for the operation, each does this to
// each element x:
//
//     inclusive   c = c + x, then y = c      and at the end, stores c back
//     exclusive   y = c, then c = c + x      likewise
//     apply       y = c + x
//
// Each trip round a rpt takes at least 8 bytes. So no count can overflow, even in the 12 bits of
// ipu1: 4096 trips on six workers would be 192 KiB of input and as much of output, on a tile of 256.

#define count    m8
#define flag     m9
#define spare    m11

// A type that the main pipe handles has its values here. One of 32 bits uses the low words.
#define sum_lo   m4
#define sum_hi   m5
#define next_lo  m6
#define next_hi  m7

#include "ipusim/macros.h.S"

// Define the three passes _name_inclusive, _name_exclusive and _name_apply, as the macro _body
// writes them when it is given the kind and the operation.
.macro PASSES _name, _body, _operation
.irp _kind, inclusive, exclusive, apply
WORKER_FUNCTION \_name\()_\_kind
  \_body \_kind, \_operation
  exitz $mzero
END_FUNCTION \_name\()_\_kind
.endr
.endm

// Branch to _label unless _size bytes are left over when every larger piece has been taken.
.macro UNLESS_LEFT _size, _label
  and $flag, $bytes, \_size
  brz $flag, \_label
.endm

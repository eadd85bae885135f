// The part of multi-update that finds which rows to update: the vertex state, a worker's share of
// the table, and the walk over the indices.

#include "ipusim/macros.h.S"
#include "poplar/AvailableVTypes.h"

// The vertex state, in bytes. A 16-bit pointer to the table moves the two small fields up.
#define OFFSETS      0
#define OFFSET_COUNT 4
#define SLICES       8
#define TABLE        12
#ifdef VECTOR_AVAIL_SCALED_PTR64
#define ROW_LENGTH   14
#else
#define ROW_LENGTH   16
#endif
#define IS_SORTED    (ROW_LENGTH + 2)
#define FIRST_ROW    20
#define ROW_COUNT    24
#define SHARE        28
#define SCALE        32

#define offsets  m0
#define index    m1  // the offset and slice in hand, counting down to 0
#define slices   m2
#define table    m3  // the first row that this worker owns,
#define first    m4  // its number, as the offsets count,
#define rows     m5  // and how many it owns
#define rowBytes m6
#define trips    m7
#define row      m8
#define slice    m9
#define test     m10
#define link     m11

// $row = the row that $index names, counted from $table, and $test = whether this worker owns it.
.macro LOOK_UP_ROW
  ld32 $row, $offsets, $index
  sub $row, $row, $first
  cmpult $test, $row, $rows  // a row before the first has wrapped round, and fails too
.endm

// Load all of the registers down to $rowBytes, for elements of _size bytes, and find the first $row
// to update, or exit if there is none. The workers divide the table's rows, not the indices, so no
// two ever write one word.
.macro TAKE_SHARE _size
  ld32 $index, $mvertex_base, OFFSET_COUNT / 4
  brnzdec $index, 2f
1:
  exitz $mzero
2:
  WORKER_ID $table
  ld32 $test, $mvertex_base, SHARE / 4
  mul $table, $table, $test  // in rows, until it is known to be needed
  ld32 $rows, $mvertex_base, ROW_COUNT / 4
  sub $rows, $rows, $table
  brneg $rows, 1b
  min $rows, $rows, $test
  ld32 $first, $mvertex_base, FIRST_ROW / 4
  add $first, $first, $table

  ldz16 $rowBytes, $mvertex_base, ROW_LENGTH / 2
  mul $rowBytes, $rowBytes, \_size
  ld32 $slices, $mvertex_base, SLICES / 4
  ld32 $offsets, $mvertex_base, OFFSETS / 4
  ldz8 $test, $mvertex_base, IS_SORTED
  brz $test, 3f
  call $link, multi_update_narrow
3:
  LOOK_UP_ROW
  brnz $test, 4f
  brnzdec $index, 3b
  exitz $mzero
4:
#ifdef VECTOR_AVAIL_SCALED_PTR64
  ldz16 $test, $mvertex_base, TABLE / 2
  shl $test, $test, 3
#else
  ld32 $test, $mvertex_base, TABLE / 4
#endif
  mul $table, $table, $rowBytes
  add $table, $table, $test
.endm

// Run the code up to END_ROWS for each index that names one of this worker's rows, from the last
// to the first. Enter by a branch to _entry, with the first $row in hand.
//
// The last store of a row must wait a cycle for its arithmetic, and the branch that closes the
// loop fills that cycle. So the store, _store, stands at the top of the loop, and once more after.
.macro FOR_EACH_ROW _entry, _store:vararg
.align 8
\_entry\()_store:
  \_store
\_entry\()_next:
  LOOK_UP_ROW
  brz $test, \_entry\()_skip
\_entry:

  .macro END_ROWS _last_step:vararg
    { brnzdec $index, \_entry\()_store; \_last_step; }
    \_store
    exitz $mzero
  \_entry\()_skip:
    brnzdec $index, \_entry\()_next
    exitz $mzero
    .purgem END_ROWS
  .endm
.endm

// Sorted offsets put a worker's rows side by side. multi_update_narrow moves $offsets, $slices and
// $index to cover that run alone, or exits if it is empty.

#define end    m5  // in place of $rows, meanwhile
#define count  m1
#define before m7
#define after  m8
#define step   m9

// Move _pointer past those of the _count words there that are below _bound.
.macro SKIP_BELOW _pointer, _count, _bound
  brz \_count, 3f
1:
  shr $step, \_count, 1
  ld32 $test, \_pointer, $step
  cmpult $test, $test, \_bound
  brz $test, 2f
  sub $step, \_count, $step
  ld32step $mzero, $mzero, \_pointer+=, $step  // a load, for the sake of its scaled step
2:
  shr \_count, \_count, 1
  brnz \_count, 1b
3:
.endm

WORKER_FUNCTION multi_update_narrow
  add $count, $index, 1
  add $end, $first, $rows

  // One search serves both ends of the run, until it lands inside.
.Lhalve:
  shr $before, $count, 1
  ld32 $row, $offsets, $before
  cmpult $test, $row, $end
  brz $test, .Ldiscard
  cmpult $test, $row, $first
  brz $test, .Linside
  sub $step, $count, $before
  ld32step $mzero, $mzero, $offsets+=, $step
.Ldiscard:
  mov $count, $before
  brnz $count, .Lhalve
  exitz $mzero

.Linside:
  add $after, $before, 1
  sub $count, $count, $after
  shl $after, $after, 2
  add $after, $after, $offsets
  SKIP_BELOW $after, $count, $end
  SKIP_BELOW $offsets, $before, $first

  sub $rows, $end, $first
  sub $index, $after, $offsets
  shr $index, $index, 2
  add $index, $index, -1
  ld32 $step, $mvertex_base, OFFSETS / 4
  sub $step, $offsets, $step
  shr $step, $step, 2
  mul $step, $step, $rowBytes
  add $slices, $slices, $step
  br $link
END_FUNCTION multi_update_narrow

#undef end
#undef count
#undef before
#undef after
#undef step

// The folds: the loops that run down the rows of a partial, for one group of columns.
//
// Each is a pipeline of two stages. A trip loads one row, and beside the loads it folds in the row
// that the trip before loaded: both halves of a bundle read their registers before either writes.
// The pipeline is never filled or drained between partials. It starts out holding the operation's
// identity, and the last row of one partial is folded in as the first of the next is loaded. So a
// loop needs no special case for one row or for none, and never reads a byte that it does not use.
//
// After the last partial a fold drains, moves $column on, and jumps to $store with its results as
// floats in $a0:3. Lanes that a narrow group does not load keep the identity, and raise nothing.

#include "registers.h.S"

// ---- The operations
//
// An operation is an instruction, of one of three kinds. A kind has these macros:
//
//     _STEP            fold in $a0:1, which is four halves or two floats
//     _UPPER, _LOWER   between them fold in four floats: first $a2:3, then $a0:1
//     _RESULT          after a last _STEP, put the results in $a0:3 and jump to $store

// Sums are kept in the accumulators, which are floats even for halves. The instructions take all of
// $a0:3 at once; where only $a0:1 is loaded, the rest is zero.
.macro SUM_STEP _instruction
  \_instruction $a0:3
.endm

.macro SUM_UPPER _instruction
  \_instruction $a0:3
.endm

.macro SUM_LOWER _instruction
  fnop
.endm

// Reading the accumulators shifts zeros in, which leaves them clear for the next group.
.macro SUM_RESULT _instruction
  f32v2gina $a0:1, $azeros, 0
  { br $store; f32v2gina $a2:3, $azeros, 0 }
.endm

// The other operations keep halves in $a4:5,
.macro HALF_STEP _instruction
  \_instruction $a4:5, $a4:5, $a0:1
.endm

.macro HALF_RESULT _instruction
  f16v2tof32 $a0:1, $a4
  { br $store; f16v2tof32 $a2:3, $a5 }
.endm

// and floats in $a4:7.
.macro FLOAT_STEP _instruction
  \_instruction $a4:5, $a4:5, $a0:1
.endm

.macro FLOAT_UPPER _instruction
  \_instruction $a6:7, $a6:7, $a2:3
.endm

.macro FLOAT_LOWER _instruction
  FLOAT_STEP \_instruction
.endm

.macro FLOAT_RESULT _instruction
  \_instruction $a2:3, $a6:7, $a2:3
  { br $store; mov $a0:1, $a4:5 }
.endm

// ---- The loops
//
// A row's lowest column is loaded last, since that load steps to the next row. The step that reads
// a register stands beside the first load that overwrites it, or before.

#define FOLD_IN        \_kind\()_STEP \_instruction;
#define FOLD_IN_UPPER  \_kind\()_UPPER \_instruction;
#define FOLD_IN_LOWER  \_kind\()_LOWER \_instruction;

// Ask for the next partial. If there is none, drain, after the instruction _finish_row.
.macro END_FOLD _kind, _instruction, _bytes, _finish_row:vararg
  brnzdec $partials, reduce_next_partial
  \_finish_row
  { add $column, $column, \_bytes; FOLD_IN }
  \_kind\()_RESULT \_instruction
.endm

// Rows of under four columns are so short that there can be more than ipu1's rpt can count.
#if CSR_W_REPEAT_COUNT__VALUE__MASK < LONGEST_PARTIAL
.macro EACH_SHORT_ROW
1:
  min $t, $rows, CSR_W_REPEAT_COUNT__VALUE__MASK
  sub $rows, $rows, $t
  REPEAT $t
.endm

.macro END_SHORT_ROW
  END_REPEAT
  brnz $rows, 1b
.endm
#else
#define EACH_SHORT_ROW  REPEAT $rows
#define END_SHORT_ROW   END_REPEAT
#endif

// A fold is named for its columns and the bytes of each load. Its table has three words to a line:
// first the identity and the log of an element's size, then the folds for loads of 2, 4 and 8 bytes.
// A 0 stands where no row's length could lead.

.macro HALF_FOLDS _op, _kind, _instruction, _identity
WORKER_FUNCTION reduce_\_op\()_half

.Lfour_by_8\@:
  REPEAT $rows
    { ld64step $a0:1, $column, $row+=, $stride; FOLD_IN }
  END_REPEAT
  END_FOLD \_kind, \_instruction, 8

.Lfour_by_4\@:
  REPEAT $rows
    { ld32 $a1, $column, $row, 1;               FOLD_IN }
    { ld32step $a0, $column, $row+=, $stride;   fnop }
  END_REPEAT
  END_FOLD \_kind, \_instruction, 8

.Ltwo_by_4\@:
  EACH_SHORT_ROW
    { ld32step $a0, $column, $row+=, $stride;   FOLD_IN }
  END_SHORT_ROW
  END_FOLD \_kind, \_instruction, 4

  // With an odd length, every other row is only 2-aligned. Each half is loaded alone, and they are
  // packed in the slots that are free. Between trips, the lowest two wait in $a0 and $a6.
.Lfour_by_2\@:
  REPEAT $rows
    { ldb16 $a6, $column, $row, 3;              sort4x16lo $a0, $a0, $a6 }
    { ldb16 $a1, $column, $row, 2;              FOLD_IN }
    { ldb16 $a6, $column, $row, 1;              sort4x16lo $a1, $a1, $a6 }
    { ldb16step $a0, $column, $row+=, $stride;  fnop }
  END_REPEAT
  END_FOLD \_kind, \_instruction, 8, sort4x16lo $a0, $a0, $a6

.Ltwo_by_2\@:
  EACH_SHORT_ROW
    { ldb16 $a6, $column, $row, 1;              sort4x16lo $a0, $a0, $a6 }
    { ldb16step $a0, $column, $row+=, $stride;  FOLD_IN }
  END_SHORT_ROW
  END_FOLD \_kind, \_instruction, 4, sort4x16lo $a0, $a0, $a6

.Lone\@:
  EACH_SHORT_ROW
    { ldb16step $a0, $column, $row+=, $stride;  FOLD_IN }
  END_SHORT_ROW
  END_FOLD \_kind, \_instruction, 2
END_FUNCTION reduce_\_op\()_half

TABLE reduce_folds_\_op\()_half
  .half \_identity
  .half \_identity
  .int 1, 0
  .int .Lone\@, .Ltwo_by_2\@, .Lfour_by_2\@
  .int 0,       .Ltwo_by_4\@, .Lfour_by_4\@
  .int 0,       0,            .Lfour_by_8\@
.endm

.macro FLOAT_FOLDS _op, _kind, _instruction, _identity
WORKER_FUNCTION reduce_\_op\()_float

.Lfour_by_8\@:
  REPEAT $rows
    { ld64 $a2:3, $column, $row, 1;             FOLD_IN_UPPER }
    { ld64step $a0:1, $column, $row+=, $stride; FOLD_IN_LOWER }
  END_REPEAT
  END_FOLD \_kind, \_instruction, 16

.Ltwo_by_8\@:
  EACH_SHORT_ROW
    { ld64step $a0:1, $column, $row+=, $stride; FOLD_IN }
  END_SHORT_ROW
  END_FOLD \_kind, \_instruction, 8

.Lfour_by_4\@:
  REPEAT $rows
    { ld32 $a3, $column, $row, 3;               FOLD_IN_UPPER }
    { ld32 $a2, $column, $row, 2;               FOLD_IN_LOWER }
    { ld32 $a1, $column, $row, 1;               fnop }
    { ld32step $a0, $column, $row+=, $stride;   fnop }
  END_REPEAT
  END_FOLD \_kind, \_instruction, 16

.Ltwo_by_4\@:
  EACH_SHORT_ROW
    { ld32 $a1, $column, $row, 1;               FOLD_IN }
    { ld32step $a0, $column, $row+=, $stride;   fnop }
  END_SHORT_ROW
  END_FOLD \_kind, \_instruction, 8

.Lone\@:
  EACH_SHORT_ROW
    { ld32step $a0, $column, $row+=, $stride;   FOLD_IN }
  END_SHORT_ROW
  END_FOLD \_kind, \_instruction, 4
END_FUNCTION reduce_\_op\()_float

TABLE reduce_folds_\_op\()_float
  .int \_identity, 2, 0
  .int 0,       0,            0
  .int .Lone\@, .Ltwo_by_4\@, .Lfour_by_4\@
  .int 0,       .Ltwo_by_8\@, .Lfour_by_8\@
.endm

// The identities of max and min for halves are finite, since no infinity survives the scaling.
HALF_FOLDS  Add,       SUM,   f16v8acc,   0
HALF_FOLDS  SquareAdd, SUM,   f16v8sqacc, 0
HALF_FOLDS  Mul,       HALF,  f16v4mul,   1.0h
HALF_FOLDS  Max,       HALF,  f16v4max,   -65504.0h
HALF_FOLDS  Min,       HALF,  f16v4min,   65504.0h
FLOAT_FOLDS Add,       SUM,   f32v4acc,   0
FLOAT_FOLDS SquareAdd, SUM,   f32v4sqacc, 0
FLOAT_FOLDS Mul,       FLOAT, f32v2mul,   0x3f800000  // 1
FLOAT_FOLDS Max,       FLOAT, f32v2max,   0xff800000  // -infinity
FLOAT_FOLDS Min,       FLOAT, f32v2min,   0x7f800000

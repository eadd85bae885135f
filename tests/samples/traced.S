// What trace-1.trace and trace-1.json are of: one of each kind of row but a fault.
#define count m1
.supervisor
main:   setzi $m1, work
        runall $m1, $m0, 0
        sync 2
        br $lr
.worker
.align 8
work:   ld32 $m0, $mvertex_base, $mzero, 0
        zero $count
        { rpt 4, 0; fnop }
        { add $count, $count, 1; fnop }
.Lend:  st32 $count, $m0, $mzero, 0
        exitz $mzero

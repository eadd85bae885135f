// How a function tells Poplar what stack it needs. The simulated tile gives every context a stack
// of one fixed size, so the declarations are accepted and make nothing.

#ifndef IPUSIM_STACK_SIZE_DEFS_HPP
#define IPUSIM_STACK_SIZE_DEFS_HPP

// The bytes of stack that a function or section takes, with all that it calls.
.macro DEF_STACK_USAGE _bytes, _function
.endm

// The bytes of its own frame alone.
.macro DEF_STACK_SIZE_OWN _bytes, _function
.endm

// Assumption: these stand for the flags of an ordinary code section.
#define FUNCTION_IS_WORKER "ax"
#define FUNCTION_IS_SUPERVISOR "ax"

#endif

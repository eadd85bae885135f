// The compact layouts of vertex state that can reach all of this architecture's memory.
// Sources test only whether a name is defined.

#ifndef IPUSIM_AVAILABLE_VTYPES_H
#define IPUSIM_AVAILABLE_VTYPES_H

// Assumption: these two are available everywhere, since they reach 1 MiB.
#define VECTOR_AVAIL_SHORT_SPAN 1
#define VECTOR_AVAIL_SCALED_PTR128 1

#if __IPU_ARCH_VERSION__ == 1
#define VECTOR_AVAIL_SCALED_PTR32 1
#define VECTOR_AVAIL_SCALED_PTR64 1
#define VECTORLIST_AVAIL_DELTAN 1
#else
#define VECTORLIST_AVAIL_DELTANELEMENTS 1
#endif

#endif

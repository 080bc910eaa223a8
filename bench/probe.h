/* Tells how far apart the cores of ranks 0 and 1 are at this moment, whatever the MPI under test.
 */
#ifndef TUTTI_BENCH_PROBE_H
#define TUTTI_BENCH_PROBE_H

#include <stdbool.h>

/* All ranks of one host call both. */
bool probe_open(void);

/* On rank 0, the microseconds in which those two ranks exchange a cache line. */
double probe_exchange(void);

#endif

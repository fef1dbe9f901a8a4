/* The heap snapshot, in V8's .heapsnapshot format.
 *
 * That format wants the counts, then every node with the number of its edges, and then every edge.
 * So one walk of the graph is made three times, and nothing is kept but the objects' numbers and
 * the names. */
#ifndef INSPECT_SNAPSHOT_H
#define INSPECT_SNAPSHOT_H

#include "collect/collector.h"
#include "inspect/output.h"

/* For a stopped program between collections. Gives 0, or ENOMEM having written nothing. */
int snapshot_write(struct collector *collector, struct output *output);

#endif

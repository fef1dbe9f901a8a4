/* What weak_tables.c needs of table.c. */
#ifndef CONTAINERS_TABLE_H
#define CONTAINERS_TABLE_H

#include "containers/directory.h"

struct shedding {
    uint64_t label;       /* the first that has not been passed; 0 at both ends */
    size_t entries, dead; /* so far */
};

/* Drops the dead entries of the next segment, and shrinks it. A safepoint. */
void table_shed_next(struct thread *thread, riffle_table *table, struct shedding *shedding);

#endif

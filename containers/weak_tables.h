/* A writer drops the dead entries of the segment that it changes. A reader cannot, since it is no
 * safepoint. So the control thread looks after the weak tables that have grown past two segments,
 * as its chore after each whole-heap collection (control/chore.h). */
#ifndef CONTAINERS_WEAK_TABLES_H
#define CONTAINERS_WEAK_TABLES_H

#include "containers/directory.h"

/* Drops all dead entries now. A safepoint. */
void weak_table_shed(struct thread *thread, riffle_table *table);

/* A safepoint. Gives false, with errno set, if there is no memory. */
bool weak_tables_add(struct thread *thread, riffle_table *table);

#endif

/* Rewriting every reference to a forwarded object.
 *
 * Since its load barriers came on, the program has stored only to-space references. A stale one can
 * therefore be in a root, in a marked object or its copy, in an object allocated during marking,
 * or, in a young cycle, on a dirty card of an old object. Dead objects have no bit, and are never
 * visited. */
#ifndef CONCURRENT_UPDATER_H
#define CONCURRENT_UPDATER_H

#include "base/gang.h"
#include "base/listener.h"
#include "regions/stripes.h"
#include "roots/roots.h"

struct updater {
    struct space *space;
    struct roots *roots; /* every set */
    const struct listeners *listeners;
    bool young, carded;
    struct stripes stripes;
};

/* The first five members must be set, and every GCLAB with a copy in it retired. */
struct job updater_begin(struct updater *updater);

#endif

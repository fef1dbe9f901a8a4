/* From a conservative word to the objects that it may stand for.
 *
 * A word revives nothing. Only two records count: a bitmap, which holds no object that an earlier
 * collection found dead or moved away, and the anchors of memory that has not been swept yet. */
#ifndef REGIONS_LOCATE_H
#define REGIONS_LOCATE_H

#include "regions/space.h"

/* Where to look. Buffers are walked only in the `epochs` given, and must have been retired. */
struct records {
    enum bitmap bitmap;
    uint8_t epochs;
};

/* The object that covers the byte at `address`, header included, or 0. */
ref_t locate_object(const struct space *space, uintptr_t address, struct records records);

/* The objects that a word points into or just past: none, one or two. */
size_t locate_word(const struct space *space, uintptr_t word, struct records records,
                   ref_t found[2]);

/* Whether a reference leads to an object that has not yet survived a collection. Takes any word
 * that a slot may hold. The answer can only change from true to false while the object lives. */
bool locate_is_young(const struct space *space, ref_t ref);

#endif

/* The identity hash and the user bits. A thread holds only objects that will not be copied again
 * in this cycle, so a change to the header cannot be lost; the CAS is against other threads' bits,
 * and against the collector setting or clearing TAG_STAYS. */
#include "api/heap.h"

/* Odd, so that a thread's sequence has full period. */
#define HASH_STEP UINT64_C(0x9e3779b97f4a7c15)

uint32_t riffle_hash(const void *object) {
    THREAD_ENTER(thread, "take an identity hash");
    if (!space_holds(&collector_of(thread)->space, (ref_t)object)) {
        return hash_of_address((uintptr_t)object);
    }
    header_t header = header_load((ref_t)object);
    while (!header_hash(header)) {
        thread->hash_state += HASH_STEP;
        header_t hashed = header | bits_mix(thread->hash_state) >> 32 << HEADER_HASH_SHIFT;
        if (CAS(header_place((ref_t)object), &header, hashed, RELAXED, RELAXED)) {
            header = hashed;
        }
    }
    return header_hash(header);
}

unsigned riffle_user_bits(const void *object) {
    return header_user_bits(header_load((ref_t)object));
}

unsigned riffle_set_user_bits(void *object, unsigned mask, unsigned bits) {
    header_t wide_mask = (header_t)(mask & RIFFLE_USER_BITS) << HEADER_USER_SHIFT;
    header_t wide_bits = (header_t)bits << HEADER_USER_SHIFT & wide_mask;
    header_t header = header_load((ref_t)object);
    while (!CAS(header_place((ref_t)object), &header, (header & ~wide_mask) | wide_bits, SEQ_CST,
                RELAXED)) {
    }
    return header_user_bits(header);
}

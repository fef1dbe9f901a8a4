#include "inspect/profile.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>

#include "base/native.h"
#include "inspect/stats.h"
#include "os/host.h"

/* More makes shorter chains in a program with very many call stacks. */
#define BUCKETS 4096

#define LN_2 0.6931471805599453

struct site_tally {
    uint64_t live_count, live_bytes, count, bytes;
};

struct site {
    struct site *next, *next_in_bucket;
    struct site_tally tally;
    size_t depth;
    uintptr_t frames[];
};

struct sample {
    struct sample *next;
    struct site *site;
    slot_t *handle;
    size_t size;
    bool counted; /* as live */
};

bool profile_init(struct profile *profile, struct collector *collector, size_t interval) {
    *profile = (struct profile){.collector = collector, .interval = interval};
    lock_init(&profile->lock, LOCK_PROFILE);
    return !interval || (profile->buckets = native_alloc(BUCKETS * WORD)) != NULL;
}

static struct sample *sample_pop(struct sample **list) {
    struct sample *sample = *list;
    if (sample) {
        *list = sample->next;
    }
    return sample;
}

static void sample_push(struct sample **list, struct sample *sample) {
    sample->next = *list;
    *list = sample;
}

static void samples_move(struct sample **from, struct sample **to) {
    for (struct sample *sample; (sample = sample_pop(from)) != NULL;) {
        sample_push(to, sample);
    }
}

/* The handles go with the heap's roots. */
void profile_destroy(struct profile *profile) {
    samples_move(&profile->fresh, &profile->survivors);
    samples_move(&profile->on_trial, &profile->survivors);
    for (struct sample *sample; (sample = sample_pop(&profile->survivors)) != NULL;) {
        native_free(sample);
    }
    for (struct site *site = profile->sites, *next; site; site = next) {
        next = site->next;
        native_free(site);
    }
    native_free(profile->buckets);
}

/* To five digits, by the series of artanh, which spares every user a dependency on libm. */
static double natural_log(uint64_t value) {
    unsigned exponent = floor_log2(value);
    double mantissa = (double)value / (double)(UINT64_C(1) << exponent);
    double z = (mantissa - 1) / (mantissa + 1);
    double square = z * z;
    return exponent * LN_2 + 2 * z * (1 + square * (1.0 / 3 + square * (1.0 / 5 + square / 7)));
}

size_t profile_draw(struct profile *profile) {
    uint64_t state = (FETCH_ADD(&profile->draws, 1, RELAXED) + 1) * UINT64_C(0x9e3779b97f4a7c15);
    uint64_t uniform = bits_mix(state) >> 16 | 1; /* below 2^48 */
    return (size_t)((48 * LN_2 - natural_log(uniform)) * (double)profile->interval);
}

/* NULL if it is new and the process is out of memory. */
static struct site *site_for(struct profile *profile, const struct call_stack *stack) {
    size_t size = stack->depth * WORD;
    uint64_t hash = 0;
    for (size_t i = 0; i < stack->depth; i++) {
        hash = bits_mix(hash ^ stack->frames[i]);
    }
    struct site **bucket = &profile->buckets[hash % BUCKETS];
    struct site *site = *bucket;
    while (site &&
           (site->depth != stack->depth || memcmp(site->frames, stack->frames, size) != 0)) {
        site = site->next_in_bucket;
    }
    if (!site && (site = native_alloc(sizeof *site + size)) != NULL) {
        site->next = profile->sites;
        site->next_in_bucket = *bucket;
        site->depth = stack->depth;
        memcpy(site->frames, stack->frames, size);
        profile->sites = *bucket = site;
        profile->site_count++;
    }
    return site;
}

void profile_add(struct profile *profile, const struct call_stack *stack, ref_t object,
                 size_t size) {
    struct sample *sample = native_alloc(sizeof *sample);
    lock_acquire(&profile->lock);
    struct site *site = sample ? site_for(profile, stack) : NULL;
    slot_t *handle = site ? roots_new_handle(&profile->collector->roots[ROOTS_WEAK], object) : NULL;
    if (handle) {
        *sample = (struct sample){.site = site, .handle = handle, .size = size};
        sample_push(&profile->fresh, sample);
        site->tally.count++;
        site->tally.bytes += size;
    } else {
        native_free(sample);
    }
    lock_release(&profile->lock);
}

/* Takes the lock for each change only, since allocating threads may want it. */
static void sample_judge(struct profile *profile, struct sample *sample) {
    bool live = LOAD(sample->handle, RELAXED) != 0;
    if (live != sample->counted) {
        struct site_tally *tally = &sample->site->tally;
        lock_acquire(&profile->lock);
        tally->live_count = live ? tally->live_count + 1 : tally->live_count - 1;
        tally->live_bytes =
            live ? tally->live_bytes + sample->size : tally->live_bytes - sample->size;
        lock_release(&profile->lock);
        sample->counted = live;
    }
    if (live) {
        bool young = locate_is_young(&profile->collector->space, LOAD(sample->handle, RELAXED));
        sample_push(young ? &profile->on_trial : &profile->survivors, sample);
    } else {
        roots_free_handle(&profile->collector->roots[ROOTS_WEAK], sample->handle);
        native_free(sample);
    }
}

static void profile_notice(void *argument, const struct notice *notice) {
    struct profile *profile = argument;
    if (notice_gives_cause(notice)) {
        lock_acquire(&profile->lock);
        struct sample *fresh = profile->fresh;
        profile->fresh = NULL;
        lock_release(&profile->lock);
        samples_move(&fresh, &profile->on_trial);
    } else if (notice_ending(notice) != ENDING_NONE) {
        struct sample *judged = NULL;
        samples_move(&profile->on_trial, &judged);
        if (!notice->young) { /* only now may old objects have died */
            samples_move(&profile->survivors, &judged);
        }
        for (struct sample *sample; (sample = sample_pop(&judged)) != NULL;) {
            sample_judge(profile, sample);
        }
    }
}

struct listener profile_listener(struct profile *profile) {
    return (struct listener){.notice = profile_notice, .argument = profile};
}

static void tally_write(struct output *output, struct site_tally tally) {
    output_printf(output, "%" PRIu64 ": %" PRIu64 " [%" PRIu64 ": %" PRIu64 "] @", tally.live_count,
                  tally.live_bytes, tally.count, tally.bytes);
}

static void mappings_take(void *output, const char *text, size_t length) {
    output_bytes(output, text, length);
}

/* From which pprof finds each address's file, and then its name. */
static void mappings_write(struct output *output) {
    output_text(output, "\nMAPPED_LIBRARIES:\n");
    host_read_mappings(mappings_take, output);
}

int profile_write(struct profile *profile, struct output *output) {
    lock_acquire(&profile->lock);
    const struct site *sites = profile->sites;
    struct site_tally *tallies = native_alloc(profile->site_count * sizeof *tallies);
    struct site_tally total = {0};
    size_t index = 0;
    for (const struct site *site = sites; site && tallies; site = site->next) {
        tallies[index++] = site->tally;
        total.live_count += site->tally.live_count;
        total.live_bytes += site->tally.live_bytes;
        total.count += site->tally.count;
        total.bytes += site->tally.bytes;
    }
    lock_release(&profile->lock);
    if (!tallies) {
        return ENOMEM;
    }
    output_text(output, "heap profile: ");
    tally_write(output, total);
    output_printf(output, " heap_v2/%zu\n", profile->interval);
    index = 0;
    for (const struct site *site = sites; site; site = site->next) {
        tally_write(output, tallies[index++]);
        for (size_t i = 0; i < site->depth; i++) {
            output_printf(output, " 0x%zx", site->frames[i]);
        }
        output_text(output, "\n");
    }
    native_free(tallies);
    mappings_write(output);
    return 0;
}

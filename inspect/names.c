#include "inspect/names.h"

#include "base/native.h"
#include "object/types.h"
#include "os/symbols.h"
#include "os/task.h"

#define FIRST_CAPACITY 16

static size_t *name_place(const struct names *names, struct name name) {
    for (size_t at = bits_mix(bits_mix(name.subject) + name.offset);; at++) {
        size_t *place = &names->places[at & (2 * names->capacity - 1)];
        const struct name *other = *place ? &names->list[*place - 1] : &name;
        if (other->kind == name.kind && other->subject == name.subject &&
            other->offset == name.offset) {
            return place;
        }
    }
}

static bool names_grow(struct names *names) {
    size_t capacity = size_max(2 * names->capacity, FIRST_CAPACITY);
    struct name *list = native_alloc(capacity * (sizeof *list + 2 * sizeof(size_t)));
    if (!list) {
        return false;
    }
    struct names grown = {list, (size_t *)(list + capacity), names->count, capacity, names->failed};
    for (size_t i = 0; i < names->count; i++) {
        list[i] = names->list[i];
        *name_place(&grown, list[i]) = i + 1;
    }
    names_destroy(names);
    *names = grown;
    return true;
}

size_t names_index(struct names *names, struct name name) {
    size_t known = names->capacity ? *name_place(names, name) : 0;
    if (known) {
        return known - 1;
    }
    if (names->count == names->capacity && !names_grow(names)) {
        names->failed = true;
        return 0;
    }
    names->list[names->count] = name;
    *name_place(names, name) = names->count + 1;
    return names->count++;
}

void names_destroy(struct names *names) {
    native_free(names->list);
}

/* Such as "next", "slots[3]", "+16", and in an array of structs "[].key". */
static void field_spell(struct output *text, const struct type *type, size_t offset) {
    const struct ref_run *run = type_run_at(type, offset);
    if (type->detail->element_size && offset >= type->detail->tail_offset) {
        offset -= type->detail->tail_offset;
        output_text(text, run->name ? "[]." : "[]");
    }
    if (!run->name) {
        output_printf(text, "+%zu", offset);
    } else if (run->count > 1) {
        output_printf(text, "%s[%zu]", run->name, (offset - run->offset) / slot_size(run->kind));
    } else {
        output_text(text, run->name);
    }
}

static void root_spell(struct output *text, uintptr_t address) {
    struct symbol symbol;
    if (!symbol_find(address, &symbol)) {
        output_printf(text, "root at %#zx", address);
    } else if (address == symbol.start) {
        output_text(text, symbol.name);
    } else {
        output_printf(text, "%s+%zu", symbol.name, address - symbol.start);
    }
}

static void thread_spell(struct output *text, size_t id) {
    output_printf(text, "(Stack of thread %zu %s)", id, task_name_of((pid_t)id).text);
}

void names_write(const struct names *names, struct output *output) {
    for (size_t i = 0; i < names->count; i++) {
        struct name name = names->list[i];
        char spelt[512] = "";
        struct output text = {.buffer = spelt, .size = sizeof spelt - 1};
        if (name.kind == NAME_FIELD) {
            field_spell(&text, (const struct type *)name.subject, name.offset);
        } else if (name.kind == NAME_ROOT) {
            root_spell(&text, name.subject);
        } else if (name.kind == NAME_THREAD) {
            thread_spell(&text, name.subject);
        }
        output_text(output, i ? ",\n" : "");
        output_quoted(output, name.kind == NAME_TEXT ? (const char *)name.subject : spelt, true);
    }
}

/* interpreter: a bytecode loop that reads and writes fields, and allocates nothing. It shows what
 * the barriers cost by themselves.
 *
 * A program of 64 random instructions works on 8 registers and a graph of 1,000 cells, and runs
 * 10,000,000 times. Some instructions are calls, as in a real interpreter. The checksum is the
 * accumulator. */
#include "harness/random.h"
#include "harness/workload.h"
#include "memory/memory.h"

enum { CELLS = 1000, REGISTERS = 8, FIELDS = 4, INSTRUCTIONS = 64 };

typedef MEM_REF(struct cell) cell_ref;
struct cell {
    cell_ref fields[FIELDS];
    uint64_t number;
};
MEM_TYPE(cell_type, struct cell, fields);

enum opcode { GET_FIELD, GET_PATH, SWAP_FIELDS, ADD, SET_NUMBER, MOVE, CALL_METHOD, LOOP };

struct instruction {
    uint8_t opcode, to, from, field;
};

static __attribute__((noinline)) uint64_t method_call(const struct cell *self, unsigned field,
                                                      uint64_t argument) {
    const struct cell *first = mem_load(&self->fields[field]);
    const struct cell *second = mem_load(&first->fields[argument % FIELDS]);
    return argument + (first->number ^ second->number);
}

static __attribute__((noinline)) uint64_t program_run(const struct instruction *program,
                                                      struct cell *start, uint32_t rounds) {
    struct cell *registers[REGISTERS];
    for (int i = 0; i < REGISTERS; i++) {
        registers[i] = start = mem_load(&start->fields[0]);
    }
    uint64_t sum = 0;
    for (const struct instruction *next = program;;) {
        struct instruction now = *next++;
        struct cell *from = registers[now.from];
        switch ((enum opcode)now.opcode) {
        case GET_FIELD:
            registers[now.to] = mem_load(&from->fields[now.field]);
            break;
        case GET_PATH:
            registers[now.to] = mem_load(&mem_load(&from->fields[0])->fields[now.field]);
            break;
        case SWAP_FIELDS: {
            struct cell *first = mem_load(&from->fields[0]);
            mem_store(&from->fields[0], mem_load(&from->fields[now.field]));
            mem_store(&from->fields[now.field], first);
            break;
        }
        case ADD:
            sum += from->number;
            break;
        case SET_NUMBER:
            from->number = sum >> now.field;
            break;
        case MOVE:
            registers[now.to] = from;
            break;
        case CALL_METHOD:
            sum = method_call(from, now.field, sum);
            break;
        case LOOP:
            if (--rounds == 0) {
                return sum;
            }
            mem_poll();
            next = program;
        }
    }
}

static uint64_t interpreter_run(const struct config *config) {
    static const uint8_t mix[] = {GET_FIELD, GET_FIELD,   GET_FIELD,  GET_PATH, ADD,
                                  ADD,       SWAP_FIELDS, SET_NUMBER, MOVE,     CALL_METHOD};
    struct random random = random_for_thread(0);
    cell_ref *cells = mem_new_refs(CELLS);
    for (int i = 0; i < CELLS; i++) {
        struct cell *cell = MEM_NEW(cell_type);
        cell->number = random_next(&random);
        mem_store(&cells[i], cell);
    }
    for (int i = 0; i < CELLS * FIELDS; i++) {
        struct cell *target = mem_load(&cells[random_next(&random) % CELLS]);
        mem_store(&mem_load(&cells[i / FIELDS])->fields[i % FIELDS], target);
    }
    struct instruction program[INSTRUCTIONS + 1] = {[INSTRUCTIONS] = {.opcode = LOOP}};
    for (int i = 0; i < INSTRUCTIONS; i++) {
        uint32_t r = random_next(&random);
        program[i] = (struct instruction){mix[random_next(&random) % sizeof mix], r % REGISTERS,
                                          (r >> 8) % REGISTERS, (r >> 16) % FIELDS};
    }
    /* A runtime's objects have mostly left the buffer that they were allocated in. */
    struct cell *start = mem_load(&cells[0]);
    mem_trim();
    return program_run(program, start, config_operations(config, 10000000));
}

const struct workload interpreter_workload = {"interpreter", 32, 1, interpreter_run};

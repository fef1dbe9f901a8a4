#include "os/symbols.h"

#include <errno.h>
#include <fcntl.h>
#include <link.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "os/task.h"

/* The file is read, not mapped, so that one which is damaged or replaced can cause no fault. */
#define SYMBOLS_PER_READ 128

struct module {
    uintptr_t address; /* that is sought */
    uintptr_t bias;
    int fd;
    struct symbol *symbol;
};

static int module_open(struct dl_phdr_info *info, size_t size, void *argument) {
    struct module *module = argument;
    (void)size;
    for (size_t i = 0; i < info->dlpi_phnum; i++) {
        const Elf64_Phdr *segment = &info->dlpi_phdr[i];
        if (segment->p_type == PT_LOAD &&
            module->address - info->dlpi_addr - segment->p_vaddr < segment->p_memsz) {
            module->symbol->bias = module->bias = info->dlpi_addr;
            (void)snprintf(module->symbol->file, sizeof module->symbol->file, "%s",
                           *info->dlpi_name ? basename(info->dlpi_name)
                                            : program_invocation_short_name);
            module->fd =
                open(*info->dlpi_name ? info->dlpi_name : "/proc/self/exe", O_RDONLY | O_CLOEXEC);
            return 1;
        }
    }
    return 0;
}

static bool module_read(const struct module *module, void *into, size_t size, uint64_t offset) {
    return pread(module->fd, into, size, (off_t)offset) == (ssize_t)size;
}

static bool section_read(const struct module *module, const Elf64_Ehdr *file, size_t index,
                         Elf64_Shdr *section) {
    return index < file->e_shnum &&
           module_read(module, section, sizeof *section, file->e_shoff + index * sizeof *section);
}

static bool table_search(const struct module *module, const Elf64_Shdr *table, Elf64_Sym *found) {
    Elf64_Sym entries[SYMBOLS_PER_READ];
    for (size_t done = 0; done < table->sh_size; done += sizeof entries) {
        size_t size = size_min(sizeof entries, table->sh_size - done);
        if (!module_read(module, entries, size, table->sh_offset + done)) {
            return false;
        }
        for (size_t i = 0; i < size / sizeof *entries; i++) {
            int type = ELF64_ST_TYPE(entries[i].st_info);
            if ((type == STT_OBJECT || type == STT_FUNC) &&
                module->address - module->bias - entries[i].st_value < entries[i].st_size) {
                *found = entries[i];
                return true;
            }
        }
    }
    return false;
}

static bool module_search(const struct module *module, struct symbol *symbol) {
    Elf64_Ehdr file;
    if (!module_read(module, &file, sizeof file, 0) || memcmp(file.e_ident, ELFMAG, SELFMAG) != 0) {
        return false;
    }
    Elf64_Shdr table;
    for (size_t i = 0; section_read(module, &file, i, &table); i++) {
        Elf64_Shdr strings;
        Elf64_Sym entry;
        if ((table.sh_type == SHT_SYMTAB || table.sh_type == SHT_DYNSYM) &&
            table_search(module, &table, &entry) &&
            section_read(module, &file, table.sh_link, &strings)) {
            symbol->start = module->bias + entry.st_value;
            return pread(module->fd, symbol->name, sizeof symbol->name - 1,
                         (off_t)(strings.sh_offset + entry.st_name)) > 0;
        }
    }
    return false;
}

bool symbol_find(uintptr_t address, struct symbol *symbol) {
    TASK_DEFER_CANCELLING();
    struct module module = {.address = address, .fd = -1, .symbol = symbol};
    *symbol = (struct symbol){0};
    dl_iterate_phdr(module_open, &module);
    if (module.fd < 0) {
        return false;
    }
    bool found = module_search(&module, symbol);
    close(module.fd);
    return found;
}

/* The part of riffle.h that says which release this is. */
#ifndef RIFFLE_VERSION_H
#define RIFFLE_VERSION_H

#ifdef __cplusplus
extern "C" {
#endif
#pragma GCC visibility push(default)

/* The release that these headers belong to: as text, and as numbers for #if. */
#define RIFFLE_VERSION "0.3.0"
#define RIFFLE_VERSION_MAJOR 0
#define RIFFLE_VERSION_MINOR 3
#define RIFFLE_VERSION_PATCH 0

/* The number of the binary interface. The library's SONAME, its symbol version, its Debian package
 * and the context's symbol all take it from here. */
#define RIFFLE_INTERFACE_ 3

/* RIFFLE_VERSION of the library that the program runs with, which may be a later one. */
const char *riffle_version(void);

#pragma GCC visibility pop
#ifdef __cplusplus
}
#endif

#endif

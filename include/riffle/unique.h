/* Private to riffle.h: a number that differs at each use. Compilers say nothing of an extension
 * that a system header uses, and some count __COUNTER__ as one. */
#ifndef RIFFLE_UNIQUE_H
#define RIFFLE_UNIQUE_H

#if __INCLUDE_LEVEL__
#pragma GCC system_header
#endif

#define RIFFLE_UNIQUE_ __COUNTER__

#endif

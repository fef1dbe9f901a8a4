/* Read by cppcheck before each file. Its preprocessor cannot expand the list of a type's fields. */
#include <riffle.h>

#undef RIFFLE_DESCRIBE_
#define RIFFLE_DESCRIBE_(name, tail, T, ...)                                                       \
    riffle_type name;                                                                              \
    typedef T riffle_object_of_##name

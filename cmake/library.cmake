# The library, shared and static, from the same objects.

set(THREADS_PREFER_PTHREAD_FLAG ON)
find_package(Threads REQUIRED)

function(riffle_require variable library header package)
    find_library(${variable}_LIBRARY ${library})
    find_path(${variable}_INCLUDE_DIR ${header})
    if(NOT ${variable}_LIBRARY OR NOT ${variable}_INCLUDE_DIR)
        message(FATAL_ERROR "Riffle needs lib${library}; on Debian, install ${package}")
    endif()
endfunction()
riffle_require(RIFFLE_CK ck ck_ec.h libck-dev)
# xxHash is compiled in from its header, so it is needed only to build.
find_path(RIFFLE_XXHASH_INCLUDE_DIR xxhash.h)
if(NOT RIFFLE_XXHASH_INCLUDE_DIR)
    message(FATAL_ERROR "Riffle needs xxhash.h; on Debian, install libxxhash-dev")
endif()

set(folders os base object regions tlab threads roots collect concurrent fullgc control inspect
    check api containers)
list(TRANSFORM folders PREPEND ${PROJECT_SOURCE_DIR}/)
list(TRANSFORM folders APPEND /*.c)
file(GLOB sources CONFIGURE_DEPENDS ${folders})

# What it takes to compile against the library's own headers, as the tests do too.
add_library(riffle_internals INTERFACE)
target_include_directories(riffle_internals INTERFACE
    ${PROJECT_SOURCE_DIR} ${PROJECT_SOURCE_DIR}/include)
target_include_directories(riffle_internals SYSTEM INTERFACE
    ${RIFFLE_CK_INCLUDE_DIR} ${RIFFLE_XXHASH_INCLUDE_DIR})
target_compile_definitions(riffle_internals INTERFACE _GNU_SOURCE)
target_compile_options(riffle_internals INTERFACE -Wall -Wextra -Wshadow)
target_link_libraries(riffle_internals INTERFACE ${RIFFLE_CK_LIBRARY} Threads::Threads)

add_library(riffle_core OBJECT ${sources})
set_target_properties(riffle_core PROPERTIES
    POSITION_INDEPENDENT_CODE ON C_VISIBILITY_PRESET hidden INTERPROCEDURAL_OPTIMIZATION OFF)
# Without -fno-lto the static library's private names could not be hidden. An embedding project
# that names no build type still gets an optimised collector. With -fno-plt no call runs the lazy
# binder, which a signal handler must not, however the host links the static library.
target_compile_options(riffle_core PRIVATE
    -fno-lto -fno-plt -fno-semantic-interposition $<$<CONFIG:>:-O2>
    -Wconversion -Wcast-qual -Wstrict-prototypes -Wmissing-prototypes -Wformat=2 -Wundef -Wvla)
# As RIFFLE_TLS_MODEL_, for the library's private variables.
include(CheckSymbolExists)
check_symbol_exists(__GLIBC__ features.h RIFFLE_ON_GLIBC)
if(RIFFLE_ON_GLIBC)
    target_compile_options(riffle_core PRIVATE -ftls-model=initial-exec)
endif()
if(RIFFLE_SANITIZE)
    target_compile_definitions(riffle_core PRIVATE EXACT_SIZES=1)
endif()
# The verifier walks the heap while every thread is stopped. Watching it would take most of
# ThreadSanitizer's time.
if(RIFFLE_SANITIZE MATCHES thread)
    set_source_files_properties(check/verifier.c inspect/census.c
        PROPERTIES COMPILE_OPTIONS -fno-sanitize=thread)
endif()
target_link_libraries(riffle_core PRIVATE riffle_internals)
set(library_objects $<TARGET_OBJECTS:riffle_core>)

add_library(riffle SHARED ${library_objects})
set_target_properties(riffle PROPERTIES
    SOVERSION ${riffle_interface} VERSION ${riffle_interface}.${PROJECT_VERSION_PATCH})
target_link_libraries(riffle PRIVATE ${RIFFLE_CK_LIBRARY} PUBLIC Threads::Threads)
# dlclose must not unmap the table of types, in which the descriptors of its users are registered.
target_link_options(riffle PRIVATE LINKER:-z,nodelete,-z,now)
configure_file(${CMAKE_CURRENT_LIST_DIR}/riffle.map.in riffle.map @ONLY)
target_link_options(riffle PRIVATE LINKER:--version-script=${PROJECT_BINARY_DIR}/riffle.map)
set_target_properties(riffle PROPERTIES LINK_DEPENDS ${PROJECT_BINARY_DIR}/riffle.map)

# One object with every private name made local, so that none can clash with the host's.
set(merged ${PROJECT_BINARY_DIR}/riffle_merged.o)
add_custom_command(OUTPUT ${merged}
    COMMAND ${CMAKE_LINKER} -r -o ${merged} ${library_objects}
    COMMAND ${CMAKE_OBJCOPY} --localize-hidden ${merged}
    DEPENDS riffle_core ${library_objects}
    COMMAND_EXPAND_LISTS VERBATIM)
add_library(riffle_static STATIC ${merged})
set_target_properties(riffle_static PROPERTIES OUTPUT_NAME riffle LINKER_LANGUAGE C)
# By name, so that the linker takes the archive for a program that is static throughout.
cmake_path(GET RIFFLE_CK_LIBRARY PARENT_PATH ck_folder)
target_link_options(riffle_static INTERFACE -L${ck_folder})
target_link_libraries(riffle_static INTERFACE -lck Threads::Threads)

foreach(target riffle riffle_static)
    target_include_directories(${target} INTERFACE
        $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>
        $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
    add_library(riffle::${target} ALIAS ${target})
endforeach()

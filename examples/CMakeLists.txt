# The examples use the public header only, as any other program would.

include(${PROJECT_SOURCE_DIR}/cmake/tcmalloc.cmake)

function(riffle_example name)
    add_executable(${name} ${ARGN})
    target_compile_definitions(${name} PRIVATE _GNU_SOURCE)
    target_compile_options(${name} PRIVATE -Wall -Wextra -Wshadow)
    target_link_libraries(${name} PRIVATE riffle::riffle riffle_tcmalloc)
endfunction()

riffle_example(riffle-demo demo/main.c demo/report.c demo/service.c)
riffle_example(riffle-scheme
    scheme/error.c scheme/eval.c scheme/main.c scheme/prelude.c scheme/primitives.c
    scheme/printer.c scheme/reader.c scheme/scope.c scheme/symbol.c scheme/value.c)

find_library(RIFFLE_UV_LIBRARY uv)
find_path(RIFFLE_UV_INCLUDE_DIR uv.h)
find_library(RIFFLE_HIREDIS_LIBRARY hiredis)
find_path(RIFFLE_HIREDIS_INCLUDE_DIR hiredis/hiredis.h)
if(RIFFLE_UV_LIBRARY AND RIFFLE_UV_INCLUDE_DIR
   AND RIFFLE_HIREDIS_LIBRARY AND RIFFLE_HIREDIS_INCLUDE_DIR)
    riffle_example(riffle-kv
        kv/budget.c kv/client.c kv/commands.c kv/main.c kv/metrics.c kv/parser.c kv/reply.c
        kv/store.c kv/text.c kv/worker.c)
    target_include_directories(riffle-kv SYSTEM PRIVATE
        ${RIFFLE_UV_INCLUDE_DIR} ${RIFFLE_HIREDIS_INCLUDE_DIR})
    target_link_libraries(riffle-kv PRIVATE ${RIFFLE_UV_LIBRARY} ${RIFFLE_HIREDIS_LIBRARY})
else()
    message(STATUS "Skipping riffle-kv: it needs libuv and hiredis (libuv1-dev, libhiredis-dev)")
endif()

include(CheckLanguage)
check_language(CXX)
find_path(RIFFLE_ASIO_INCLUDE_DIR asio.hpp)
if(CMAKE_CXX_COMPILER AND RIFFLE_ASIO_INCLUDE_DIR)
    enable_language(CXX)
    riffle_example(riffle-quotes quotes/main.cpp)
    set_target_properties(riffle-quotes PROPERTIES CXX_STANDARD 20)
    target_include_directories(riffle-quotes SYSTEM PRIVATE ${RIFFLE_ASIO_INCLUDE_DIR})
else()
    message(STATUS "Skipping riffle-quotes: it needs a C++ compiler and Asio (libasio-dev)")
endif()

# The sequences are built as the tests are, and again by each of gcc and clang at -O0 and -O3.
add_executable(collector-stepping stepping.c sequences.c)
target_link_libraries(collector-stepping PRIVATE test_support)
riffle_test(collector-stepping collector-stepping)

file(GLOB_RECURSE headers ${PROJECT_SOURCE_DIR}/include/*.h)
foreach(compiler gcc clang)
    find_program(RIFFLE_${compiler} ${compiler})
    if(NOT RIFFLE_${compiler} OR CMAKE_CROSSCOMPILING OR RIFFLE_SANITIZE)
        continue()
    endif()
    foreach(level -O0 -O3)
        add_custom_command(OUTPUT ${compiler}${level}.o
            COMMAND ${RIFFLE_${compiler}} ${level} -g -fPIE "-DBUILD=\"by ${compiler} ${level}\""
                -I${PROJECT_SOURCE_DIR} -I${PROJECT_SOURCE_DIR}/include
                -c ${CMAKE_CURRENT_SOURCE_DIR}/sequences.c -o ${compiler}${level}.o
            DEPENDS sequences.c sequences.h ${headers}
            VERBATIM)
        target_sources(collector-stepping PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/${compiler}${level}.o)
    endforeach()
endforeach()

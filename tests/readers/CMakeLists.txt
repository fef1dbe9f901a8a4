# Each kind of output, checked with the program that people read it with. scripts/need-readers
# installs those; a test whose reader is missing is skipped.

add_executable(readers-subject subject.c)
target_compile_definitions(readers-subject PRIVATE _GNU_SOURCE)
target_compile_options(readers-subject PRIVATE -Wall -Wextra -Wshadow -g)
target_link_libraries(readers-subject PRIVATE riffle::riffle)
target_link_options(readers-subject PRIVATE LINKER:-z,now) # as for test_support

function(riffle_reader_test check program)
    riffle_test(readers-${check} python3 -B ${CMAKE_CURRENT_SOURCE_DIR}/readers.py ${check}
        $<TARGET_FILE:${program}> ${PROJECT_SOURCE_DIR}/build/readers)
endfunction()

foreach(check metrics trace killed_trace snapshot oom_snapshot profile region_map)
    riffle_reader_test(${check} readers-subject)
endforeach()
if(TARGET riffle-kv)
    riffle_reader_test(served_metrics riffle-kv)
endif()

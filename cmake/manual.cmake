# The manual pages, made from the headers' comments.

find_package(Python3 QUIET COMPONENTS Interpreter)
if(NOT Python3_FOUND)
    message(STATUS "Skipping the manual pages: they need Python 3")
    return()
endif()

set(manual ${PROJECT_BINARY_DIR}/man)
file(GLOB_RECURSE public_headers CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/include/*.h)
add_custom_command(OUTPUT ${manual}/man7/riffle.7.gz
    COMMAND ${CMAKE_COMMAND} -E rm -rf ${manual}
    COMMAND Python3::Interpreter -B ${PROJECT_SOURCE_DIR}/scripts/manual.py
        ${PROJECT_SOURCE_DIR}/include ${PROJECT_VERSION} ${manual}
    DEPENDS ${PROJECT_SOURCE_DIR}/scripts/manual.py ${public_headers}
    VERBATIM)
add_custom_target(manual ALL DEPENDS ${manual}/man7/riffle.7.gz)
install(DIRECTORY ${manual}/ TYPE MAN COMPONENT development OPTIONAL)

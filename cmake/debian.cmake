# `cpack -G DEB` in the build folder makes the packages libriffle-dev and libriffleN, where N is the
# number of the binary interface.

set(runtime_package libriffle${riffle_interface})
set(CPACK_PACKAGE_CONTACT "The Riffle authors <packages@riffle.invalid>" CACHE STRING
    "Who maintains the Debian packages, as Name <address>")
set(debian ${CMAKE_CURRENT_LIST_DIR}/debian)

# Debian asks for these two files in each package. A plain install leaves them out.
string(TIMESTAMP changelog_date "%a, %d %b %Y %H:%M:%S +0000" UTC)
configure_file(${debian}/changelog.in ${PROJECT_BINARY_DIR}/debian/changelog @ONLY)
file(READ ${PROJECT_SOURCE_DIR}/LICENSE licence)
file(READ ${debian}/notices notices)
file(WRITE ${PROJECT_BINARY_DIR}/debian/copyright "${licence}${notices}")
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS LICENSE ${debian}/notices)
function(riffle_debian_documents component package)
    set(folder ${PROJECT_BINARY_DIR}/debian)
    install(CODE "execute_process(COMMAND gzip -9nc \"${folder}/changelog\"
        OUTPUT_FILE \"${folder}/changelog.gz\" COMMAND_ERROR_IS_FATAL ANY)"
        COMPONENT ${component} EXCLUDE_FROM_ALL)
    set(where DESTINATION ${CMAKE_INSTALL_DATAROOTDIR}/doc/${package} COMPONENT ${component}
        EXCLUDE_FROM_ALL)
    install(FILES ${folder}/changelog.gz ${where})
    install(FILES ${folder}/copyright ${where})
endfunction()
riffle_debian_documents(runtime ${runtime_package})
riffle_debian_documents(development libriffle-dev)

set(CPACK_GENERATOR DEB)
set(CPACK_VERBATIM_VARIABLES ON)
set(CPACK_SET_DESTDIR ON)
set(CPACK_INSTALL_PREFIX /usr)
set(CPACK_STRIP_FILES ON)
set(CPACK_INSTALL_DEFAULT_DIRECTORY_PERMISSIONS
    OWNER_READ OWNER_WRITE OWNER_EXECUTE GROUP_READ GROUP_EXECUTE WORLD_READ WORLD_EXECUTE)
set(CPACK_DEB_COMPONENT_INSTALL ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_COMPRESSION_TYPE xz)
set(CPACK_DEBIAN_PACKAGE_SOURCE riffle)
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "garbage-collected heap for C that compacts concurrently")
set(about "Riffle is a garbage collector for multithreaded services and language
runtimes. It moves objects while the program runs, and needs no registration
of local variables.

This package holds")

set(CPACK_DEBIAN_RUNTIME_PACKAGE_NAME ${runtime_package})
set(CPACK_DEBIAN_RUNTIME_PACKAGE_SECTION libs)
set(CPACK_DEBIAN_RUNTIME_DESCRIPTION "${about} the shared library.")
set(CPACK_DEBIAN_RUNTIME_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_GENERATE_SHLIBS ON)
set(CPACK_DEBIAN_PACKAGE_GENERATE_SHLIBS_POLICY ">=")
# Debian wants a trigger where CPack would write two scripts that call ldconfig. Naming the scripts
# here stops it; they do not exist, so the package has none.
set(CPACK_DEBIAN_RUNTIME_PACKAGE_CONTROL_EXTRA ${debian}/triggers ${debian}/postinst ${debian}/postrm)
set(CPACK_DEBIAN_RUNTIME_PACKAGE_CONTROL_STRICT_PERMISSION ON)

set(CPACK_DEBIAN_DEVELOPMENT_PACKAGE_NAME libriffle-dev)
set(CPACK_DEBIAN_DEVELOPMENT_PACKAGE_SECTION libdevel)
set(CPACK_DEBIAN_DEVELOPMENT_DESCRIPTION
    "${about} the headers, the static library and the manual pages.")
set(CPACK_DEBIAN_DEVELOPMENT_PACKAGE_DEPENDS "${runtime_package} (= ${PROJECT_VERSION}), libck-dev")

include(CPack)

# The libraries, the headers, the files for pkg-config and the CMake package. The result may be
# moved. The component "runtime" is what a finished program needs; "development" is the rest.

include(CMakePackageConfigHelpers)
set(package_dir ${CMAKE_INSTALL_LIBDIR}/cmake/riffle)

install(TARGETS riffle riffle_static EXPORT riffle-targets
    LIBRARY COMPONENT runtime NAMELINK_COMPONENT development
    ARCHIVE COMPONENT development)
install(DIRECTORY ${PROJECT_SOURCE_DIR}/include/ TYPE INCLUDE COMPONENT development
    PATTERN README.md EXCLUDE)
install(EXPORT riffle-targets NAMESPACE riffle:: DESTINATION ${package_dir} COMPONENT development)
write_basic_package_version_file(${PROJECT_BINARY_DIR}/riffle-config-version.cmake
    COMPATIBILITY AnyNewerVersion)
install(FILES ${CMAKE_CURRENT_LIST_DIR}/riffle-config.cmake
              ${PROJECT_BINARY_DIR}/riffle-config-version.cmake
        DESTINATION ${package_dir} COMPONENT development)

# Makes riffle.pc and riffle-static.pc for `folder`, which is relative to the prefix. Static programs
# have a file of their own, since glibc cannot start a -static-pie program that has a run path.
function(riffle_pc_files variant folder run_path)
    cmake_path(ABSOLUTE_PATH folder BASE_DIRECTORY ${CMAKE_INSTALL_PREFIX})
    file(RELATIVE_PATH lib_from_pc ${folder} ${CMAKE_INSTALL_FULL_LIBDIR})
    file(RELATIVE_PATH include_from_pc ${folder} ${CMAKE_INSTALL_FULL_INCLUDEDIR})
    set(pc_names riffle riffle-static)
    set(pc_links "${run_path}-lriffle" "-l:libriffle.a -lck")
    foreach(pc_name pc_link IN ZIP_LISTS pc_names pc_links)
        configure_file(${PROJECT_SOURCE_DIR}/cmake/riffle.pc.in
            ${PROJECT_BINARY_DIR}/pkgconfig/${variant}/${pc_name}.pc @ONLY)
    endforeach()
endfunction()

# Outside /usr, riffle.pc adds a run path, so that a program finds the library where it is. The
# prefix is known only at the time of installing.
set(private_pc_dir ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
set(system_pc_dir ${private_pc_dir})
if(CMAKE_LIBRARY_ARCHITECTURE)
    set(system_pc_dir lib/${CMAKE_LIBRARY_ARCHITECTURE}/pkgconfig)
endif()
riffle_pc_files(private ${private_pc_dir} "-Wl,-rpath,\${libdir} ")
riffle_pc_files(system ${system_pc_dir} "")
install(CODE "
    if(CMAKE_INSTALL_PREFIX STREQUAL /usr)
        set(variant system)
        set(folder \"${system_pc_dir}\")
    else()
        set(variant private)
        set(folder \"${private_pc_dir}\")
    endif()
    cmake_path(ABSOLUTE_PATH folder BASE_DIRECTORY \"\${CMAKE_INSTALL_PREFIX}\")
    file(INSTALL \"${PROJECT_BINARY_DIR}/pkgconfig/\${variant}/\" DESTINATION \"\${folder}\")"
    COMPONENT development)

# gdb looks for a library's script beside the library, and under its own folder, which it trusts.
# A static program has the copy under share/riffle.
set(gdb_script ${PROJECT_SOURCE_DIR}/inspect/riffle_gdb.py)
install(FILES ${gdb_script} DESTINATION ${CMAKE_INSTALL_DATADIR}/riffle COMPONENT development)
install(CODE "
    set(folder \"${CMAKE_INSTALL_LIBDIR}\")
    cmake_path(ABSOLUTE_PATH folder BASE_DIRECTORY \"\${CMAKE_INSTALL_PREFIX}\")
    if(CMAKE_INSTALL_PREFIX STREQUAL /usr)
        set(folder \"/usr/share/gdb/auto-load\${folder}\")
    endif()
    file(INSTALL \"${gdb_script}\" DESTINATION \"\${folder}\"
        RENAME $<TARGET_FILE_NAME:riffle>-gdb.py)" COMPONENT runtime)

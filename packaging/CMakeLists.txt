# What `cmake --install` installs. No file holds the prefix, so the tree may be moved afterwards.
include(GNUInstallDirs)
include(CMakePackageConfigHelpers)

install(TARGETS seawall_program)
install(TARGETS seawall EXPORT seawall INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(FILES ../include/seawall.h TYPE INCLUDE)

set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/seawall)
install(EXPORT seawall NAMESPACE seawall:: FILE seawall-config.cmake DESTINATION ${package_folder})
write_basic_package_version_file(seawall-config-version.cmake COMPATIBILITY SameMinorVersion)
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/seawall-config-version.cmake DESTINATION ${package_folder})

file(RELATIVE_PATH libdir_to_includedir ${CMAKE_INSTALL_FULL_LIBDIR} ${CMAKE_INSTALL_FULL_INCLUDEDIR})
configure_file(seawall.pc.in seawall.pc @ONLY)
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/seawall.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)

install(FILES grafana/seawall.json prometheus/alerts.yml DESTINATION ${CMAKE_INSTALL_DATADIR}/seawall)

# The program prints these itself, at install time so that building never runs what it builds.
function(install_reference topic name folder)
  set(file ${CMAKE_CURRENT_BINARY_DIR}/${name})
  install(CODE "execute_process(COMMAND \"$<TARGET_FILE:seawall_program>\" reference ${topic}
                                OUTPUT_FILE \"${file}\" COMMAND_ERROR_IS_FATAL ANY)")
  install(FILES ${file} DESTINATION ${folder})
endfunction()

if(NOT CMAKE_CROSSCOMPILING)
  install_reference(man seawall.1 ${CMAKE_INSTALL_MANDIR}/man1)
  install_reference(bash seawall ${CMAKE_INSTALL_DATADIR}/bash-completion/completions)
  install_reference(zsh _seawall ${CMAKE_INSTALL_DATADIR}/zsh/site-functions)
endif()

# The runner builds these when it needs them.
add_executable(respload EXCLUDE_FROM_ALL respload.c zipf.c)
target_link_libraries(respload PRIVATE m)

add_executable(library_get EXCLUDE_FROM_ALL library_get.c zipf.c)
target_link_libraries(library_get PRIVATE seawall Threads::Threads m)

foreach(program respload library_get)
  target_include_directories(${program} PRIVATE ${PROJECT_SOURCE_DIR}/src)
endforeach()

pkg_check_modules(CMOCKA REQUIRED IMPORTED_TARGET cmocka)

# Each unit/LAYER/test_NAME.c is one program and one test, named LAYER_NAME.
file(GLOB unit_tests CONFIGURE_DEPENDS unit/*/test_*.c)
foreach(source ${unit_tests})
  string(REGEX REPLACE ".*/([a-z]+)/test_(.+)\\.c$" "\\1_\\2" name ${source})
  add_executable(${name} ${source})
  target_include_directories(${name} PRIVATE .)
  target_link_libraries(${name} PRIVATE seawall_layers PkgConfig::CMOCKA)
  add_test(NAME ${name} COMMAND ${name})
endforeach()
target_compile_definitions(config_examples PRIVATE SOURCE_FOLDER="${PROJECT_SOURCE_DIR}")

# The contract of core/shared.h. Link it with an executor. pytest runs redis_contract.
add_library(contract OBJECT contract/contract.c contract/entries.c contract/feed.c contract/log.c)
target_include_directories(contract PUBLIC .)
target_link_libraries(contract PUBLIC seawall_layers PkgConfig::CMOCKA)
add_executable(redis_contract contract/redis_executor.c)
target_link_libraries(redis_contract PRIVATE contract)

add_subdirectory(sim)
target_link_libraries(engine_library PRIVATE seawall)
target_sources(engine_allocation PRIVATE ${library_sources})
target_link_options(engine_allocation PRIVATE
  LINKER:--wrap=malloc,--wrap=calloc,--wrap=realloc,--wrap=aligned_alloc,--wrap=strndup)
add_subdirectory(fuzz)

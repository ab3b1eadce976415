file(GLOB sim_sources CONFIGURE_DEPENDS *.c)
list(FILTER sim_sources EXCLUDE REGEX "/model_executor\\.c$")

add_executable(simulate ${sim_sources})
target_include_directories(simulate PRIVATE ..)
target_link_libraries(simulate PRIVATE seawall_layers)

add_test(NAME sim_seeds COMMAND simulate --count 2000)

# 200 nodes under full load. Redis dies, and all of them restart cold.
set(outage nodes=200 shards=1 rows=100 ttl_ms=600 read_gap_ms=2 write_gap_ms=300 query_ms=20
           max_unconfirmed_ms=5000 deadline_ms=400 connections=2 rate=4 fleet_rate=400 cache_rate=0
           flood=0 tiny_memory=0 fault_percent=0 outage_ms=2500 duration_ms=5000)
list(TRANSFORM outage PREPEND --set=)
add_test(NAME sim_outage COMMAND simulate --count 1 ${outage})

# An abort lets the simulator say which seed it was.
set_tests_properties(sim_seeds sim_outage PROPERTIES ENVIRONMENT
  "ASAN_OPTIONS=abort_on_error=1;UBSAN_OPTIONS=abort_on_error=1")

add_executable(model_contract model_executor.c model.c model_entry.c model_log.c)
target_link_libraries(model_contract PRIVATE contract)
add_test(NAME sim_contract COMMAND model_contract)

# Mutants are linked and run many times, so their library has no sanitizer and no LTO.
file(GLOB core_sources CONFIGURE_DEPENDS
     ../../src/base/*.c ../../src/config/*.c ../../src/store/*.c ../../src/core/*.c)
add_library(sim_plain STATIC ${core_sources} ${sim_sources})
target_include_directories(sim_plain PRIVATE ..)
target_link_libraries(sim_plain PRIVATE seawall_settings)
target_compile_options(sim_plain PRIVATE -O2 -g0 -fno-sanitize=all -fno-lto)
add_test(NAME sim_mutations COMMAND_EXPAND_LISTS COMMAND
  python3 ${CMAKE_CURRENT_SOURCE_DIR}/mutations.py ${CMAKE_C_COMPILER}
  "-I$<JOIN:$<TARGET_PROPERTY:sim_plain,INCLUDE_DIRECTORIES>,;-I>"
  "-D$<JOIN:$<TARGET_PROPERTY:sim_plain,COMPILE_DEFINITIONS>,;-D>"
  $<TARGET_FILE:sim_plain> -Wl,--as-needed ${SEAWALL_NEEDS_LINK_LIBRARIES} -lm)

file(GLOB model_sources CONFIGURE_DEPENDS model.c model_entry.c model_log.c)
file(GLOB sim_sources CONFIGURE_DEPENDS *.c)
list(FILTER sim_sources EXCLUDE REGEX "/model_executor\\.c$")

add_executable(simulate ${sim_sources})
target_include_directories(simulate PRIVATE ..)
target_link_libraries(simulate PRIVATE seawall_layers)
add_test(NAME sim_seeds COMMAND simulate --count 2000)
# An abort lets the simulator say which seed it was.
set_tests_properties(sim_seeds PROPERTIES ENVIRONMENT
  "ASAN_OPTIONS=abort_on_error=1;UBSAN_OPTIONS=abort_on_error=1")

add_executable(model_contract model_executor.c ${model_sources})
target_link_libraries(model_contract PRIVATE contract)
add_test(NAME sim_contract COMMAND model_contract)

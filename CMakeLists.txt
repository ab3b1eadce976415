cmake_minimum_required(VERSION 3.22)
project(seawall VERSION 0.1.0 LANGUAGES C)

option(SEAWALL_TESTS "Build the tests" OFF)
option(SEAWALL_FUZZ "Link the tests' fuzz targets with libFuzzer; needs clang" OFF)
option(SEAWALL_WERROR "Treat warnings as errors" OFF)
set(SEAWALL_SANITIZE "" CACHE STRING "Sanitizers, as for -fsanitize")

if(PROJECT_IS_TOP_LEVEL AND NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release)
endif()
set(CMAKE_C_STANDARD 11)
set(CMAKE_C_VISIBILITY_PRESET hidden)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
# Assertions guard invariants in production too. The hit path crosses files, so it needs LTO.
set(CMAKE_C_FLAGS_RELEASE "-O2 -g")
set(CMAKE_INTERPROCEDURAL_OPTIMIZATION_RELEASE ON)

add_compile_definitions(_GNU_SOURCE PCRE2_CODE_UNIT_WIDTH=8 SEAWALL_VERSION="${PROJECT_VERSION}")
add_compile_options(-Wall -Wextra -Wshadow -Wconversion -Wstrict-prototypes -Wmissing-prototypes
                    -Wvla $<$<BOOL:${SEAWALL_WERROR}>:-Werror>)
if(SEAWALL_SANITIZE)
  add_compile_options(-O1 -fsanitize=${SEAWALL_SANITIZE} -fno-sanitize-recover=all
                      -fno-omit-frame-pointer)
  add_link_options(-fsanitize=${SEAWALL_SANITIZE})
endif()
if(SEAWALL_FUZZ)
  add_compile_options(-fsanitize=fuzzer-no-link)
endif()

find_package(Threads REQUIRED)
find_package(PkgConfig REQUIRED)
pkg_check_modules(DEPENDENCIES REQUIRED IMPORTED_TARGET
  ck
  jansson
  libcurl>=7.87
  libevent_core
  libevent_extra
  libmariadb
  libpcre2-8
  libpq
  libutf8proc
  libxxhash
  libzstd
  openssl
  sqlite3
  yaml-0.1
  zlib
)

include(cmake/EmbedLua.cmake)
embed_lua(${PROJECT_SOURCE_DIR}/src/redis/lua ${PROJECT_BINARY_DIR}/generated/lua_scripts.h)

add_library(seawall_settings INTERFACE)
target_include_directories(seawall_settings SYSTEM INTERFACE ${PROJECT_BINARY_DIR}/generated)
target_include_directories(seawall_settings INTERFACE include src)
target_link_libraries(seawall_settings INTERFACE PkgConfig::DEPENDENCIES Threads::Threads m)

# A static library of every source in the given folders of src/.
function(add_layers name)
  list(TRANSFORM ARGN REPLACE ".+" "src/\\0/*.c" OUTPUT_VARIABLE patterns)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${patterns})
  list(FILTER sources EXCLUDE REGEX "/src/(cli/main|engine/library[a-z_]*)\\.c$")
  add_library(${name} STATIC ${sources})
  target_link_libraries(${name} PUBLIC seawall_settings)
endfunction()

add_layers(seawall_layers base config store core resp net redis origin feed engine insight server cli)

# The assembler reads the dashboard's files, which link-time optimization would put off.
find_file(CHART_JS chart.min.js PATHS /usr/share/javascript/chart.js REQUIRED)
file(GLOB web_files web/*)
set_source_files_properties(src/server/http/assets.c PROPERTIES
  COMPILE_DEFINITIONS "WEB_FOLDER=\"${PROJECT_SOURCE_DIR}/web\";CHART_JS=\"${CHART_JS}\""
  COMPILE_OPTIONS -fno-lto
  OBJECT_DEPENDS "${web_files};${CHART_JS}")

add_executable(seawall_program src/cli/main.c)
set_target_properties(seawall_program PROPERTIES OUTPUT_NAME seawall)
target_link_libraries(seawall_program PRIVATE seawall_layers)

file(GLOB library_sources CONFIGURE_DEPENDS src/engine/library*.c)
add_library(seawall SHARED ${library_sources})
target_include_directories(seawall PUBLIC include)
target_link_libraries(seawall PRIVATE seawall_layers)
set_target_properties(seawall PROPERTIES VERSION ${PROJECT_VERSION} SOVERSION 0)

add_executable(example_loader examples/loader.c)
target_link_libraries(example_loader PRIVATE seawall)

add_subdirectory(bench)

if(SEAWALL_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()

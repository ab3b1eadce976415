cmake_minimum_required(VERSION 3.22)
project(seawall VERSION 0.1.0 LANGUAGES C
        DESCRIPTION "Read-through cache that keeps the database standing")

option(SEAWALL_TESTS "Build the tests" OFF)
option(SEAWALL_FUZZ "Link the tests' fuzz targets with libFuzzer; needs clang" OFF)
option(SEAWALL_WERROR "Treat warnings as errors" OFF)
set(SEAWALL_SANITIZE "" CACHE STRING "Sanitizers, as for -fsanitize")

if(PROJECT_IS_TOP_LEVEL AND NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release)
endif()
set(CMAKE_C_STANDARD 11)
set(CMAKE_C_EXTENSIONS ON)
set(CMAKE_C_VISIBILITY_PRESET hidden)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
# Assertions guard invariants in production too. The hit path crosses files, so it needs LTO.
set(CMAKE_C_FLAGS_RELEASE "-O2 -g")
set(CMAKE_INTERPROCEDURAL_OPTIMIZATION_RELEASE ON)

add_compile_definitions(_GNU_SOURCE PCRE2_CODE_UNIT_WIDTH=8 SEAWALL_VERSION="${PROJECT_VERSION}")
if(PROJECT_IS_TOP_LEVEL)
  set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
  add_compile_options(-Wall -Wextra -Wshadow -Wconversion -Wstrict-prototypes -Wmissing-prototypes
                      -Wvla $<$<BOOL:${SEAWALL_WERROR}>:-Werror>)
endif()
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
pkg_check_modules(SEAWALL_NEEDS REQUIRED IMPORTED_TARGET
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
target_link_libraries(seawall_settings INTERFACE PkgConfig::SEAWALL_NEEDS Threads::Threads m)

set(layers base config store core resp net redis origin feed engine)
if(PROJECT_IS_TOP_LEVEL)
  list(APPEND layers insight server cli)
endif()
list(TRANSFORM layers REPLACE ".+" "src/\\0/*.c")
file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${layers})
list(FILTER sources EXCLUDE REGEX "/src/(cli/main|engine/library[a-z_]*)\\.c$")
add_library(seawall_layers STATIC ${sources})
target_link_libraries(seawall_layers PUBLIC seawall_settings)

file(GLOB library_sources CONFIGURE_DEPENDS src/engine/library*.c)
add_library(seawall SHARED ${library_sources})
add_library(seawall::seawall ALIAS seawall)
target_include_directories(seawall PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)
target_link_libraries(seawall PRIVATE seawall_layers)
set_target_properties(seawall PROPERTIES VERSION ${PROJECT_VERSION} SOVERSION 0)

# A project that includes this one gets the library, and nothing else.
if(NOT PROJECT_IS_TOP_LEVEL)
  return()
endif()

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

add_executable(example_loader examples/loader.c)
target_link_libraries(example_loader PRIVATE seawall)

add_subdirectory(bench)
add_subdirectory(packaging)

if(SEAWALL_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()

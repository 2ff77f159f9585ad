cmake_minimum_required(VERSION 3.15)
project(LeafscoreZeek CXX)

include(ZeekPlugin)
find_package(Threads REQUIRED)

set(LEAFSCORE_LIBRARY "" CACHE FILEPATH "The libleafscore.a to link")

zeek_add_plugin(
    Leafscore Engine
    INCLUDE_DIRS "${PROJECT_SOURCE_DIR}/../../ffi/include"
    DEPENDENCIES "${LEAFSCORE_LIBRARY}" Threads::Threads ${CMAKE_DL_LIBS}
    SOURCES src/Plugin.cc src/Reader.cc src/Values.cc
    BIFS src/leafscore.bif
    SCRIPT_FILES scripts/__preload__.zeek scripts/types.zeek)

# Zeek loads plugins globally, so another plugin's copy of Rust must not meet ours.
target_link_options(Leafscore_Engine PRIVATE -Wl,--exclude-libs,ALL -Wl,--gc-sections)

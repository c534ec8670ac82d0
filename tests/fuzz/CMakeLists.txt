# libFuzzer on the parsers of device code; run.sh runs it. The parsers are compiled again, with
# instrumentation, and the rest comes from the library's archive.
set(parsers buffered_printf bundle bytes code_object decompressor device_printf elf kernel
    kpack_archive message_pack metadata object_file target)
list(TRANSFORM parsers REPLACE .+ ${PROJECT_SOURCE_DIR}/src/code/\\0.cpp)
add_library(fuzzed_parsers OBJECT EXCLUDE_FROM_ALL ${parsers})
set_target_properties(fuzzed_parsers PROPERTIES EXPORT_COMPILE_COMMANDS OFF)
set(sanitizers -fsanitize=fuzzer,address,undefined -fno-sanitize-recover=all)
target_compile_options(fuzzed_parsers PUBLIC ${sanitizers} -O1 -gline-tables-only)
target_link_options(fuzzed_parsers PUBLIC ${sanitizers})
target_link_libraries(fuzzed_parsers PUBLIC hipshot_core code_formats)

add_executable(fuzz EXCLUDE_FROM_ALL targets.cpp)
target_link_libraries(fuzz PRIVATE fuzzed_parsers)
add_dependencies(fuzz code_tests hipshot hipshot_emulator)  # the seeds, and a GPU for ROCr

# run.sh compiles the seed in several forms. This gives clang-tidy a command for it.
add_library(fuzz_seed OBJECT EXCLUDE_FROM_ALL seed.hip)

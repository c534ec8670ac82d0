# The emulator's own tests: hand-made packets sent through ROCr, and HIP programs on stock.

add_subdirectory(packets)
add_subdirectory(shader)

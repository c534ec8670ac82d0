add_subdirectory(../emulator ../emulator)

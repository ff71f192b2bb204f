tensorcore_library()

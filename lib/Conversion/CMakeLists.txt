tensorcore_passes(Conversion)
tensorcore_library()

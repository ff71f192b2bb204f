tensorcore_unit_test(Hardware AccumulatorTest.cpp LayoutTest.cpp
                     SharedTileTest.cpp LINK TensorCoreHardware)

tensorcore_unit_test(CheckTests CheckerTest.cpp SourceCheckTest.cpp
                     LINK TensorCoreCheck TensorCoreSimulator)

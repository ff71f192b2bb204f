tensorcore_unit_test(CheckTests CheckerTest.cpp HostArrayTest.cpp
                     LINK TensorCoreCheck TensorCoreSimulator)

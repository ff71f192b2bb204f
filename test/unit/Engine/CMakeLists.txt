tensorcore_unit_test(EngineTests PlantedFaultTest.cpp
                     LINK TensorCoreCheck TensorCoreEngine TensorCoreSimulator)

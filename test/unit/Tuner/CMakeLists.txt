tensorcore_unit_test(TunerTests TunerTest.cpp
                     LINK TensorCoreSimulator TensorCoreTuner)

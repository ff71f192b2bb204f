tensorcore_unit_test(TunerTests CandidatesTest.cpp TunerTest.cpp
                     LINK TensorCoreSimulator TensorCoreTuner)

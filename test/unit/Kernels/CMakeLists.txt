tensorcore_unit_test(KernelsTests CostModelTest.cpp LegalityTest.cpp
                     ShortlistTest.cpp LINK TensorCorePipeline)

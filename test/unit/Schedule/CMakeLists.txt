tensorcore_unit_test(ScheduleTests ResourcesTest.cpp SizesTest.cpp
                     LINK TensorCoreSchedule)

"""Times many schedules of each workload, to calibrate the cost model."""

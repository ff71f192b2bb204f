// RUN: tc-opt %s --split-input-file --verify-diagnostics

// expected-error @below {{expected 'high', 'medium', 'fast' or}}
#a = #tensorcore.precision<low>

// -----

// expected-error @below {{no instruction multiplies 'index'}}
#a = #tensorcore.precision<multiply = index, accumulate = f32>

// -----

// expected-error @below {{MMAs of 'f16' accumulate in 'f32', not 'bf16'}}
#a = #tensorcore.precision<multiply = f16, accumulate = bf16>

// -----

// expected-error @below {{'pieces' is 1, or 3 of bf16 with a 'fold'}}
#a = #tensorcore.precision<multiply = f16, accumulate = f32, pieces = 3, fold = 64>

// -----

// expected-error @below {{'fold' is a multiple of 32}}
#a = #tensorcore.precision<multiply = f16, accumulate = f32, fold = 100>

// -----

// expected-error @below {{'tile' must have 3 entries, but has 2}}
#a = #tensorcore.schedule<tile = [128, 128]>

// -----

// expected-error @below {{'stages' must be between 1 and 65536, but is 0}}
#a = #tensorcore.schedule<stages = 0>

// -----

// expected-error @below {{'cluster' must be between 1 and 65536, but is -2}}
#a = #tensorcore.schedule<cluster = [1, -2]>

// -----

// expected-error @below {{a swizzle is 16, 32, 64 or 128 bytes, not 48}}
#a = #tensorcore.schedule<swizzles = [128, 48, 128]>

// -----

// expected-error @below {{unknown chip 'sm_1'}}
#a = #tensorcore.target<chip = "sm_1">

// -----

// expected-error @below {{'sm_count' must be between 1 and}}
#a = #tensorcore.target<chip = "sm_90a", sm_count = 0>

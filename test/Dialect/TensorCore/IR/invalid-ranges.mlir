// RUN: tc-opt %s --split-input-file --verify-diagnostics

// expected-error @below {{a range is a least and a greatest size, not [8, 1]}}
#a = #tensorcore.range<dim = 0, min = 8, max = 1>

// -----

// expected-error @below {{a range is a least and a greatest size, not [-1, 8]}}
#a = #tensorcore.range<dim = 0, min = -1, max = 8>

// -----

// expected-error @below {{a range is a least and a greatest size, not [16]}}
#a = #tensorcore.bounds<m = [16]>

// -----

// expected-error @below {{a range is a least and a greatest size, not [2, 1]}}
#a = #tensorcore.bounds<m = [1, 2], k = [2, 1]>

// -----

// expected-error @below {{must be a list of #tensorcore.range}}
func.func private @f(tensor<?x8xf16> {tensorcore.ranges = #tensorcore.range<dim = 0, min = 1, max = 8>})

// -----

// expected-error @below {{must be a list of #tensorcore.range}}
func.func private @f(tensor<?x8xf16> {tensorcore.ranges = [1, 8]})

// -----

// expected-error @below {{has no dynamic dimension 1}}
func.func private @f(tensor<?x8xf16> {tensorcore.ranges = [#tensorcore.range<dim = 1, min = 1, max = 8>]})

// -----

// expected-error @below {{has no dynamic dimension 2}}
func.func private @f(tensor<?x8xf16> {tensorcore.ranges = [#tensorcore.range<dim = 2, min = 1, max = 8>]})

// -----

// expected-error @below {{has no dynamic dimension -1}}
func.func private @f(tensor<?x8xf16> {tensorcore.ranges = [#tensorcore.range<dim = -1, min = 1, max = 8>]})

// -----

// expected-error @below {{'f32' has no dynamic dimension 0}}
func.func private @f(f32 {tensorcore.ranges = [#tensorcore.range<dim = 0, min = 1, max = 8>]})

// -----

// expected-error @below {{dimension 0 has two ranges}}
func.func private @f(tensor<?x8xf16> {tensorcore.ranges = [#tensorcore.range<dim = 0, min = 1, max = 8>,
    #tensorcore.range<dim = 0, min = 2, max = 4>]})

// -----

// expected-error @below {{unknown attribute "tensorcore.range"}}
func.func private @f(tensor<?x8xf16> {tensorcore.range = [#tensorcore.range<dim = 0, min = 1, max = 8>]})

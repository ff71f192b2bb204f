// RUN: tc-opt %s --split-input-file --tensorcore-set-target | FileCheck %s --check-prefixes=CHECK,DEFAULT
// RUN: tc-opt %s --split-input-file --tensorcore-set-target="chip=sm_90a sm-count=78" \
// RUN:   | FileCheck %s --check-prefixes=CHECK,OPTION
// RUN: not tc-opt %s --split-input-file --tensorcore-set-target=chip=sm_1 2>&1 | FileCheck %s --check-prefix=ERROR

// DEFAULT: #tensorcore.target<chip = "sm_90a">
// OPTION: #tensorcore.target<chip = "sm_90a", sm_count = 78>
// ERROR: error: unknown chip 'sm_1'
module {}

// -----

// CHECK: #tensorcore.target<chip = "sm_90a", sm_count = 114>
// ERROR: error: the module is written for sm_90a, but is being compiled for sm_1
module attributes {tensorcore.target = #tensorcore.target<chip = "sm_90a", sm_count = 114>} {}

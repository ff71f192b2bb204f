// An embedder may register a `tm_tensor` of their own, as IRDL does here, and the pipeline
// takes its ops.

// RUN: split-file %s %t
// RUN: mlir-opt --load-dialect-plugin=%build/lib/TensorCorePlugin.so \
// RUN:   --load-pass-plugin=%build/lib/TensorCorePlugin.so --irdl-file=%t/dialect.mlir %t/model.mlir \
// RUN:   --pass-pipeline='builtin.module(tensorcore-pipeline)' | FileCheck %s

// CHECK: llvm.func @attention

//--- dialect.mlir
irdl.dialect @tm_tensor {
  irdl.operation @attention {
    %any = irdl.any
    irdl.operands(query: %any, key: %any, value: %any, output: %any)
    irdl.results(result: %any)
  }
}

//--- model.mlir
!t = tensor<2x64x64xf16>
func.func @f(%q: !t, %k: !t, %v: !t) -> !t {
  %empty = tensor.empty() : !t
  %y = "tm_tensor.attention"(%q, %k, %v, %empty) : (!t, !t, !t, !t) -> !t
  return %y : !t
}

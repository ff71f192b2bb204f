// RUN: tc-opt %s --split-input-file --verify-diagnostics

func.func @c23_forward(%q: memref<1x2x4x8xf16>, %k: memref<1x2x6x8xf16>, %v: memref<1x2x6x8xf16>, %o: memref<1x2x4x8xf64>,
    %lse: memref<1x2x4xf32>, %do: memref<1x2x4x8xf16>, %dq: memref<1x2x4x8xf16>, %dk: memref<1x2x6x8xf16>,
    %dv: memref<1x2x6x8xf16>) {
  // expected-error @below {{needs a forward result of rank 4 that holds 'f16' or 'bf16' or 'f32'}}
  tensorcore.attention_grad ins(%q, %k, %v : memref<1x2x4x8xf16>, memref<1x2x6x8xf16>, memref<1x2x6x8xf16>)
    forward(%o, %lse : memref<1x2x4x8xf64>, memref<1x2x4xf32>) output_grad(%do : memref<1x2x4x8xf16>)
    outs(%dq, %dk, %dv : memref<1x2x4x8xf16>, memref<1x2x6x8xf16>, memref<1x2x6x8xf16>)
  return
}

// -----

func.func @c25_lse(%q: memref<1x2x4x8xf16>, %k: memref<1x2x6x8xf16>, %v: memref<1x2x6x8xf16>, %o: memref<1x2x4x8xf16>,
    %lse: memref<1x2x4xf16>, %do: memref<1x2x4x8xf16>, %dq: memref<1x2x4x8xf16>, %dk: memref<1x2x6x8xf16>,
    %dv: memref<1x2x6x8xf16>) {
  // expected-error @below {{needs an lse of rank 3 that holds 'f32'}}
  tensorcore.attention_grad ins(%q, %k, %v : memref<1x2x4x8xf16>, memref<1x2x6x8xf16>, memref<1x2x6x8xf16>)
    forward(%o, %lse : memref<1x2x4x8xf16>, memref<1x2x4xf16>) output_grad(%do : memref<1x2x4x8xf16>)
    outs(%dq, %dk, %dv : memref<1x2x4x8xf16>, memref<1x2x6x8xf16>, memref<1x2x6x8xf16>)
  return
}

// -----

func.func @c26_window(%q: memref<1x2x4x8xf16>, %k: memref<1x2x6x8xf16>, %v: memref<1x2x6x8xf16>, %o: memref<1x2x4x8xf16>,
    %lse: memref<1x2x4xf32>, %do: memref<1x2x4x8xf16>, %dq: memref<1x2x4x8xf16>, %dk: memref<1x2x6x8xf16>,
    %dv: memref<1x2x6x8xf16>) {
  // expected-error @below {{has a window, and so must be causal}}
  tensorcore.attention_grad window 2 ins(%q, %k, %v : memref<1x2x4x8xf16>, memref<1x2x6x8xf16>, memref<1x2x6x8xf16>)
    forward(%o, %lse : memref<1x2x4x8xf16>, memref<1x2x4xf32>) output_grad(%do : memref<1x2x4x8xf16>)
    outs(%dq, %dk, %dv : memref<1x2x4x8xf16>, memref<1x2x6x8xf16>, memref<1x2x6x8xf16>)
  return
}

// -----

func.func @c27_in_place(%q: memref<1x2x4x8xf16>, %k: memref<1x2x6x8xf16>, %v: memref<1x2x6x8xf16>, %o: memref<1x2x4x8xf16>,
    %lse: memref<1x2x4xf32>, %do: memref<1x2x4x8xf16>, %dk: memref<1x2x6x8xf16>, %dv: memref<1x2x6x8xf16>) {
  // expected-error @below {{cannot overwrite a buffer that it reads}}
  tensorcore.attention_grad ins(%q, %k, %v : memref<1x2x4x8xf16>, memref<1x2x6x8xf16>, memref<1x2x6x8xf16>)
    forward(%o, %lse : memref<1x2x4x8xf16>, memref<1x2x4xf32>) output_grad(%do : memref<1x2x4x8xf16>)
    outs(%do, %dk, %dv : memref<1x2x4x8xf16>, memref<1x2x6x8xf16>, memref<1x2x6x8xf16>)
  return
}

// -----

func.func @c27_shared_outs(%q: memref<1x2x4x8xf16>, %k: memref<1x2x6x8xf16>, %v: memref<1x2x6x8xf16>, %o: memref<1x2x4x8xf16>,
    %lse: memref<1x2x4xf32>, %do: memref<1x2x4x8xf16>, %dq: memref<1x2x4x8xf16>, %dk: memref<1x2x6x8xf16>) {
  // expected-error @below {{cannot overwrite a buffer that it reads}}
  tensorcore.attention_grad ins(%q, %k, %v : memref<1x2x4x8xf16>, memref<1x2x6x8xf16>, memref<1x2x6x8xf16>)
    forward(%o, %lse : memref<1x2x4x8xf16>, memref<1x2x4xf32>) output_grad(%do : memref<1x2x4x8xf16>)
    outs(%dq, %dk, %dk : memref<1x2x4x8xf16>, memref<1x2x6x8xf16>, memref<1x2x6x8xf16>)
  return
}

// -----

func.func @c31_seed(%q: memref<1x2x4x8xf16>, %k: memref<1x2x6x8xf16>, %v: memref<1x2x6x8xf16>, %o: memref<1x2x4x8xf16>,
    %lse: memref<1x2x4xf32>, %do: memref<1x2x4x8xf16>, %dq: memref<1x2x4x8xf16>, %dk: memref<1x2x6x8xf16>,
    %dv: memref<1x2x6x8xf16>, %rate: f32, %seed: memref<i32>) {
  // expected-error @below {{needs a seed of rank 0 that holds 'i64'}}
  tensorcore.attention_grad ins(%q, %k, %v : memref<1x2x4x8xf16>, memref<1x2x6x8xf16>, memref<1x2x6x8xf16>)
    forward(%o, %lse : memref<1x2x4x8xf16>, memref<1x2x4xf32>) output_grad(%do : memref<1x2x4x8xf16>)
    outs(%dq, %dk, %dv : memref<1x2x4x8xf16>, memref<1x2x6x8xf16>, memref<1x2x6x8xf16>)
    dropout(%rate, %seed : memref<i32>)
  return
}

// -----

func.func @c32_bytes(%q: memref<1x2x4x8xf16>, %k: memref<1x2x6x8xf8E4M3FN>, %v: memref<1x2x6x8xf8E4M3FN>,
    %o: memref<1x2x4x8xf16>, %lse: memref<1x2x4xf32>, %do: memref<1x2x4x8xf16>, %dq: memref<1x2x4x8xf16>,
    %dk: memref<1x2x6x8xf16>, %dv: memref<1x2x6x8xf16>) {
  // expected-error @below {{needs a key of rank 4 that holds 'f16'}}
  tensorcore.attention_grad ins(%q, %k, %v : memref<1x2x4x8xf16>, memref<1x2x6x8xf8E4M3FN>, memref<1x2x6x8xf8E4M3FN>)
    forward(%o, %lse : memref<1x2x4x8xf16>, memref<1x2x4xf32>) output_grad(%do : memref<1x2x4x8xf16>)
    outs(%dq, %dk, %dv : memref<1x2x4x8xf16>, memref<1x2x6x8xf16>, memref<1x2x6x8xf16>)
  return
}

// -----

func.func @c32_output_grad(%q: memref<1x2x4x8xf16>, %k: memref<1x2x6x8xf16>, %v: memref<1x2x6x8xf16>, %o: memref<1x2x4x8xf16>,
    %lse: memref<1x2x4xf32>, %do: memref<1x2x4x8xf32>, %dq: memref<1x2x4x8xf16>, %dk: memref<1x2x6x8xf16>,
    %dv: memref<1x2x6x8xf16>) {
  // expected-error @below {{needs an output_grad of rank 4 that holds 'f16'}}
  tensorcore.attention_grad ins(%q, %k, %v : memref<1x2x4x8xf16>, memref<1x2x6x8xf16>, memref<1x2x6x8xf16>)
    forward(%o, %lse : memref<1x2x4x8xf16>, memref<1x2x4xf32>) output_grad(%do : memref<1x2x4x8xf32>)
    outs(%dq, %dk, %dv : memref<1x2x4x8xf16>, memref<1x2x6x8xf16>, memref<1x2x6x8xf16>)
  return
}

// -----

func.func @c32_wide_keys(%q: memref<1x2x4x264xf16>, %k: memref<1x2x6x264xf16>, %v: memref<1x2x6x8xf16>, %o: memref<1x2x4x8xf16>,
    %lse: memref<1x2x4xf32>, %do: memref<1x2x4x8xf16>, %dq: memref<1x2x4x264xf16>, %dk: memref<1x2x6x264xf16>,
    %dv: memref<1x2x6x8xf16>) {
  // expected-error @below {{needs head sizes of up to 256, and values with the result's 8 channels, but got 264 and 8}}
  tensorcore.attention_grad ins(%q, %k, %v : memref<1x2x4x264xf16>, memref<1x2x6x264xf16>, memref<1x2x6x8xf16>)
    forward(%o, %lse : memref<1x2x4x8xf16>, memref<1x2x4xf32>) output_grad(%do : memref<1x2x4x8xf16>)
    outs(%dq, %dk, %dv : memref<1x2x4x264xf16>, memref<1x2x6x264xf16>, memref<1x2x6x8xf16>)
  return
}

// -----

func.func @c32_wide_values(%q: memref<1x2x4x8xf16>, %k: memref<1x2x6x8xf16>, %v: memref<1x2x6x264xf16>,
    %o: memref<1x2x4x264xf16>, %lse: memref<1x2x4xf32>, %do: memref<1x2x4x264xf16>, %dq: memref<1x2x4x8xf16>,
    %dk: memref<1x2x6x8xf16>, %dv: memref<1x2x6x264xf16>) {
  // expected-error @below {{but got 8 and 264}}
  tensorcore.attention_grad ins(%q, %k, %v : memref<1x2x4x8xf16>, memref<1x2x6x8xf16>, memref<1x2x6x264xf16>)
    forward(%o, %lse : memref<1x2x4x264xf16>, memref<1x2x4xf32>) output_grad(%do : memref<1x2x4x264xf16>)
    outs(%dq, %dk, %dv : memref<1x2x4x8xf16>, memref<1x2x6x8xf16>, memref<1x2x6x264xf16>)
  return
}

// -----

func.func @c32_unused_channels(%q: memref<1x2x4x8xf16>, %k: memref<1x2x6x8xf16>, %v: memref<1x2x6x16xf16>,
    %o: memref<1x2x4x8xf16>, %lse: memref<1x2x4xf32>, %do: memref<1x2x4x8xf16>, %dq: memref<1x2x4x8xf16>,
    %dk: memref<1x2x6x8xf16>, %dv: memref<1x2x6x8xf16>) {
  // expected-error @below {{values with the result's 8 channels, but got 8 and 16}}
  tensorcore.attention_grad ins(%q, %k, %v : memref<1x2x4x8xf16>, memref<1x2x6x8xf16>, memref<1x2x6x16xf16>)
    forward(%o, %lse : memref<1x2x4x8xf16>, memref<1x2x4xf32>) output_grad(%do : memref<1x2x4x8xf16>)
    outs(%dq, %dk, %dv : memref<1x2x4x8xf16>, memref<1x2x6x8xf16>, memref<1x2x6x8xf16>)
  return
}

// -----

func.func @c33_output_grad_shape(%q: memref<1x2x4x8xf16>, %k: memref<1x2x6x8xf16>, %v: memref<1x2x6x8xf16>,
    %o: memref<1x2x4x8xf16>, %lse: memref<1x2x4xf32>, %do: memref<1x2x5x8xf16>, %dq: memref<1x2x4x8xf16>,
    %dk: memref<1x2x6x8xf16>, %dv: memref<1x2x6x8xf16>) {
  // expected-error @below {{needs dimension 2 of output_grad to be 4, but it is 5}}
  tensorcore.attention_grad ins(%q, %k, %v : memref<1x2x4x8xf16>, memref<1x2x6x8xf16>, memref<1x2x6x8xf16>)
    forward(%o, %lse : memref<1x2x4x8xf16>, memref<1x2x4xf32>) output_grad(%do : memref<1x2x5x8xf16>)
    outs(%dq, %dk, %dv : memref<1x2x4x8xf16>, memref<1x2x6x8xf16>, memref<1x2x6x8xf16>)
  return
}

// -----

func.func @c33_query_shape(%q: memref<1x2x4x8xf16>, %k: memref<1x2x6x8xf16>, %v: memref<1x2x6x8xf16>, %o: memref<1x2x4x8xf16>,
    %lse: memref<1x2x4xf32>, %do: memref<1x2x4x8xf16>, %dq: memref<1x2x4x16xf16>, %dk: memref<1x2x6x8xf16>,
    %dv: memref<1x2x6x8xf16>) {
  // expected-error @below {{needs dimension 3 of the query's gradient to be 8, but it is 16}}
  tensorcore.attention_grad ins(%q, %k, %v : memref<1x2x4x8xf16>, memref<1x2x6x8xf16>, memref<1x2x6x8xf16>)
    forward(%o, %lse : memref<1x2x4x8xf16>, memref<1x2x4xf32>) output_grad(%do : memref<1x2x4x8xf16>)
    outs(%dq, %dk, %dv : memref<1x2x4x16xf16>, memref<1x2x6x8xf16>, memref<1x2x6x8xf16>)
  return
}

// -----

func.func @c33_key_shape(%q: memref<1x2x4x8xf16>, %k: memref<1x1x6x8xf16>, %v: memref<1x1x6x8xf16>, %o: memref<1x2x4x8xf16>,
    %lse: memref<1x2x4xf32>, %do: memref<1x2x4x8xf16>, %dq: memref<1x2x4x8xf16>, %dk: memref<1x2x6x8xf16>,
    %dv: memref<1x1x6x8xf16>) {
  // expected-error @below {{needs dimension 1 of the key's gradient to be 1, but it is 2}}
  tensorcore.attention_grad ins(%q, %k, %v : memref<1x2x4x8xf16>, memref<1x1x6x8xf16>, memref<1x1x6x8xf16>)
    forward(%o, %lse : memref<1x2x4x8xf16>, memref<1x2x4xf32>) output_grad(%do : memref<1x2x4x8xf16>)
    outs(%dq, %dk, %dv : memref<1x2x4x8xf16>, memref<1x2x6x8xf16>, memref<1x1x6x8xf16>)
  return
}

// -----

func.func @c33_value_shape(%q: memref<1x2x4x8xf16>, %k: memref<1x2x6x8xf16>, %v: memref<1x2x6x8xf16>, %o: memref<1x2x4x8xf16>,
    %lse: memref<1x2x4xf32>, %do: memref<1x2x4x8xf16>, %dq: memref<1x2x4x8xf16>, %dk: memref<1x2x6x8xf16>,
    %dv: memref<1x2x4x8xf16>) {
  // expected-error @below {{needs dimension 2 of the value's gradient to be 6, but it is 4}}
  tensorcore.attention_grad ins(%q, %k, %v : memref<1x2x4x8xf16>, memref<1x2x6x8xf16>, memref<1x2x6x8xf16>)
    forward(%o, %lse : memref<1x2x4x8xf16>, memref<1x2x4xf32>) output_grad(%do : memref<1x2x4x8xf16>)
    outs(%dq, %dk, %dv : memref<1x2x4x8xf16>, memref<1x2x6x8xf16>, memref<1x2x4x8xf16>)
  return
}

// -----

func.func @c33_query_type(%q: memref<1x2x4x8xf16>, %k: memref<1x2x6x8xf16>, %v: memref<1x2x6x8xf16>, %o: memref<1x2x4x8xf16>,
    %lse: memref<1x2x4xf32>, %do: memref<1x2x4x8xf16>, %dq: memref<1x2x4x8xf64>, %dk: memref<1x2x6x8xf16>,
    %dv: memref<1x2x6x8xf16>) {
  // expected-error @below {{needs a query's gradient of rank 4 that holds 'f16' or 'bf16' or 'f32'}}
  tensorcore.attention_grad ins(%q, %k, %v : memref<1x2x4x8xf16>, memref<1x2x6x8xf16>, memref<1x2x6x8xf16>)
    forward(%o, %lse : memref<1x2x4x8xf16>, memref<1x2x4xf32>) output_grad(%do : memref<1x2x4x8xf16>)
    outs(%dq, %dk, %dv : memref<1x2x4x8xf64>, memref<1x2x6x8xf16>, memref<1x2x6x8xf16>)
  return
}

// -----

func.func @c33_key_type(%q: memref<1x2x4x8xf16>, %k: memref<1x2x6x8xf16>, %v: memref<1x2x6x8xf16>, %o: memref<1x2x4x8xf16>,
    %lse: memref<1x2x4xf32>, %do: memref<1x2x4x8xf16>, %dq: memref<1x2x4x8xf32>, %dk: memref<1x2x6x8xf16>,
    %dv: memref<1x2x6x8xf16>) {
  // expected-error @below {{needs a key's gradient of rank 4 that holds 'f32'}}
  tensorcore.attention_grad ins(%q, %k, %v : memref<1x2x4x8xf16>, memref<1x2x6x8xf16>, memref<1x2x6x8xf16>)
    forward(%o, %lse : memref<1x2x4x8xf16>, memref<1x2x4xf32>) output_grad(%do : memref<1x2x4x8xf16>)
    outs(%dq, %dk, %dv : memref<1x2x4x8xf32>, memref<1x2x6x8xf16>, memref<1x2x6x8xf16>)
  return
}

// -----

func.func @c33_value_type(%q: memref<1x2x4x8xf16>, %k: memref<1x2x6x8xf16>, %v: memref<1x2x6x8xf16>, %o: memref<1x2x4x8xf16>,
    %lse: memref<1x2x4xf32>, %do: memref<1x2x4x8xf16>, %dq: memref<1x2x4x8xf16>, %dk: memref<1x2x6x8xf16>,
    %dv: memref<1x2x6x8xbf16>) {
  // expected-error @below {{needs a value's gradient of rank 4 that holds 'f16'}}
  tensorcore.attention_grad ins(%q, %k, %v : memref<1x2x4x8xf16>, memref<1x2x6x8xf16>, memref<1x2x6x8xf16>)
    forward(%o, %lse : memref<1x2x4x8xf16>, memref<1x2x4xf32>) output_grad(%do : memref<1x2x4x8xf16>)
    outs(%dq, %dk, %dv : memref<1x2x4x8xf16>, memref<1x2x6x8xf16>, memref<1x2x6x8xbf16>)
  return
}

// -----

func.func @c33_lse_grad_type(%q: memref<1x2x4x8xf16>, %k: memref<1x2x6x8xf16>, %v: memref<1x2x6x8xf16>, %o: memref<1x2x4x8xf16>,
    %lse: memref<1x2x4xf32>, %do: memref<1x2x4x8xf16>, %dq: memref<1x2x4x8xf16>, %dk: memref<1x2x6x8xf16>,
    %dv: memref<1x2x6x8xf16>, %lse_grad: memref<1x2x4xf16>) {
  // expected-error @below {{needs an lse_grad of rank 3 that holds 'f32'}}
  tensorcore.attention_grad ins(%q, %k, %v : memref<1x2x4x8xf16>, memref<1x2x6x8xf16>, memref<1x2x6x8xf16>)
    forward(%o, %lse : memref<1x2x4x8xf16>, memref<1x2x4xf32>) output_grad(%do : memref<1x2x4x8xf16>)
    outs(%dq, %dk, %dv : memref<1x2x4x8xf16>, memref<1x2x6x8xf16>, memref<1x2x6x8xf16>)
    lse_grad(%lse_grad : memref<1x2x4xf16>)
  return
}

// -----

func.func @c33_lse_grad_shape(%q: memref<1x2x4x8xf16>, %k: memref<1x2x6x8xf16>, %v: memref<1x2x6x8xf16>, %o: memref<1x2x4x8xf16>,
    %lse: memref<1x2x4xf32>, %do: memref<1x2x4x8xf16>, %dq: memref<1x2x4x8xf16>, %dk: memref<1x2x6x8xf16>,
    %dv: memref<1x2x6x8xf16>, %lse_grad: memref<1x2x6xf32>) {
  // expected-error @below {{needs dimension 2 of lse_grad to be 4, but it is 6}}
  tensorcore.attention_grad ins(%q, %k, %v : memref<1x2x4x8xf16>, memref<1x2x6x8xf16>, memref<1x2x6x8xf16>)
    forward(%o, %lse : memref<1x2x4x8xf16>, memref<1x2x4xf32>) output_grad(%do : memref<1x2x4x8xf16>)
    outs(%dq, %dk, %dv : memref<1x2x4x8xf16>, memref<1x2x6x8xf16>, memref<1x2x6x8xf16>)
    lse_grad(%lse_grad : memref<1x2x6xf32>)
  return
}

// -----

func.func @c33_bias_grad_type(%q: memref<1x2x4x8xf16>, %k: memref<1x2x6x8xf16>, %v: memref<1x2x6x8xf16>, %o: memref<1x2x4x8xf16>,
    %lse: memref<1x2x4xf32>, %do: memref<1x2x4x8xf16>, %dq: memref<1x2x4x8xf16>, %dk: memref<1x2x6x8xf16>,
    %dv: memref<1x2x6x8xf16>, %bias: memref<1x2x4x6xf32>, %bias_grad: memref<1x2x4x6xi1>) {
  // expected-error @below {{needs a bias_grad of rank 4 that holds 'f16' or 'bf16' or 'f32'}}
  tensorcore.attention_grad ins(%q, %k, %v : memref<1x2x4x8xf16>, memref<1x2x6x8xf16>, memref<1x2x6x8xf16>)
    forward(%o, %lse : memref<1x2x4x8xf16>, memref<1x2x4xf32>) output_grad(%do : memref<1x2x4x8xf16>)
    outs(%dq, %dk, %dv : memref<1x2x4x8xf16>, memref<1x2x6x8xf16>, memref<1x2x6x8xf16>)
    bias(%bias : memref<1x2x4x6xf32>) bias_grad(%bias_grad : memref<1x2x4x6xi1>)
  return
}

// -----

func.func @c33_broadcast_bias_grad(%q: memref<1x2x4x8xf16>, %k: memref<1x2x6x8xf16>, %v: memref<1x2x6x8xf16>,
    %o: memref<1x2x4x8xf16>, %lse: memref<1x2x4xf32>, %do: memref<1x2x4x8xf16>, %dq: memref<1x2x4x8xf16>,
    %dk: memref<1x2x6x8xf16>, %dv: memref<1x2x6x8xf16>, %bias: memref<1x1x4x6xf32>, %bias_grad: memref<1x1x4x6xf32>) {
  // expected-error @below {{needs dimension 1 of bias_grad to be 2, but it is 1}}
  tensorcore.attention_grad ins(%q, %k, %v : memref<1x2x4x8xf16>, memref<1x2x6x8xf16>, memref<1x2x6x8xf16>)
    forward(%o, %lse : memref<1x2x4x8xf16>, memref<1x2x4xf32>) output_grad(%do : memref<1x2x4x8xf16>)
    outs(%dq, %dk, %dv : memref<1x2x4x8xf16>, memref<1x2x6x8xf16>, memref<1x2x6x8xf16>)
    bias(%bias : memref<1x1x4x6xf32>) bias_grad(%bias_grad : memref<1x1x4x6xf32>)
  return
}

// -----

func.func @c33_no_bias(%q: memref<1x2x4x8xf16>, %k: memref<1x2x6x8xf16>, %v: memref<1x2x6x8xf16>, %o: memref<1x2x4x8xf16>,
    %lse: memref<1x2x4xf32>, %do: memref<1x2x4x8xf16>, %dq: memref<1x2x4x8xf16>, %dk: memref<1x2x6x8xf16>,
    %dv: memref<1x2x6x8xf16>, %bias_grad: memref<1x2x4x6xf32>) {
  // expected-error @below {{takes a bias_grad only with a bias of floats, and without offsets}}
  tensorcore.attention_grad ins(%q, %k, %v : memref<1x2x4x8xf16>, memref<1x2x6x8xf16>, memref<1x2x6x8xf16>)
    forward(%o, %lse : memref<1x2x4x8xf16>, memref<1x2x4xf32>) output_grad(%do : memref<1x2x4x8xf16>)
    outs(%dq, %dk, %dv : memref<1x2x4x8xf16>, memref<1x2x6x8xf16>, memref<1x2x6x8xf16>)
    bias_grad(%bias_grad : memref<1x2x4x6xf32>)
  return
}

// -----

func.func @c33_bias_of_bools(%q: memref<1x2x4x8xf16>, %k: memref<1x2x6x8xf16>, %v: memref<1x2x6x8xf16>, %o: memref<1x2x4x8xf16>,
    %lse: memref<1x2x4xf32>, %do: memref<1x2x4x8xf16>, %dq: memref<1x2x4x8xf16>, %dk: memref<1x2x6x8xf16>,
    %dv: memref<1x2x6x8xf16>, %bias: memref<1x2x4x6xi1>, %bias_grad: memref<1x2x4x6xf32>) {
  // expected-error @below {{takes a bias_grad only with a bias of floats, and without offsets}}
  tensorcore.attention_grad ins(%q, %k, %v : memref<1x2x4x8xf16>, memref<1x2x6x8xf16>, memref<1x2x6x8xf16>)
    forward(%o, %lse : memref<1x2x4x8xf16>, memref<1x2x4xf32>) output_grad(%do : memref<1x2x4x8xf16>)
    outs(%dq, %dk, %dv : memref<1x2x4x8xf16>, memref<1x2x6x8xf16>, memref<1x2x6x8xf16>)
    bias(%bias : memref<1x2x4x6xi1>) bias_grad(%bias_grad : memref<1x2x4x6xf32>)
  return
}

// -----

func.func @c33_query_offsets(%q: memref<1x2x4x8xf16>, %k: memref<1x2x6x8xf16>, %v: memref<1x2x6x8xf16>, %o: memref<1x2x4x8xf16>,
    %lse: memref<1x2x4xf32>, %do: memref<1x2x4x8xf16>, %dq: memref<1x2x4x8xf16>, %dk: memref<1x2x6x8xf16>,
    %dv: memref<1x2x6x8xf16>, %bias: memref<1x2x1x1xf32>, %bias_grad: memref<1x2x4x6xf32>, %query_offsets: memref<2xi32>) {
  // expected-error @below {{takes a bias_grad only with a bias of floats, and without offsets}}
  tensorcore.attention_grad ins(%q, %k, %v : memref<1x2x4x8xf16>, memref<1x2x6x8xf16>, memref<1x2x6x8xf16>)
    forward(%o, %lse : memref<1x2x4x8xf16>, memref<1x2x4xf32>) output_grad(%do : memref<1x2x4x8xf16>)
    outs(%dq, %dk, %dv : memref<1x2x4x8xf16>, memref<1x2x6x8xf16>, memref<1x2x6x8xf16>)
    bias(%bias : memref<1x2x1x1xf32>) bias_grad(%bias_grad : memref<1x2x4x6xf32>) query_offsets(%query_offsets : memref<2xi32>)
  return
}

// -----

func.func @c33_key_offsets(%q: memref<1x2x4x8xf16>, %k: memref<1x2x6x8xf16>, %v: memref<1x2x6x8xf16>, %o: memref<1x2x4x8xf16>,
    %lse: memref<1x2x4xf32>, %do: memref<1x2x4x8xf16>, %dq: memref<1x2x4x8xf16>, %dk: memref<1x2x6x8xf16>,
    %dv: memref<1x2x6x8xf16>, %bias: memref<1x2x1x1xf32>, %bias_grad: memref<1x2x4x6xf32>, %key_offsets: memref<2xi32>) {
  // expected-error @below {{takes a bias_grad only with a bias of floats, and without offsets}}
  tensorcore.attention_grad ins(%q, %k, %v : memref<1x2x4x8xf16>, memref<1x2x6x8xf16>, memref<1x2x6x8xf16>)
    forward(%o, %lse : memref<1x2x4x8xf16>, memref<1x2x4xf32>) output_grad(%do : memref<1x2x4x8xf16>)
    outs(%dq, %dk, %dv : memref<1x2x4x8xf16>, memref<1x2x6x8xf16>, memref<1x2x6x8xf16>)
    bias(%bias : memref<1x2x1x1xf32>) bias_grad(%bias_grad : memref<1x2x4x6xf32>) key_offsets(%key_offsets : memref<2xi32>)
  return
}

// -----

func.func @c34_sine(%q: memref<1x2x4x8xf16>, %k: memref<1x2x6x8xf16>, %v: memref<1x2x6x8xf16>, %o: memref<1x2x4x8xf16>,
    %lse: memref<1x2x4xf32>, %do: memref<1x2x4x8xf16>, %dq: memref<1x2x4x8xf16>, %dk: memref<1x2x6x8xf16>,
    %dv: memref<1x2x6x8xf16>) {
  tensorcore.attention_grad ins(%q, %k, %v : memref<1x2x4x8xf16>, memref<1x2x6x8xf16>, memref<1x2x6x8xf16>)
    forward(%o, %lse : memref<1x2x4x8xf16>, memref<1x2x4xf32>) output_grad(%do : memref<1x2x4x8xf16>)
    outs(%dq, %dk, %dv : memref<1x2x4x8xf16>, memref<1x2x6x8xf16>, memref<1x2x6x8xf16>)
    scores {
    ^bb0(%score: f32, %batch: index, %head: index, %query: index, %key: index):
      %twice = arith.addf %score, %score : f32
      // expected-error @below {{'math.sin' op depends on the score, and has no known derivative}}
      %wave = math.sin %twice : f32
      tensorcore.yield %wave : f32
    }
  return
}

// -----

func.func @c34_bits(%q: memref<1x2x4x8xf16>, %k: memref<1x2x6x8xf16>, %v: memref<1x2x6x8xf16>, %o: memref<1x2x4x8xf16>,
    %lse: memref<1x2x4xf32>, %do: memref<1x2x4x8xf16>, %dq: memref<1x2x4x8xf16>, %dk: memref<1x2x6x8xf16>,
    %dv: memref<1x2x6x8xf16>) {
  tensorcore.attention_grad ins(%q, %k, %v : memref<1x2x4x8xf16>, memref<1x2x6x8xf16>, memref<1x2x6x8xf16>)
    forward(%o, %lse : memref<1x2x4x8xf16>, memref<1x2x4xf32>) output_grad(%do : memref<1x2x4x8xf16>)
    outs(%dq, %dk, %dv : memref<1x2x4x8xf16>, memref<1x2x6x8xf16>, memref<1x2x6x8xf16>)
    scores {
    ^bb0(%score: f32, %batch: index, %head: index, %query: index, %key: index):
      // expected-error @below {{'arith.bitcast' op depends on the score, and has no known derivative}}
      %bits = arith.bitcast %score : f32 to i32
      %same = arith.bitcast %bits : i32 to f32
      tensorcore.yield %same : f32
    }
  return
}

// -----

func.func @forward_only(%q: memref<1x2x4x8xf16>, %k: memref<1x2x6x8xf16>, %v: memref<1x2x6x8xf16>, %o: memref<1x2x4x8xf16>,
    %lse: memref<1x2x4xf32>, %do: memref<1x2x4x8xf16>, %dq: memref<1x2x4x8xf16>, %dk: memref<1x2x6x8xf16>,
    %dv: memref<1x2x6x8xf16>) {
  // expected-error @below {{has no attribute "plain_softmax"}}
  tensorcore.attention_grad {plain_softmax} ins(%q, %k, %v : memref<1x2x4x8xf16>, memref<1x2x6x8xf16>, memref<1x2x6x8xf16>)
    forward(%o, %lse : memref<1x2x4x8xf16>, memref<1x2x4xf32>) output_grad(%do : memref<1x2x4x8xf16>)
    outs(%dq, %dk, %dv : memref<1x2x4x8xf16>, memref<1x2x6x8xf16>, memref<1x2x6x8xf16>)
  return
}

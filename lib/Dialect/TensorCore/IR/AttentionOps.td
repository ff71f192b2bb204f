//===- AttentionOps.td - Attention ----------------------------------------===//

#ifndef TENSORCORE_DIALECT_TENSORCORE_IR_ATTENTIONOPS_TD
#define TENSORCORE_DIALECT_TENSORCORE_IR_ATTENTIONOPS_TD

class TensorCore_AttentionLikeOp<string mnemonic, string operandFormat,
                                  string clauseFormat, dag ownAttributes = (ins)>
    : TensorCore_DestinationOp<mnemonic, [AttrSizedOperandSegments,
                                          TensorCore_AttentionLikeOpInterface]> {
  // Bytecode holds the attributes in this order.
  dag sharedAttributes = !con((ins
    OptionalAttr<AffineMapArrayAttr>:$extra_maps,
    OptionalAttr<TensorCore_CornerAttr>:$causal,
    OptionalAttr<ConfinedAttr<I64Attr, [IntPositive]>>:$window,
    UnitAttr:$approximate
  ), ownAttributes, (ins
    OptionalAttr<TensorCore_ScheduleAttr>:$schedule,
    OptionalAttr<TensorCore_BoundsAttr>:$bounds
  ));
  let regions = (region MaxSizedRegion<1>:$scores);
  let assemblyFormat = [{
    (`causal` $causal^)? (`window` $window^)? attr-dict
    `ins` `(` $query `,` $key `,` $value `:` type($query) `,` type($key) `,` type($value) `)`
  }] # operandFormat # "\n    oilist(" # clauseFormat # [{
      | `scale` `(` $scale `)`
      | `bias` `(` $bias `:` type($bias) `)`
      | `query_lengths` `(` $query_lengths `:` type($query_lengths) `)`
      | `key_lengths` `(` $key_lengths `:` type($key_lengths) `)`
      | `query_offsets` `(` $query_offsets `:` type($query_offsets) `)`
      | `key_offsets` `(` $key_offsets `:` type($key_offsets) `)`
      | `sinks` `(` $sinks `:` type($sinks) `)`
      | `max_queries` `(` $max_queries `)`)
    (`dropout` `(` $dropout^ `,` $seed `:` type($seed) `)`)?
    (`extras` `(` $extras^ `:` type($extras) `)` `maps` $extra_maps)?
    (`scores` $scores^)? (`->` type($result_tensors)^)?
  }];
  code attentionMethods = destinationMethods # [{
    std::array<StringRef, 4> getExtentNames() {
      return {"batch", "queries", "keys", "head size"};
    }
    SharedSizes getSharedSizes() { return getAttentionSizes(*this); }
    OperandContents getContents(Value operand) {
      return getAttentionContents(*this, operand);
    }
  }];
}

def TensorCore_AttentionOp : TensorCore_AttentionLikeOp<"attention",
    "`outs` `(` $output `:` type($output) `)`", [{
      `lse` `(` $lse `:` type($lse) `)`
      | `page_table` `(` $page_table `:` type($page_table) `)`
      | `key_scales` `(` $key_scales `:` type($key_scales) `)`
      | `value_scales` `(` $value_scales `:` type($value_scales) `)`}],
    (ins UnitAttr:$plain_softmax)> {
  let summary = "Scaled dot-product attention";
  let description = [{
    For each batch, head and query, the op computes the mean of the `value`
    vectors, weighted by the softmax of the query's scores against its visible
    keys. The arrays are batch x head x sequence position x channel. Any other
    order in memory is expressed with strides. If there are fewer K/V heads than
    query heads, consecutive query heads share one, as in grouped-query
    attention.

    A score is the f32 dot product of a query and a key, times `scale`, plus
    `bias`. The default `scale` is one over the square root of the head size. A
    `scores` region can then modify the score. It takes the score, its batch,
    head, query and key indices, and one element of each auxiliary input in
    `extras`, and it yields the score to use.

    The softmax weights P are rounded to the query's type before they multiply
    the values, and the result is normalized afterward. `sinks` gives each head
    one more score, which takes its share of the softmax and has no value. `lse`
    receives the log-sum-exp of each query's scores, the sink's included.

    `key` and `value` may hold 8-bit floats, which are widened exactly. Each K/V
    head of each sequence can have a factor in `key_scales`, which multiplies
    `scale`, and one in `value_scales`, which multiplies the result. If `value`
    has more channels than `output`, only the first are used. So one array can
    be both `key` and `value`, as in multi-head latent attention (MLA).

    Each entry of the batch is a sequence. Three clauses store them otherwise:

    | Clause | Where sequence b lies |
    |---|---|
    | `query_offsets` | Its rows of `query`, `output` and `lse` run from offset b up to offset b + 1. Those arrays have a batch of 1. The rows after the last offset are queries that see no key |
    | `key_offsets` | Its rows of `key` and `value` are given in the same way |
    | `page_table` | The first dimension of `key` and `value` counts pages, of S keys each. Key j is row j mod S of the page `page_table[b, j / S]` |

    The indices of queries and keys, in masks and in `scores`, count from the
    start of their sequence. `max_queries` is a hint of how many queries the
    longest sequence has. It only helps to choose a kernel.

    Every key is visible to a query, unless one of the following masks it:

    | Clause or value | What it masks |
    |---|---|
    | `key_lengths` | the keys at or beyond that length, which are never read |
    | `query_lengths` | all keys, for the queries at or beyond that length |
    | `causal upper_left` | for query i, the keys after key i |
    | `causal lower_right` | the keys after a diagonal that aligns the last query with the last key, as given by the lengths |
    | `window N` | all but the last N keys up to the causal diagonal |
    | a `bias` of i1 | the keys where it is false |
    | a score of minus infinity | that score's key |

    A length that is negative, or greater than the room of its sequence, makes
    the call [fail](functions.md#failures-on-the-device). So do offsets that do
    not rise from 0 within their array, and a page that is out of range and holds
    a visible key. A query with no visible key gives zeros, and an `lse` of minus
    infinity. An Inf or a NaN in `value` does not reach the queries for which its
    key is masked. A key that a mask [hides](attention.md#masks) may be left
    unread.

    With `plain_softmax`, a query whose scores and sink are all minus infinity
    gives NaN, as `linalg.softmax` does, and the values of masked keys that are
    read are multiplied by zero. An attention that is raised from `linalg` ops
    has this attribute.

    `dropout` takes a rate R and a seed. It sets each weight to zero with the
    probability R, after the softmax, and multiplies the others by 1 / (1 - R).
    Which weights it drops is [a function](attention.md#dropout) of the seed and
    of their four indices. A rate outside the range from 0 to 1 is refused.

    `approximate` allows the GPU's instructions for the exponential and the
    reciprocal, whose error is 2^-22. The pass pipeline sets it, except under
    the preset `hpc`.

    Constraints, in addition to 2 of `gemm`, and to 8 for the `scores` region:

    23. `query`, `key` and `value` have rank 4. `query` holds f16 or bf16. `key`
        and `value` both hold that type, or both f8E4M3FN, or both f8E5M2.
        `output` holds f16, bf16 or f32.
    24. `query` is B x H x Q x D, `key` is B x G x K x D, `value` is B x G x K x
        V, and `output` is B x H x Q x E. H and G are static, and G divides H. D,
        V and E are static multiples of 8. D and V are at most 576, and E is at
        most V and at most 512. With 8-bit keys, D and V are multiples of 16.
    25. `lse` is B x H x Q of f32, and each array of lengths is B of i32. `bias`
        is B x H x Q x K of f16, bf16, f32 or i1, and each array of scales is B x
        G of f32. Both are broadcast along each dimension with a static size of
        1. `sinks` is H of f16, bf16 or f32. Each extra has a map that picks its
        indices from the batch, head, query and key.
    26. `window` needs `causal`, and extras need a `scores` region.
        `plain_softmax` excludes `causal`, lengths, offsets and pages.
    27. A memref that the op writes is not also another of its operands.
    29. Each array of offsets is B + 1 of i32, and the arrays that it divides
        have a static batch of 1. No bias or extra is indexed by the queries or
        the keys that it divides. `max_queries` needs `query_offsets`.
    30. `page_table` is B x P of i32. It needs `key_lengths`, and excludes
        `key_offsets`. The page size S is static and at least 1, and a bias or
        an extra has P x S keys.
    31. The seed of `dropout` is an array of rank 0 that holds i64.

    ```mlir
    !q = tensor<2x8x?x64xbf16>
    !kv = tensor<2x2x?x64xbf16>
    func.func @alibi(%q: !q, %k: !kv, %v: !kv, %slopes: tensor<8xf32>) -> !q {
      %o = tensorcore.attention causal lower_right
          ins(%q, %k, %v : !q, !kv, !kv) outs(%q : !q)
          extras(%slopes : tensor<8xf32>) maps [affine_map<(b, h, q, k) -> (h)>]
          scores {
          ^bb0(%score: f32, %batch: index, %head: index, %query: index,
               %key: index, %slope: f32):
            %whole = arith.index_cast %key : index to i32
            %place = arith.sitofp %whole : i32 to f32
            %edited = math.fma %slope, %place, %score : f32
            tensorcore.yield %edited : f32
          } -> !q
      return %o : !q
    }
    ```
  }];
  let arguments = !con((ins
    TensorCore_Shaped:$query,
    TensorCore_Shaped:$key,
    TensorCore_Shaped:$value,
    TensorCore_Shaped:$output,
    Optional<TensorCore_Shaped>:$lse,
    Optional<F32>:$scale,
    Optional<TensorCore_Shaped>:$bias,
    Optional<TensorCore_Shaped>:$query_lengths,
    Optional<TensorCore_Shaped>:$key_lengths,
    Variadic<TensorCore_Shaped>:$extras,
    Optional<TensorCore_Shaped>:$query_offsets,
    Optional<TensorCore_Shaped>:$key_offsets,
    Optional<TensorCore_Shaped>:$page_table,
    Optional<TensorCore_Shaped>:$key_scales,
    Optional<TensorCore_Shaped>:$value_scales,
    Optional<TensorCore_Shaped>:$sinks,
    Optional<Index>:$max_queries,
    Optional<F32>:$dropout,
    Optional<TensorCore_Shaped>:$seed
  ), sharedAttributes);
  let builders = [
    OpBuilder<(ins "Value":$query, "Value":$key, "Value":$value,
                   "Value":$output, CArg<"Value", "{}">:$lse)>
  ];
  let extraClassDeclaration = attentionMethods # [{
    MutableOperandRange getDpsInitsMutable() {
      return {*this, 3, getLse() ? 2U : 1U};
    }
    unsigned getNumMmaOperands() { return 3; }
  }];
  let hasRegionVerifier = 1;
}

def TensorCore_AttentionGradOp : TensorCore_AttentionLikeOp<"attention_grad", [{
      `forward` `(` $output `,` $lse `:` type($output) `,` type($lse) `)`
      `output_grad` `(` $output_grad `:` type($output_grad) `)`
      `outs` `(` $query_grad `,` $key_grad `,` $value_grad `:`
        type($query_grad) `,` type($key_grad) `,` type($value_grad) `)`}], [{
      `bias_grad` `(` $bias_grad `:` type($bias_grad) `)`
      | `lse_grad` `(` $lse_grad `:` type($lse_grad) `)`}]> {
  let summary = "The gradients of an attention";
  let description = [{
    The op computes the gradients of a loss with respect to `query`, `key` and
    `value`, from `output_grad`, which is the gradient with respect to the result
    of an [`attention`](#tensorcoreattention). It takes the same inputs and
    clauses as that op, apart from `plain_softmax` and those of paged and 8-bit
    caches, and in `forward` that op's result and `lse`. If the loss also depends
    on `lse`, `lse_grad` is that gradient.

    With O for the result and dO for its gradient, it computes for each head:

    ```text
    P  = exp(score - lse)
    dS = P * (dO V^T - rowsum(dO * O) + lse_grad) * slope
    dV = P^T dO        dQ = scale * dS K        dK = scale * dS^T Q
    ```

    `slope` is the derivative of the `scores` region with respect to the score,
    or 1. P and dS are rounded to the query's type before they are multiplied.
    Dropout applies to dO V^T, and to the P of dV. The query heads that share a
    K/V head all add to its gradients. `bias_grad` receives dS before that
    rounding. The gradient of a broadcast bias is a sum of it.

    An `lse` of a magnitude above 2^14 has lost the row's sum to rounding, as it
    does if a mask of -1e9 covers the whole row. P is then the softmax of the
    row's scores and its sink, which are computed anew.

    A pair of a query and a key that is masked adds nothing to any gradient, even
    if their rows hold an Inf or a NaN. So queries and keys beyond their lengths,
    or after the last offset, have gradients of zero.

    Constraints, in addition to those of `attention`:

    32. `key`, `value` and `output_grad` hold the query's type, and both head
        sizes are at most 256. `value` has the channels of the result.
    33. Each gradient has the shape of its array. Those in `outs` all hold f16,
        all bf16 or all f32, and `lse_grad` holds f32. `bias_grad` is B x H x Q x K
        of f16, bf16 or f32. It needs a `bias` of floats, and excludes offsets.
    34. Each op of `scores` that depends on the score has a
        [known derivative](attention.md#gradients).

    ```mlir
    !q = tensor<2x8x512x64xbf16>
    !kv = tensor<2x2x512x64xbf16>
    !lse = tensor<2x8x512xf32>
    func.func @step(%q: !q, %k: !kv, %v: !kv, %do: !q) -> (!q, !kv, !kv) {
      %rows = tensor.empty() : !lse
      %o, %lse = tensorcore.attention causal upper_left
          ins(%q, %k, %v : !q, !kv, !kv) outs(%q : !q) lse(%rows : !lse)
          -> !q, !lse
      %dq, %dk, %dv = tensorcore.attention_grad causal upper_left
          ins(%q, %k, %v : !q, !kv, !kv) forward(%o, %lse : !q, !lse)
          output_grad(%do : !q) outs(%q, %k, %v : !q, !kv, !kv) -> !q, !kv, !kv
      return %dq, %dk, %dv : !q, !kv, !kv
    }
    ```
  }];
  let arguments = !con((ins
    TensorCore_Shaped:$query,
    TensorCore_Shaped:$key,
    TensorCore_Shaped:$value,
    TensorCore_Shaped:$output_grad,
    TensorCore_Shaped:$output,
    TensorCore_Shaped:$lse,
    TensorCore_Shaped:$query_grad,
    TensorCore_Shaped:$key_grad,
    TensorCore_Shaped:$value_grad,
    Optional<TensorCore_Shaped>:$bias_grad,
    Optional<TensorCore_Shaped>:$lse_grad,
    Optional<F32>:$scale,
    Optional<TensorCore_Shaped>:$bias,
    Optional<TensorCore_Shaped>:$query_lengths,
    Optional<TensorCore_Shaped>:$key_lengths,
    Variadic<TensorCore_Shaped>:$extras,
    Optional<TensorCore_Shaped>:$query_offsets,
    Optional<TensorCore_Shaped>:$key_offsets,
    Optional<TensorCore_Shaped>:$sinks,
    Optional<Index>:$max_queries,
    Optional<F32>:$dropout,
    Optional<TensorCore_Shaped>:$seed
  ), sharedAttributes);
  let builders = [
    OpBuilder<(ins "ValueRange":$inputs, "Value":$outputGrad, "Value":$output,
                   "Value":$lse, "ValueRange":$gradients)>
  ];
  let extraClassDeclaration = attentionMethods # [{
    MutableOperandRange getDpsInitsMutable() {
      return {*this, 6, getBiasGrad() ? 4U : 3U};
    }
    unsigned getNumMmaOperands() { return 4; }
  }];
  let hasRegionVerifier = 1;
}

#endif // TENSORCORE_DIALECT_TENSORCORE_IR_ATTENTIONOPS_TD

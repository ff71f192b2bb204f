//===- AttentionOps.td - Attention ----------------------------------------===//

#ifndef TENSORCORE_DIALECT_TENSORCORE_IR_ATTENTIONOPS_TD
#define TENSORCORE_DIALECT_TENSORCORE_IR_ATTENTIONOPS_TD

def TensorCore_AttentionOp : TensorCore_DestinationOp<"attention", [
    AttrSizedOperandSegments, TensorCore_ScheduledOpInterface]> {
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

    The softmax weights P are rounded to the operands' type before they multiply
    the values, and the result is normalized afterward. `lse` receives the
    log-sum-exp of each query's scores.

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

    A length that is negative, or greater than the size of its array, makes the
    call [fail](functions.md#failures-on-the-device). A query with no visible
    key gives zeros, and an `lse` of minus infinity. An Inf or a NaN in `value`
    does not reach the queries for which its key is masked.

    With `plain_softmax`, a query whose scores are all minus infinity gives NaN,
    as `linalg.softmax` does, and the values of masked keys are multiplied by
    zero. An attention that is raised from `linalg` ops has this attribute.

    `approximate` allows the GPU's exponential instruction, whose error is
    2^-22. The pass pipeline sets it, except under the preset `hpc`.

    Constraints, in addition to 2 of `gemm`, and to 8 for the `scores` region:

    23. `query`, `key` and `value` have rank 4, and all hold f16 or all hold
        bf16. `output` holds f16, bf16 or f32.
    24. `query` is B x H x Q x D, `key` is B x G x K x D, `value` is B x G x K x
        E, and `output` is B x H x Q x E. H and G are static, and G divides H. D
        and E are static multiples of 8, up to 256.
    25. `lse` is B x H x Q of f32, and each array of lengths is B of i32. `bias`
        is B x H x Q x K of f16, bf16, f32 or i1, and is broadcast along each
        dimension with a static size of 1. Each extra has a map that picks its
        indices from the batch, head, query and key.
    26. `window` needs `causal`, and extras need a `scores` region.
        `plain_softmax` excludes `causal` and lengths.
    27. A memref that the op writes is not also another of its operands.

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
  let arguments = (ins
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
    OptionalAttr<AffineMapArrayAttr>:$extra_maps,
    OptionalAttr<TensorCore_CornerAttr>:$causal,
    OptionalAttr<ConfinedAttr<I64Attr, [IntPositive]>>:$window,
    UnitAttr:$approximate,
    UnitAttr:$plain_softmax,
    OptionalAttr<TensorCore_ScheduleAttr>:$schedule,
    OptionalAttr<TensorCore_BoundsAttr>:$bounds
  );
  let regions = (region MaxSizedRegion<1>:$scores);
  let assemblyFormat = [{
    (`causal` $causal^)? (`window` $window^)? attr-dict
    `ins` `(` $query `,` $key `,` $value `:` type($query) `,` type($key) `,` type($value) `)`
    `outs` `(` $output `:` type($output) `)`
    oilist(`lse` `(` $lse `:` type($lse) `)`
      | `scale` `(` $scale `)`
      | `bias` `(` $bias `:` type($bias) `)`
      | `query_lengths` `(` $query_lengths `:` type($query_lengths) `)`
      | `key_lengths` `(` $key_lengths `:` type($key_lengths) `)`)
    (`extras` `(` $extras^ `:` type($extras) `)` `maps` $extra_maps)?
    (`scores` $scores^)? (`->` type($result_tensors)^)?
  }];
  let extraClassDeclaration = destinationMethods # [{
    MutableOperandRange getDpsInitsMutable() {
      return {*this, 3, getLse() ? 2U : 1U};
    }
    std::array<StringRef, 4> getExtentNames() {
      return {"batch", "queries", "keys", "head size"};
    }
    SharedSizes getSharedSizes();
    OperandContents getContents(Value operand);
    unsigned getNumMmaOperands() { return 3; }
  }];
  let hasRegionVerifier = 1;
}

#endif // TENSORCORE_DIALECT_TENSORCORE_IR_ATTENTIONOPS_TD

//===- AttentionOps.td - Attention ----------------------------------------===//

#ifndef TENSORCORE_DIALECT_TENSORCORE_IR_ATTENTIONOPS_TD
#define TENSORCORE_DIALECT_TENSORCORE_IR_ATTENTIONOPS_TD

def TensorCore_AttentionOp : TensorCore_DestinationOp<"attention", [
    AttrSizedOperandSegments, TensorCore_ScheduledOpInterface]> {
  let summary = "Scaled dot-product attention";
  let description = [{
    For each batch, head and query, gives the mean of the `value`s, weighted by
    the softmax of the query's scores against the keys that it sees. Arrays are
    batch x head x position x channel. Any other order is a matter of strides.
    With fewer heads of keys, consecutive heads of queries share one.

    A score is the f32 sum of `query * key`, times `scale`, plus `bias`. `scale`
    is by default one over the root of the head size. The `scores` region then
    takes the score, its batch, head, query and key, and an element of each
    extra, and gives the score to use. Weights are rounded to the operands' type
    before they meet the values, and are normalised afterwards. `lse` gets the
    logarithm of each query's sum of exponentials.

    A query sees every key, unless one of these hides it:

    | Part | Hides |
    |---|---|
    | `key_lengths` | the keys from that length on. They are never read |
    | `query_lengths` | every key, from the queries from that length on |
    | `causal upper_left` | from query i, the keys after i |
    | `causal lower_right` | the same, with the last query at the last key, by the lengths |
    | `window N` | all but the last N keys up to that diagonal |
    | a `bias` of i1 | the keys where it is false |
    | a score of minus infinity | that key |

    A length that is negative, or greater than the size of its array, makes the
    call [fail](functions.md#failures-on-the-device). A query that sees no key gives
    zeros, and an `lse` of minus infinity. A value that is not finite may spoil
    its channel for queries that do not see it, unless `key_lengths` hides it.

    With `plain_softmax`, a query whose scores are all minus infinity gives NaN,
    as `linalg.softmax` does. An attention that is raised from linalg has it.

    `approximate` allows the GPU's own exponential, whose error is 2^-22. The
    pipeline sets it, except under the preset `hpc`.

    Constraints, beside 2 of `gemm` and 8 on the region:

    23. `query`, `key` and `value` have rank 4, and all hold f16 or all bf16.
        `output` holds f16, bf16 or f32.
    24. They are B x H x Q x D, B x G x K x D, B x G x K x E and B x H x Q x E.
        H and G are static, and G divides H. D and E are static multiples of 8,
        up to 256.
    25. `lse` is B x H x Q of f32, and lengths are B of i32. `bias` is
        B x H x Q x K of f16, bf16, f32 or i1, where a static 1 stands for any
        size. Each extra has a map that picks its indices from those four.
    26. A `window` needs `causal`, and extras need `scores`. `plain_softmax`
        excludes `causal` and lengths.
    27. A memref that is written is no other operand.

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

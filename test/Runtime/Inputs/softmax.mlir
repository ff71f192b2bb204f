!t = tensor<512x4096xf32>
func.func @softmax(%x: !t) -> !t {
  %0 = tensor.empty() : !t
  %1 = linalg.softmax dimension(1) ins(%x : !t) outs(%0 : !t) -> !t
  return %1 : !t
}

// Two layers on channels-first images of any batch size. The first has three
// channels and a stride. What lies between them is kept with its channels last.
#stem = #tensorcore.geometry<strides = [2, 2], padding = [3, 3],
                             data = channels_first, filter = oihw>
#same = #tensorcore.geometry<padding = [1, 1], data = channels_first, filter = oihw>
!image = tensor<?x3x64x64xf16>
!features = tensor<?x64x32x32xf16>

func.func @layers(%x: !image, %first: tensor<64x3x7x7xf16>,
                  %second: tensor<64x64x3x3xf16>) -> !features {
  %c0 = arith.constant 0 : index
  %batch = tensor.dim %x, %c0 : !image
  %between = tensor.empty(%batch) : !features
  %h = tensorcore.conv {geometry = #stem}
         ins(%x, %first : !image, tensor<64x3x7x7xf16>)
         outs(%between : !features) -> !features
  %empty = tensor.empty(%batch) : !features
  %y = tensorcore.conv {geometry = #same}
         ins(%h, %second : !features, tensor<64x64x3x3xf16>)
         outs(%empty : !features) -> !features
  return %y : !features
}

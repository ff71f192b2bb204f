// RUN: tc-opt %s --split-input-file --verify-diagnostics

// Constraint 11.
func.func @matrices(%a: memref<8x8xf16>, %b: memref<8x8xf16>, %c: memref<8x8xf16>) {
  // expected-error @below {{takes arrays of one rank, from 3 to 5}}
  tensorcore.conv
    ins(%a, %b : memref<8x8xf16>, memref<8x8xf16>) outs(%c : memref<8x8xf16>)
  return
}

// -----

func.func @ranks_differ(%a: memref<1x8x8xf16>, %b: memref<8x1x1x8xf16>, %c: memref<1x8x8xf16>) {
  // expected-error @below {{takes arrays of one rank}}
  tensorcore.conv
    ins(%a, %b : memref<1x8x8xf16>, memref<8x1x1x8xf16>) outs(%c : memref<1x8x8xf16>)
  return
}

// -----

func.func @short_list(%a: memref<1x8x8x4xf16>, %b: memref<4x1x1x4xf16>, %c: memref<1x4x4x4xf16>) {
  // expected-error @below {{has 2 spatial axes, but its geometry lists [2]}}
  tensorcore.conv {geometry = #tensorcore.geometry<strides = [2]>}
    ins(%a, %b : memref<1x8x8x4xf16>, memref<4x1x1x4xf16>) outs(%c : memref<1x4x4x4xf16>)
  return
}

// -----

// Constraint 12.
func.func @dynamic_channels(%a: memref<1x8x?xf16>, %b: memref<4x1x4xf16>, %c: memref<1x8x4xf16>) {
  // expected-error @below {{needs static channels and a static filter}}
  tensorcore.conv
    ins(%a, %b : memref<1x8x?xf16>, memref<4x1x4xf16>) outs(%c : memref<1x8x4xf16>)
  return
}

// -----

func.func @dynamic_filter(%a: memref<1x8x4xf16>, %b: memref<1x8x4xf16>, %c: memref<4x?x4xf16>) {
  // expected-error @below {{needs static channels and a static filter}}
  tensorcore.conv_filter_grad
    ins(%a, %b : memref<1x8x4xf16>, memref<1x8x4xf16>) outs(%c : memref<4x?x4xf16>)
  return
}

// -----

func.func @no_taps(%a: memref<1x8x4xf16>, %b: memref<4x0x4xf16>, %c: memref<1x9x4xf16>) {
  // expected-error @below {{needs a window that spans 1 to 65536 pixels}}
  tensorcore.conv
    ins(%a, %b : memref<1x8x4xf16>, memref<4x0x4xf16>) outs(%c : memref<1x9x4xf16>)
  return
}

// -----

func.func @long_window(%a: memref<1x?x4xf16>, %b: memref<4x2x4xf16>, %c: memref<1x?x4xf16>) {
  // expected-error @below {{needs a window that spans 1 to 65536 pixels}}
  tensorcore.conv {geometry = #tensorcore.geometry<dilations = [65536]>}
    ins(%a, %b : memref<1x?x4xf16>, memref<4x2x4xf16>) outs(%c : memref<1x?x4xf16>)
  return
}

// -----

// Constraint 13.
func.func @groups(%a: memref<1x8x6xf16>, %b: memref<4x1x2xf16>, %c: memref<1x8x4xf16>) {
  // expected-error @below {{cannot divide 6 input and 4 output channels into 3 groups}}
  tensorcore.conv {geometry = #tensorcore.geometry<groups = 3>}
    ins(%a, %b : memref<1x8x6xf16>, memref<4x1x2xf16>) outs(%c : memref<1x8x4xf16>)
  return
}

// -----

func.func @other_order(%a: memref<1x32x32x16xf16>, %b: memref<8x16x3x3xf16>, %c: memref<1x30x30x8xf16>) {
  // expected-error @below {{has 16 channels in a group of the channels_last image, but 3 in the ohwi filter}}
  tensorcore.conv
    ins(%a, %b : memref<1x32x32x16xf16>, memref<8x16x3x3xf16>) outs(%c : memref<1x30x30x8xf16>)
  return
}

// -----

// Constraint 14.
func.func @small_image(%a: memref<1x2x4xf16>, %b: memref<4x3x4xf16>, %c: memref<1x0x4xf16>) {
  // expected-error @below {{has a window of 5 pixels, but the padded image has only 4}}
  tensorcore.conv {geometry = #tensorcore.geometry<dilations = [2], padding = [1]>}
    ins(%a, %b : memref<1x2x4xf16>, memref<4x3x4xf16>) outs(%c : memref<1x0x4xf16>)
  return
}

// -----

func.func @output(%a: memref<?x56x56x4xf16>, %b: memref<8x3x3x4xf16>, %c: memref<?x27x27x8xf16>) {
  // expected-error @below {{give a ?x28x28x8 output, but outs is 'memref<?x27x27x8xf16>'}}
  tensorcore.conv {geometry = #tensorcore.geometry<strides = [2, 2], padding = [1, 1]>}
    ins(%a, %b : memref<?x56x56x4xf16>, memref<8x3x3x4xf16>) outs(%c : memref<?x27x27x8xf16>)
  return
}

// -----

func.func @batch(%a: memref<3x8x7xf16>, %b: memref<3x4x8xf16>, %c: memref<2x4x8xf16>) {
  // expected-error @below {{give a 2x8x7 output, but its gradient is 'memref<3x8x7xf16>'}}
  tensorcore.conv_data_grad {geometry = #tensorcore.geometry<padding = [1], padding_after = [0], data = channels_first, filter = hwio>}
    ins(%a, %b : memref<3x8x7xf16>, memref<3x4x8xf16>) outs(%c : memref<2x4x8xf16>)
  return
}

// -----

func.func @misspelled(%a: memref<1x8x4xf16>, %b: memref<4x1x4xf16>, %c: memref<1x8x4xf16>) {
  // expected-error @below {{has no attribute "strides"; it takes bounds, extra_maps, geometry}}
  tensorcore.conv {strides = [1]}
    ins(%a, %b : memref<1x8x4xf16>, memref<4x1x4xf16>) outs(%c : memref<1x8x4xf16>)
  return
}

// -----

// expected-error @below {{'strides' must be between 1 and 65536, but is 0}}
#a = #tensorcore.geometry<strides = [1, 0]>

// -----

// expected-error @below {{'padding_after' must be between 0 and 65536, but is -1}}
#a = #tensorcore.geometry<padding_after = [-1]>

// -----

// expected-error @below {{'groups' must be between 1 and 65536, but is 0}}
#a = #tensorcore.geometry<groups = 0>

// -----

func.func @support_of_another_rank(%x: memref<1x4x8xf16>, %w: memref<8x1x8xf16>, %y: memref<1x4x8xf16>) {
  // expected-error @below {{needs a filter_support with a dimension for each of the filter's}}
  tensorcore.conv {tensorcore.filter_support = affine_set<(o, i) : (o - i == 0)>}
    ins(%x, %w : memref<1x4x8xf16>, memref<8x1x8xf16>) outs(%y : memref<1x4x8xf16>)
  return
}

// -----

func.func @filter_gradient_skips_padding(%y: memref<1x4x8xf16>, %w: memref<8x1x8xf16>) {
  // expected-error @below {{is for a conv with no prologue, or a data gradient}}
  tensorcore.conv_filter_grad {tensorcore.skips_padding}
    ins(%y, %y : memref<1x4x8xf16>, memref<1x4x8xf16>) outs(%w : memref<8x1x8xf16>)
  return
}

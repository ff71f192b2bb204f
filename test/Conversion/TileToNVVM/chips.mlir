// RUN: tc-compile %s --chip sm_50 --emit ptx -o - | FileCheck %s --check-prefix=SM50 --implicit-check-not=mma.sync
// RUN: tc-compile %s --chip sm_75 --emit ptx -o - | FileCheck %s --check-prefix=SM75 --implicit-check-not=cp.async
// RUN: tc-compile %s --chip sm_80 --emit ptx -o - | FileCheck %s --check-prefix=SM80 --implicit-check-not=mbarrier
// RUN: tc-compile %s --chip sm_120 --emit ptx -o - | FileCheck %s --check-prefix=SM120 --implicit-check-not=wgmma

// SM50: .version 6.0
// SM50: fma.rn.f32

// SM75: .version 6.5
// Left to itself, ptxas unrolls a short K loop until it spills.
// SM75-DAG: .pragma "nounroll"
// SM75-DAG: ld.global.v{{[24]}}
// SM75-DAG: ldmatrix.sync.aligned.m8n8.x4.shared.b16
// SM75-DAG: mma.sync.aligned.m16n8k8.row.col.f32.f16.f16.f32

// SM80: .version 7.0
// SM80: .minnctapersm 2
// cp.async needs no source size, since the tile divides the shape.
// SM80-DAG: cp.async.cg.shared.global [{{.*}}], [{{.*}}], 16;
// SM80-DAG: cp.async.wait_group
// SM80-DAG: ldmatrix.sync.aligned.m8n8.x4.trans.shared.b16
// SM80-DAG: mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32

// SM120: .version 8.7
// SM120-DAG: cp.async.bulk.tensor.2d.shared::cta.global
// SM120-DAG: mbarrier.try_wait.parity
// SM120-DAG: mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32
func.func @f(%a: memref<512x512xf16>, %b: memref<512x512xf16>, %c: memref<512x512xf16>) {
  tensorcore.gemm {schedule = #tensorcore.schedule<tile = [128, 128, 32], stages = 2>}
    ins(%a, %b : memref<512x512xf16>, memref<512x512xf16>) outs(%c : memref<512x512xf16>)
  return
}

//===- Families.h - The list of kernel families ---------------------------===//

#ifndef TENSORCORE_KERNELS_FAMILIES_H
#define TENSORCORE_KERNELS_FAMILIES_H

#include "Schedule/KernelFamily.h"

namespace mlir::tensorcore {

extern const FamilyInfo kAttentionFamily, kAttentionGradFamily, kConvFamily,
    kGemmFamily;

/// The first family that matches an op takes it.
inline ArrayRef<FamilyInfo> getAllFamilies() {
  static const FamilyInfo all[] = {kAttentionFamily, kAttentionGradFamily,
                                   kConvFamily, kGemmFamily};
  return all;
}

} // namespace mlir::tensorcore

#endif // TENSORCORE_KERNELS_FAMILIES_H

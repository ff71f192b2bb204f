//===- Plugin.cpp - Our dialect and passes, for mlir-opt ------------------===//

#include "ABI/Version.h"
#include "mlir/Tools/Plugins/DialectPlugin.h"
#include "mlir/Tools/Plugins/PassPlugin.h"
#include "tensorcore/Pipeline/Pipeline.h"

using namespace mlir;

extern "C" DialectPluginLibraryInfo mlirGetDialectPluginInfo() {
  return {MLIR_PLUGIN_API_VERSION, "TensorCore", TENSORCORE_VERSION,
          [](DialectRegistry *registry) {
            tensorcore::registerDialects(*registry);
          }};
}

extern "C" PassPluginLibraryInfo mlirGetPassPluginInfo() {
  return {MLIR_PLUGIN_API_VERSION, "TensorCore", TENSORCORE_VERSION,
          tensorcore::registerPasses};
}

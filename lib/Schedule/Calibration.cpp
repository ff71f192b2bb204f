//===- Calibration.cpp - The cost models' constants -----------------------===//

#include "Schedule/KernelFamily.h"
#include "Support/Source.h"

using namespace mlir;
using namespace mlir::tensorcore;

namespace json = llvm::json;

static constexpr int64_t kCalibrationVersion = 1;

static llvm::Error parse(StringRef text, Calibration &calibration) {
  using Constant = Calibration::Constant;
  llvm::Expected<json::Value> file = json::parse(text);
  if (!file)
    return llvm::createStringError("not JSON: " + toString(file.takeError()));
  const json::Object *root = file->getAsObject();
  const json::Object *values = root ? root->getObject("constants") : nullptr;
  if (!values || root->getInteger("version") != kCalibrationVersion)
    return llvm::createStringError("not a calibration of version " +
                                   Twine(kCalibrationVersion));
  for (const auto &entry : *values) {
    StringRef name = entry.first;
    Constant *constant = llvm::find_if(
        calibration.constants, [&](Constant c) { return c.name == name; });
    if (constant == calibration.constants.end())
      return llvm::createStringError("there is no constant '" + name + "'");
    std::optional<double> value = entry.second.getAsNumber();
    if (value < Constant::kMin || value > constant->getMax())
      return llvm::createStringError("'%s' must be a number from %g to %g",
                                     constant->name.data(), Constant::kMin,
                                     constant->getMax());
    constant->value = *value;
  }
  return llvm::Error::success();
}

llvm::Expected<Calibration> Calibration::read(MLIRContext *context,
                                              StringRef path) {
  Calibration calibration;
  for (const FamilyInfo &family : getKernelFamilies(context))
    llvm::append_range(calibration.constants, family.constants);
  if (path.empty())
    return calibration;
  auto file = readSource(path);
  if (!file)
    return file.takeError();
  if (llvm::Error error = parse((*file)->getBuffer(), calibration))
    return llvm::createFileError(path, std::move(error));
  return calibration;
}

json::Value Calibration::toJSON() const {
  json::Object values;
  for (Constant constant : constants)
    values[constant.name] = constant.value;
  return json::Object{{"version", kCalibrationVersion},
                      {"constants", std::move(values)}};
}

double Calibration::get(StringRef name, double builtIn) const {
  for (Constant constant : constants)
    if (constant.name == name)
      return constant.value;
  return builtIn;
}

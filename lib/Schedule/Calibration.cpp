//===- Calibration.cpp - The cost model's constants -----------------------===//

#include "Schedule/Calibration.h"

#include "Support/Source.h"

using namespace mlir;
using namespace mlir::tensorcore;
namespace json = llvm::json;

static constexpr int64_t kCalibrationVersion = 1;

ArrayRef<Calibration::Constant> Calibration::getConstants() {
#define TENSORCORE_ROW(NAME, VALUE) {#NAME, &Calibration::NAME},
  static constexpr Constant kConstants[] = {
      TENSORCORE_CALIBRATION(TENSORCORE_ROW)};
#undef TENSORCORE_ROW
  return kConstants;
}

static llvm::Expected<Calibration> parseCalibration(StringRef text) {
  llvm::Expected<json::Value> file = json::parse(text);
  if (!file)
    return llvm::createStringError("not JSON: " + toString(file.takeError()));
  const json::Object *root = file->getAsObject();
  const json::Object *values = root ? root->getObject("constants") : nullptr;
  if (!values || root->getInteger("version") != kCalibrationVersion)
    return llvm::createStringError("not a calibration of version " +
                                   Twine(kCalibrationVersion));

  Calibration calibration;
  ArrayRef<Calibration::Constant> known = Calibration::getConstants();
  for (const auto &entry : *values) {
    StringRef name = entry.first;
    const auto *constant = llvm::find_if(
        known, [&](Calibration::Constant c) { return c.name == name; });
    if (constant == known.end())
      return llvm::createStringError("there is no constant '" + name + "'");
    std::optional<double> value = entry.second.getAsNumber();
    if (value < Calibration::Constant::kLeast || value > constant->getMost())
      return llvm::createStringError(
          "'%s' must be a number from %g to %g", constant->name.data(),
          Calibration::Constant::kLeast, constant->getMost());
    calibration.*constant->value = *value;
  }
  return calibration;
}

llvm::Expected<Calibration> Calibration::read(StringRef path) {
  if (path.empty())
    return Calibration();
  auto file = readSource(path);
  if (!file)
    return file.takeError();
  llvm::Expected<Calibration> parsed = parseCalibration((*file)->getBuffer());
  if (!parsed)
    return llvm::createFileError(path, parsed.takeError());
  return parsed;
}

json::Value Calibration::toJSON() const {
  json::Object values;
  for (Constant constant : getConstants())
    values[constant.name] = this->*constant.value;
  return json::Object{{"version", kCalibrationVersion},
                      {"constants", std::move(values)}};
}

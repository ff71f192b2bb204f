//===- StoredArray.cpp - An array as a file holds it ----------------------===//

#include "Arrays/StoredArray.h"
#include "Runtime/Call.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FormatVariadic.h"

#include <cmath>

using namespace mlir;
using namespace mlir::tensorcore;
using llvm::createStringError;

namespace {
class ElementReader {
public:
  explicit ElementReader(const StoredArray &stored)
      : type(stored.type), format(FloatFormat::get(type)), order(stored.order) {
  }

  /// The type's name as NumPy spells it, such as "float16".
  std::string getName() const;
  /// Whether `other` can represent every value of the stored type.
  bool fitsIn(const FloatFormat &other) const;

  /// Reads one element. With `sticky`, an integer that is too wide for a double
  /// keeps a sticky bit, which prevents double rounding when the result is
  /// narrowed.
  double read(const char *address, bool sticky) const;
  /// Returns the element if it is an integer that fits in an i64.
  std::optional<int64_t> readInteger(const char *address) const;

  uint64_t readBits(const char *address) const;

private:
  TcElementType type;
  const FloatFormat *format;
  llvm::endianness order;
};
} // namespace

std::string ElementReader::getName() const {
  std::string bits = std::to_string(type.bits);
  switch (type.code) {
  case TC_INT:
    return "int" + bits;
  case TC_UINT:
    return "uint" + bits;
  case TC_FLOAT:
    return "float" + bits;
  default:
    return runtime::getTypeName(type);
  }
}

bool ElementReader::fitsIn(const FloatFormat &other) const {
  if (format)
    return format->fractionBits <= other.fractionBits &&
           format->maxExponent <= other.maxExponent;
  return type.code == TC_BOOL ||
         type.bits - (type.code == TC_INT) <= other.fractionBits + 1;
}

uint64_t ElementReader::readBits(const char *address) const {
  uint64_t bits = 0;
  for (unsigned i = 0, bytes = type.bits / 8; i < bytes; ++i)
    bits = bits << 8 |
           uint8_t(address[order == llvm::endianness::big ? i : bytes - 1 - i]);
  return type.code == TC_BOOL ? bits != 0 : bits;
}

double ElementReader::read(const char *address, bool sticky) const {
  uint64_t bits = readBits(address);
  if (format)
    return format->decode(bits);
  int64_t extended = llvm::SignExtend64(bits, type.bits);
  bool negative = type.code == TC_INT && extended < 0;
  uint64_t magnitude = negative ? -uint64_t(extended) : bits;
  constexpr uint64_t kSticky = 1 << 11;
  if (sticky && magnitude >> 53 && magnitude % kSticky)
    magnitude = (magnitude - magnitude % kSticky) | kSticky;
  return negative ? -double(magnitude) : double(magnitude);
}

std::optional<int64_t> ElementReader::readInteger(const char *address) const {
  uint64_t bits = readBits(address);
  if (type.code == TC_INT)
    return llvm::SignExtend64(bits, type.bits);
  if (!format)
    return bits >> 63 ? std::nullopt : std::optional<int64_t>(bits);
  double value = format->decode(bits);
  if (value == std::trunc(value) && -0x1p63 <= value && value < 0x1p63)
    return int64_t(value);
  return std::nullopt;
}

std::string tensorcore::formatTuple(ArrayRef<int64_t> shape) {
  auto texts = llvm::map_range(shape, [](int64_t size) {
    return size == TC_DYNAMIC ? "?" : std::to_string(size);
  });
  return "(" + llvm::join(texts, ", ") + (shape.size() == 1 ? ",)" : ")");
}

static void forEachElement(const StoredArray &stored, const HostArray &array,
                           function_ref<void(const char *, int64_t)> visit) {
  const char *next = stored.data.data();
  array.getLayout().walk(0, array.getLayout().getElementCount(),
                         stored.columnMajor, [&](int64_t offset) {
                           visit(next, offset);
                           next += stored.type.bits / 8;
                         });
}

static llvm::Error readIntegers(const StoredArray &stored, HostArray &array) {
  ElementReader reader(stored);
  std::pair<int64_t, int64_t> range = array.getIntegerRange();
  const char *misfit = nullptr;
  forEachElement(stored, array, [&](const char *element, int64_t offset) {
    std::optional<int64_t> value = reader.readInteger(element);
    if (stored.type.code == TC_UINT && array.getLayout().type.code == TC_UINT &&
        array.getLayout().type.bits == 64)
      array.setBits(offset, reader.readBits(element));
    else if (value >= range.first && value <= range.second)
      array.setBits(offset, value.value_or(0));
    else if (!misfit)
      misfit = element;
  });
  if (!misfit)
    return llvm::Error::success();
  return createStringError(
      "it holds %.17g, which is not an %s", reader.read(misfit, false),
      runtime::getTypeName(array.getLayout().type).c_str());
}

static std::string readFloats(const StoredArray &stored, HostArray &array) {
  ElementReader reader(stored);
  const ArrayLayout &layout = array.getLayout();
  const FloatFormat &format = *array.getFormat();
  double threshold = format.getOverflowThreshold();
  int64_t overflows = 0;
  forEachElement(stored, array, [&](const char *element, int64_t offset) {
    double value = reader.read(element, /*sticky=*/layout.type.bits < 64);
    overflows += (std::isfinite(value) || !format.hasInfinity) &&
                 std::abs(value) >= threshold;
    array.set(offset, value);
  });
  if (reader.fitsIn(format))
    return "";
  std::string note =
      reader.getName() + " is rounded to " + runtime::getTypeName(layout.type);
  if (overflows)
    note += llvm::formatv(", and {0} of {1} elements overflow to {2}",
                          overflows, layout.getElementCount(),
                          format.hasInfinity ? "infinity" : "NaN");
  return note;
}

static std::string readComplex(const StoredArray &stored, HostArray &array) {
  StoredArray part = stored;
  part.type = {TC_FLOAT, uint8_t(stored.type.bits / 2), 1};
  ElementReader reader(part);
  HostArray parts = array.getParts();
  forEachElement(stored, array, [&](const char *element, int64_t offset) {
    for (int64_t index : {0, 1})
      parts.set(
          2 * offset + index,
          reader.read(element + index * part.type.bits / 8, /*sticky=*/false));
  });
  return reader.fitsIn(*parts.getFormat()) ? "" : "f64 is rounded to f32";
}

llvm::Expected<std::string> StoredArray::readInto(HostArray &array) const {
  const ArrayLayout &layout = array.getLayout();
  if (shape != layout.shape)
    return createStringError("the shape is " + formatTuple(shape) +
                             ", but the argument's is " +
                             formatTuple(layout.shape));
  size_t bytes = layout.getElementCount() * type.bits / 8;
  if (data.size() < bytes)
    return createStringError("the file is cut off: it has " +
                             Twine(data.size()) + " of " + Twine(bytes) +
                             " bytes of data");
  if ((type.code == TC_COMPLEX) != (layout.type.code == TC_COMPLEX))
    return createStringError("it holds " + runtime::getTypeName(type) +
                             ", but the argument holds " +
                             runtime::getTypeName(layout.type));
  if (type.code == TC_COMPLEX)
    return readComplex(*this, array);
  if (array.getFormat())
    return readFloats(*this, array);
  if (llvm::Error error = readIntegers(*this, array))
    return error;
  return "";
}

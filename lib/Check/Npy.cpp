//===- Npy.cpp - NumPy's array files --------------------------------------===//
//
// A file is a magic string, a version, the length of the header, the header,
// which is a Python dictionary, and then the elements.
//
//===----------------------------------------------------------------------===//

#include "tensorcore/Check/Npy.h"
#include "tensorcore/Runtime/Call.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/EndianStream.h"
#include "llvm/Support/FormatVariadic.h"

#include <cmath>

using namespace mlir;
using namespace mlir::tensorcore;
using llvm::createStringError;
using llvm::endianness;

static constexpr llvm::StringLiteral kNpyMagic = "\x93NUMPY";
/// What version 1 can hold. Only structured types need more.
static constexpr size_t kMaxNpyHeader = 65535;

namespace {
struct NpyHeader {
  StringRef descr;
  bool fortranOrder = false;
  SmallVector<int64_t> shape;
};

class NpyHeaderParser {
public:
  explicit NpyHeaderParser(StringRef text) : text(text) {}
  std::optional<NpyHeader> parse();

private:
  bool consume(StringRef token) {
    text = text.ltrim();
    return text.consume_front(token);
  }
  bool parseString(StringRef &result);
  bool parseShape(SmallVectorImpl<int64_t> &shape);

  StringRef text;
};

struct NpyType {
  /// 'f', 'i', 'u' or 'b'.
  char kind;
  unsigned bytes;
  endianness order;

  static llvm::Expected<NpyType> parse(StringRef descr);
  std::string getName() const;
  /// The bits of precision.
  int getDigits() const;
  uint64_t readBits(const char *address) const;
  double read(const char *address) const;
  /// Nothing, unless the element is an integer that an i64 holds.
  std::optional<int64_t> readInteger(const char *address) const;
};
} // namespace

bool NpyHeaderParser::parseString(StringRef &result) {
  for (StringRef quote : {"'", "\""})
    if (consume(quote)) {
      std::tie(result, text) = text.split(quote);
      return true;
    }
  return false;
}

bool NpyHeaderParser::parseShape(SmallVectorImpl<int64_t> &shape) {
  if (!consume("("))
    return false;
  while (!consume(")")) {
    if (text.consumeInteger(10, shape.emplace_back()))
      return false;
    // Python 2 marked long integers.
    consume("L");
    if (!consume(","))
      return consume(")");
  }
  return true;
}

std::optional<NpyHeader> NpyHeaderParser::parse() {
  NpyHeader header;
  bool hasType = false, hasOrder = false, hasShape = false;
  if (!consume("{"))
    return std::nullopt;
  StringRef key;
  while (parseString(key) && consume(":")) {
    if (key == "descr") {
      // A list of fields is a structured type, which is a kind of void.
      if (consume("["))
        return NpyHeader{"|V", false, {}};
      hasType = parseString(header.descr);
    } else if (key == "fortran_order") {
      header.fortranOrder = consume("True");
      hasOrder = header.fortranOrder || consume("False");
    } else if (key == "shape") {
      hasShape = !hasShape && parseShape(header.shape);
    }
    if (!consume(","))
      break;
  }
  if (hasType && hasOrder && hasShape && consume("}"))
    return header;
  return std::nullopt;
}

/// Takes everything ahead of the elements from `contents`.
static llvm::Expected<NpyHeader> consumeNpyHeader(StringRef &contents) {
  auto cutOff = [] {
    return createStringError("the file is cut off inside its header");
  };
  if (contents.empty())
    return createStringError("the file is empty");
  if (contents.starts_with("PK"))
    return createStringError("this is a .npz archive, not a .npy file; save "
                             "each array with numpy.save");
  if (!kNpyMagic.starts_with(contents.take_front(kNpyMagic.size())))
    return createStringError("this is not a .npy file");
  contents = contents.substr(kNpyMagic.size());
  if (contents.size() < 6)
    return cutOff();

  unsigned version = uint8_t(contents[0]);
  if (version < 1 || version > 3)
    return createStringError("version " + Twine(version) +
                             " of the .npy format is not known; 1 to 3 are");
  size_t length = version == 1
                      ? llvm::support::endian::read16le(contents.data() + 2)
                      : llvm::support::endian::read32le(contents.data() + 2);
  contents = contents.drop_front(version == 1 ? 4 : 6);
  if (length > kMaxNpyHeader)
    return createStringError("the header claims " + Twine(length) +
                             " bytes, and the limit is " +
                             Twine(kMaxNpyHeader));
  if (length > contents.size())
    return cutOff();

  auto header = NpyHeaderParser(contents.take_front(length)).parse();
  if (!header)
    return createStringError("the header is malformed: it must be a dictionary "
                             "of descr, fortran_order and shape");
  contents = contents.drop_front(length);
  return std::move(*header);
}

llvm::Expected<NpyType> NpyType::parse(StringRef descr) {
  NpyType type{0, 0,
               descr.starts_with(">") ? endianness::big : endianness::little};
  StringRef code = descr.ltrim("<>|=");
  if (llvm::is_contained<StringRef>({"f2", "f4", "f8", "i1", "i2", "i4", "i8",
                                     "u1", "u2", "u4", "u8", "b1"},
                                    code)) {
    type.kind = code[0];
    type.bytes = code[1] - '0';
    return type;
  }
  StringRef kind = llvm::StringSwitch<StringRef>(code.take_front())
                       .Case("c", "complex")
                       .Case("O", "object")
                       .Case("V", "void or structured")
                       .Default("unsupported");
  return createStringError(
      "cannot read the " + kind + " dtype '" + descr.take_front(32) +
      "'; save the array as float16, float32, float64, an integer or bool");
}

std::string NpyType::getName() const {
  if (kind == 'b')
    return "bool";
  std::string name = kind == 'f' ? "float" : kind == 'i' ? "int" : "uint";
  return name + std::to_string(8 * bytes);
}

int NpyType::getDigits() const {
  if (kind == 'f')
    return bytes == 2 ? 11 : bytes == 4 ? 24 : 53;
  return kind == 'b' ? 1 : int(8 * bytes) - (kind == 'i');
}

/// Folds the bits that a double lacks into a sticky one, so that rounding the
/// result to a narrower format is the only rounding.
static double widenInteger(uint64_t value) {
  constexpr uint64_t kSticky = 1 << 11;
  if (value >> 53 && value % kSticky)
    value = (value - value % kSticky) | kSticky;
  return double(value);
}

uint64_t NpyType::readBits(const char *address) const {
  uint64_t bits = 0;
  for (unsigned i = 0; i < bytes; ++i)
    bits = bits << 8 |
           uint8_t(address[order == endianness::big ? i : bytes - 1 - i]);
  return kind == 'b' ? bits != 0 : bits;
}

std::optional<int64_t> NpyType::readInteger(const char *address) const {
  uint64_t bits = readBits(address);
  if (kind == 'i')
    return llvm::SignExtend64(bits, 8 * bytes);
  if (kind != 'f')
    return bits >> 63 ? std::nullopt : std::optional<int64_t>(bits);
  double value = read(address);
  if (value == std::trunc(value) && -0x1p63 <= value && value < 0x1p63)
    return int64_t(value);
  return std::nullopt;
}

double NpyType::read(const char *address) const {
  uint64_t bits = readBits(address);
  if (kind == 'f')
    return FloatFormat::get({TC_FLOAT, uint8_t(8 * bytes), 1})->decode(bits);
  int64_t extended = llvm::SignExtend64(bits, 8 * bytes);
  return kind == 'i' && extended < 0 ? -widenInteger(-uint64_t(extended))
                                     : widenInteger(bits);
}

static std::string formatTuple(ArrayRef<int64_t> shape) {
  return llvm::formatv("({0}{1})", llvm::make_range(shape.begin(), shape.end()),
                       shape.size() == 1 ? "," : "");
}

static llvm::Error readIntegers(const char *next, NpyType type,
                                bool columnMajor, HostArray &array) {
  const ArrayLayout &layout = array.getLayout();
  std::pair<int64_t, int64_t> range = array.getIntegerRange();
  const char *misfit = nullptr;
  layout.walk(0, layout.getElementCount(), columnMajor, [&](int64_t offset) {
    std::optional<int64_t> value = type.readInteger(next);
    if (value >= range.first && value <= range.second)
      array.setBits(offset, value.value_or(0));
    else if (!misfit)
      misfit = next;
    next += type.bytes;
  });
  if (!misfit)
    return llvm::Error::success();
  return createStringError("it holds %.17g, which is not an %s",
                           type.read(misfit),
                           runtime::getTypeName(layout.type).c_str());
}

static std::string readFloats(const char *next, NpyType type, bool columnMajor,
                              HostArray &array) {
  const ArrayLayout &layout = array.getLayout();
  double threshold = array.getFormat()->getOverflowThreshold();
  int64_t overflows = 0;
  layout.walk(0, layout.getElementCount(), columnMajor, [&](int64_t offset) {
    double value = type.read(next);
    // Only for a narrower format may the last bit be a sticky one.
    if (layout.type.bits == 64 && type.kind != 'f')
      value = type.kind == 'i' ? double(int64_t(llvm::SignExtend64(
                                     type.readBits(next), 8 * type.bytes)))
                               : double(type.readBits(next));
    next += type.bytes;
    overflows += std::isfinite(value) && std::abs(value) >= threshold;
    array.set(offset, value);
  });
  if (type.getDigits() <= array.getFormat()->fractionBits + 1)
    return "";
  std::string note =
      type.getName() + " is rounded to " + runtime::getTypeName(layout.type);
  if (overflows)
    note += llvm::formatv(", and {0} of {1} elements overflow to infinity",
                          overflows, layout.getElementCount());
  return note;
}

llvm::Expected<SmallVector<int64_t>>
tensorcore::readNpyShape(StringRef contents) {
  llvm::Expected<NpyHeader> header = consumeNpyHeader(contents);
  if (!header)
    return header.takeError();
  return std::move(header->shape);
}

llvm::Expected<std::string> tensorcore::readNpy(StringRef contents,
                                                HostArray &array) {
  llvm::Expected<NpyHeader> header = consumeNpyHeader(contents);
  if (!header)
    return header.takeError();
  llvm::Expected<NpyType> type = NpyType::parse(header->descr);
  if (!type)
    return type.takeError();

  const ArrayLayout &layout = array.getLayout();
  if (header->shape != layout.shape)
    return createStringError("the shape is " + formatTuple(header->shape) +
                             ", but the argument's is " +
                             formatTuple(layout.shape));
  size_t bytes = layout.getElementCount() * type->bytes;
  if (contents.size() < bytes)
    return createStringError("the file is cut off: it has " +
                             Twine(contents.size()) + " of " + Twine(bytes) +
                             " bytes of data");
  if (array.getFormat())
    return readFloats(contents.data(), *type, header->fortranOrder, array);
  if (llvm::Error error =
          readIntegers(contents.data(), *type, header->fortranOrder, array))
    return error;
  return "";
}

void tensorcore::writeNpy(const HostArray &array, raw_ostream &os) {
  const ArrayLayout &layout = array.getLayout();
  bool widen = layout.type.code == TC_BFLOAT;
  int64_t bytes = widen ? 4 : layout.getElementBytes();
  char kind = layout.type.code == TC_BOOL ? 'b' : 'i';
  std::string header = llvm::formatv(
      "{{'descr': '<{0}{1}', 'fortran_order': False, 'shape': {2}, }",
      array.getFormat() ? 'f' : kind, bytes, formatTuple(layout.shape));
  // The elements start on a multiple of 64 bytes.
  size_t prefix = kNpyMagic.size() + 4;
  header.resize(llvm::alignTo(prefix + header.size() + 1, 64) - prefix, ' ');
  header.back() = '\n';

  llvm::support::endian::Writer writer(os, endianness::little);
  os << kNpyMagic << '\1' << '\0';
  writer.write<uint16_t>(header.size());
  os << header;
  layout.walk([&](int64_t offset) {
    if (widen)
      writer.write<uint32_t>(array.getBits(offset) << 16);
    else
      os.write(array.getAddress(offset), bytes);
  });
}

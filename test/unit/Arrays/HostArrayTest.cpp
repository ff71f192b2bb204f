//===- HostArrayTest.cpp - Formats, random data and .npy files ------------===//

#include "Arrays/Npy.h"
#include "gmock/gmock.h"

#include "llvm/ADT/APFloat.h"
#include <cmath>

using namespace mlir;
using namespace mlir::tensorcore;
using llvm::APFloat;

static constexpr TcElementType kHalf{TC_FLOAT, 16, 1}, kBrain{TC_BFLOAT, 16, 1},
    kSingle{TC_FLOAT, 32, 1};

static llvm::Expected<std::string> readNpy(llvm::StringRef file,
                                           HostArray &array) {
  llvm::Expected<StoredArray> stored = parseNpy(file);
  if (!stored)
    return stored.takeError();
  return stored->readInto(array);
}

TEST(FloatFormat, AgreesWithAPFloatAroundTies) {
  for (auto [type, semantics] : {std::pair{kHalf, &APFloat::IEEEhalf()},
                                 {kBrain, &APFloat::BFloat()},
                                 {kSingle, &APFloat::IEEEsingle()}}) {
    const FloatFormat &format = *FloatFormat::get(type);
    for (uint32_t i = 0; i < 1 << 16; ++i) {
      uint32_t bits = type.bits == 16 ? i : i * 0x10001;
      double value = format.decode(bits);
      APFloat exact(*semantics, APInt(type.bits, bits));
      ASSERT_EQ(std::isnan(value), exact.isNaN());
      if (exact.isNaN())
        continue;
      ASSERT_EQ(value, exact.convertToDouble());

      double tie = value + std::copysign(format.getHalfUlp(value), value);
      for (double near :
           {value, tie, std::nextafter(tie, 0), std::nextafter(tie, 2 * tie)}) {
        APFloat rounded(near);
        bool inexact = false;
        rounded.convert(*semantics, APFloat::rmNearestTiesToEven, &inexact);
        ASSERT_EQ(format.encode(near), rounded.bitcastToAPInt().getZExtValue())
            << format.fractionBits << " " << near;
      }
    }
  }
}

TEST(HostArray, RandomDataIsNormalAndLeavesGapsAlone) {
  HostArray array =
      llvm::cantFail(HostArray::create({kSingle, {500, 400}, {408, 1}}));
  array.fillRandom(1, 0);
  double sum = 0, squares = 0;
  for (int64_t offset = 0; offset < array.getLayout().getSpan().second;
       ++offset) {
    ASSERT_EQ(array.isUnwritten(offset), offset % 408 >= 400);
    if (array.isUnwritten(offset))
      continue;
    sum += array.get(offset);
    squares += array.get(offset) * array.get(offset);
  }
  EXPECT_NEAR(sum / 200000, 0, 0.01);
  EXPECT_NEAR(squares / 200000, 1, 0.02);

  double first = array.get(0);
  array.fillRandom(1, 1);
  EXPECT_NE(array.get(0), first);
  array.fillRandom(1, 0);
  EXPECT_EQ(array.get(0), first);
}

TEST(Npy, EveryPrefixOfAFileIsRefused) {
  HostArray array = llvm::cantFail(HostArray::create({kHalf, {3, 5}, {8, 1}}));
  array.fillRandom(0, 0);
  std::string file;
  llvm::raw_string_ostream os(file);
  writeNpy(array, os);

  HostArray copy = llvm::cantFail(HostArray::create(array.getLayout()));
  for (size_t size = 1; size < file.size(); ++size)
    EXPECT_THAT(llvm::toString(readNpy(file.substr(0, size), copy).takeError()),
                testing::HasSubstr("cut off"));
  EXPECT_EQ(llvm::cantFail(readNpy(file, copy)), "");
  EXPECT_TRUE(copy.getBytes() == array.getBytes());
}

TEST(Npy, WideIntegersAreRoundedOnce) {
  // Rounding to float64 first would drop the last bit, and leave a tie.
  int64_t value = -((int64_t(1) << 60) + (int64_t(1) << 52) + 1);
  std::string header = "{'descr': '<i8', 'fortran_order': False, 'shape': ()}";
  std::string file =
      std::string("\x93NUMPY\1\0", 8) + char(header.size()) + '\0' + header;
  file.append(reinterpret_cast<const char *>(&value), sizeof(value));
  HostArray array = llvm::cantFail(HostArray::create({kBrain, {}, {}}));
  EXPECT_EQ(llvm::cantFail(readNpy(file, array)), "int64 is rounded to bf16");
  EXPECT_EQ(array.get(0), -(0x1p60 + 0x1p53));
}

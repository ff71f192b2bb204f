//===- FrontendOps.cpp - What front ends' own ops compute -----------------===//

#include "Check/Source/Body.h"
#include "Check/Source/Interpreter.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/TypeUtilities.h"
#include <cfloat>
#include <list>
#include <map>

using namespace mlir;
using namespace mlir::tensorcore;
using namespace mlir::tensorcore::source;

using Arrays = SmallVector<Array, 1>;
/// Takes the arguments of an op's region, and then the indices of its loops.
using RegionFunction = std::function<Estimate(ArrayRef<Estimate>)>;

namespace {
struct Evaluator {
  Evaluator(Environment &environment, const FrontendOp &op)
      : environment(environment), store(environment.store), op(op),
        dim(op.getInteger("dimension", 0)) {
    for (Value input : op.inputs)
      inputs.push_back(environment.get(input));
    for (Value output : op.outputs)
      outputs.push_back(environment.get(output));
  }

  RegionFunction getRegion(unsigned loops = 0, bool mayReorder = false) const;
  std::function<std::optional<Indices>(ArrayRef<int64_t>)>
  getLocator(const Array &slices, const Array &whole) const;

  Arrays scan() const;
  Arrays scatter() const;
  Arrays gather() const;
  Arrays sort(const Arrays &arrays, RegionFunction comesFirst) const;
  Arrays topK() const;
  Arrays attention() const;

  Environment &environment;
  Store &store;
  const FrontendOp &op;
  Arrays inputs, outputs;
  size_t dim;
};
} // namespace

RegionFunction Evaluator::getRegion(unsigned loops, bool mayReorder) const {
  auto body = std::make_shared<Body>(environment, *op.body, loops);
  if (mayReorder)
    body->firstCarried = 0;
  unsigned result = body->require(op.body->back().getOperand(0));
  return [=](ArrayRef<Estimate> arguments) {
    Body::Frame frame = body->makeFrame();
    llvm::copy(arguments, frame.begin());
    body->run(frame);
    return frame[result];
  };
}

static Indices replace(ArrayRef<int64_t> at, size_t dim, int64_t index) {
  Indices moved(at);
  moved[dim] = index;
  return moved;
}

/// Views `array` with a dimension of size 1 at `dim`.
static Array addDim(Array array, size_t dim) {
  array.sizes.insert(array.sizes.begin() + dim, 1);
  array.strides.insert(array.strides.begin() + dim, 0);
  return array;
}

/// Views the elements of `array` at `index` along `dim`.
static Array takeAt(Array array, size_t dim, int64_t index) {
  array.offset += index * array.strides[dim];
  array.sizes.erase(array.sizes.begin() + dim);
  array.strides.erase(array.strides.begin() + dim);
  return array;
}

Arrays Evaluator::scan() const {
  int64_t lag = !op.getInteger("inclusive", 1), length = inputs[0].sizes[dim];
  Array first = lag ? addDim(outputs[1], dim) : inputs[0];
  // The store keeps the function, and so the array that it reads back.
  auto totals = std::make_shared<Array>();
  *totals = store.make(
      inputs[0].sizes, [=, dim = dim, input = inputs[0],
                        combine = getRegion(0, true)](ArrayRef<int64_t> at) {
        if (at[dim] == 0)
          return first.get(at);
        return combine({totals->get(replace(at, dim, at[dim] - 1)),
                        input.get(replace(at, dim, at[dim] - lag))});
      });
  return {*totals, length < 2 ? outputs[1] : takeAt(*totals, dim, length - 1)};
}

/// Returns the function from an element of `slices` to its indices in `whole`.
/// That gives none if the element is masked, and no value if it is not known.
std::function<std::optional<Indices>(ArrayRef<int64_t>)>
Evaluator::getLocator(const Array &slices, const Array &whole) const {
  ArrayRef<int64_t> map = op.getDimensionMap();
  size_t rank = inputs[1].sizes.size();
  size_t batch = rank - 1;
  if (!isFromTorch(op.op) && map.size() == 1 &&
      rank + whole.sizes.size() == slices.sizes.size() + 1)
    batch = rank;
  Type type = getElementTypeOrSelf(op.inputs[1]);
  unsigned bits = type.isSignlessInteger() ? type.getIntOrFloatBitWidth() : 64;
  return [=, inputs = inputs](ArrayRef<int64_t> at) -> std::optional<Indices> {
    Indices which(at.take_front(batch)), place(whole.sizes.size());
    Estimate mask =
        inputs.size() > 2 ? inputs[2].get(which) : Estimate::fromBits(1);
    if (!mask.isKnown())
      return std::nullopt;
    if (!mask.getBits())
      return Indices();
    std::copy_backward(at.begin() + batch, at.end(), place.end());
    which.resize(rank);
    for (auto [number, indexed] : llvm::enumerate(map)) {
      Estimate index = inputs[1].get(
          batch == rank ? which : replace(which, batch, int64_t(number)));
      if (!index.isKnown())
        return std::nullopt;
      place[indexed] += llvm::SignExtend64(index.getBits(), bits);
    }
    return place;
  };
}

Arrays Evaluator::gather() const {
  return {
      store.make(outputs[0].sizes,
                 [locate = getLocator(outputs[0], inputs[0]),
                  source = inputs[0], old = outputs[0]](ArrayRef<int64_t> at) {
                   std::optional<Indices> place = locate(at);
                   return !place           ? Estimate::getUnknown()
                          : place->empty() ? old.get(at)
                                           : source.get(*place);
                 })};
}

Arrays Evaluator::scatter() const {
  Array updates = inputs[0];
  auto locate = getLocator(updates, outputs[0]);
  std::map<Indices, Indices> hits;
  for (int64_t number : llvm::seq(updates.getElementCount())) {
    std::optional<Indices> place = locate(updates.locate(number));
    if (!place || !store.spend(256))
      return {store.fill(outputs[0].sizes, Estimate::getUnknown())};
    hits[*place].push_back(number);
  }
  return {store.make(
      outputs[0].sizes, [=, hits = std::move(hits), old = outputs[0],
                         combine = getRegion()](ArrayRef<int64_t> at) {
        Estimate element = old.get(at);
        if (auto found = hits.find(Indices(at)); found != hits.end())
          for (int64_t number : found->second)
            element = combine({updates.get(updates.locate(number)), element});
        return element;
      })};
}

/// `comesFirst` takes two elements of each array. A row with a NaN, or in which
/// a rounding error may decide an order, is unknown.
Arrays Evaluator::sort(const Arrays &arrays, RegionFunction comesFirst) const {
  auto rows = std::make_shared<std::map<Indices, Indices>>();
  bool holdsFloats = getFormat(getElementTypeOrSelf(op.outputs[0]));
  auto getOrder = [=, dim = dim](ArrayRef<int64_t> at) -> const Indices & {
    auto [row, isNew] = rows->try_emplace(replace(at, dim, 0));
    if (!isNew)
      return row->second;
    bool isKnown = true;
    auto holds = [&](int64_t x, int64_t y) {
      SmallVector<Estimate> pairs;
      for (const Array &array : arrays)
        pairs.append(
            {array.get(replace(at, dim, x)), array.get(replace(at, dim, y))});
      Estimate result = comesFirst(pairs);
      isKnown &=
          result.isKnown() && !(holdsFloats && std::isnan(pairs[0].value));
      return result.getBits() != 0;
    };
    // A list's sort is stable, and safe with any comparator.
    auto columns = llvm::seq(arrays[0].sizes[dim]);
    std::list<int64_t> order(columns.begin(), columns.end());
    order.sort([&](int64_t x, int64_t y) {
      bool forward = holds(x, y), backward = holds(y, x);
      return forward && !backward;
    });
    return row->second =
               isKnown ? Indices(order.begin(), order.end()) : Indices();
  };
  return llvm::map_to_vector<1>(arrays, [&](const Array &array) {
    return store.make(array.sizes, [=, dim = dim](ArrayRef<int64_t> at) {
      const Indices &order = getOrder(at);
      return order.empty() ? Estimate::getUnknown()
                           : array.get(replace(at, dim, order[at[dim]]));
    });
  });
}

/// Also evaluates `arg_compare`, in which the first of tied elements stays.
Arrays Evaluator::topK() const {
  Arrays arrays = inputs, old = outputs;
  int64_t base = op.scalars.empty()
                     ? 0
                     : int64_t(environment.getScalar(op.scalars[0]).getBits());
  if (arrays.size() == 1)
    arrays.push_back(
        store.make(arrays[0].sizes, [=, dim = dim](ArrayRef<int64_t> at) {
          return Estimate::fromBits(base + at[dim]);
        }));
  if (op.kind == FrontendOp::ArgCompare)
    for (Array &each : old)
      each = addDim(each, dim);
  int64_t count = old[0].sizes[dim];
  if (op.kind != FrontendOp::TopKV2 &&
      !op.outputs[0].getDefiningOp<tensor::EmptyOp>())
    for (auto [array, before] : llvm::zip_equal(arrays, old))
      array = store.make(
          replace(array.sizes, dim, array.sizes[dim] + count),
          [=, dim = dim, array = array, before = before](ArrayRef<int64_t> at) {
            return at[dim] < count
                       ? before.get(at)
                       : array.get(replace(at, dim, at[dim] - count));
          });

  uint64_t sign = getBitMask(getElementTypeOrSelf(op.outputs.back())) / 2 + 1;
  arrays = sort(arrays, [sign, compare = getRegion(),
                         usesIndices = op.kind ==
                                       FrontendOp::TopK](ArrayRef<Estimate> x) {
    Estimate forward = compare({x[0], x[1]}), backward = compare({x[1], x[0]});
    if (!usesIndices || !forward.isKnown() ||
        forward.getBits() != backward.getBits())
      return forward;
    return Estimate::fromBits((x[2].getBits() ^ sign) <
                              (x[3].getBits() ^ sign));
  });
  for (Array &array : arrays) {
    array.sizes[dim] = count;
    if (op.kind == FrontendOp::ArgCompare)
      array = takeAt(array, dim, 0);
  }
  return arrays;
}

/// The maps of the query, the key, the value, any mask and the output.
static SmallVector<AffineMap> getAttentionMaps(const FrontendOp &op,
                                               unsigned batch) {
  SmallVector<AffineMap> maps;
  if (auto given = op.op->getAttrOfType<ArrayAttr>("indexing_maps")) {
    llvm::append_range(maps, given.getAsValueRange<AffineMapAttr>());
    maps.erase(maps.begin() + 3);
    return maps;
  }
  // After the batch come the query, the key and the two kinds of channel.
  for (auto [rows, columns] :
       {std::pair(0, 2), {1, 2}, {1, 3}, {0, 1}, {0, 3}}) {
    auto loops = llvm::to_vector(llvm::seq(batch));
    loops.append({batch + rows, batch + columns});
    maps.push_back(AffineMap::getMultiDimMapWithTargets(batch + 4, loops,
                                                        op.op->getContext()));
  }
  return maps;
}

Arrays Evaluator::attention() const {
  SmallVector<AffineMap> maps =
      getAttentionMaps(op, inputs[0].sizes.size() - 2);
  Indices sizes(maps[0].getNumDims());
  for (size_t input : llvm::seq(3))
    for (auto [own, size] : llvm::enumerate(inputs[input].sizes))
      sizes[maps[input].getDimPosition(own)] = size;
  // A space has the loops that `has` accepts, and a size of 1 for the others.
  auto makeSpace = [&](auto has) {
    Array space{nullptr, 0, sizes};
    for (auto [loop, size] : llvm::enumerate(space.sizes))
      size =
          has(maps[0].isFunctionOfDim(loop), maps.back().isFunctionOfDim(loop))
              ? size
              : 1;
    return space;
  };
  Array rows =
            makeSpace([](bool query, bool output) { return query && output; }),
        keys = makeSpace(
            [](bool query, bool output) { return !query && !output; }),
        channels =
            makeSpace([](bool query, bool output) { return query && !output; });
  auto add = [](Indices x, const Indices &y) {
    llvm::transform(llvm::zip(x, y), x.begin(), [](auto pair) {
      return std::get<0>(pair) + std::get<1>(pair);
    });
    return x;
  };
  auto read = [maps, inputs = inputs](size_t input, const Indices &loops) {
    Indices at = maps[input].compose(loops);
    for (auto [index, size] : llvm::zip_equal(at, inputs[input].sizes))
      index = size == 1 ? 0 : index;
    return inputs[input].get(at);
  };

  auto given = op.op->getAttrOfType<FloatAttr>("scale");
  Estimate scale =
      !op.scalars.empty() ? environment.getScalar(op.scalars[0])
      : given ? Estimate{given.getValueAsDouble()}
              : Estimate{1 / std::sqrt(double(channels.getElementCount()))};
  RegionFunction edit = op.body ? getRegion(sizes.size()) : nullptr;
  double unit = edit ? op.getScoreUnit() : 1;
  const FloatFormat *mask = getFormat(getElementTypeOrSelf(op.inputs.back()));
  auto getScore = [=, isMasked = inputs.size() > 3](ArrayRef<int64_t> at) {
    Indices loops = add(rows.locate(at[0]), keys.locate(at[1]));
    Sum sum;
    for (int64_t channel : llvm::seq(channels.getElementCount())) {
      Indices all = add(loops, channels.locate(channel));
      sum.addProduct(read(0, all), read(1, all), FLT_EPSILON, 0);
    }
    SmallVector<Estimate> arguments{
        propagate([=](auto x) { return x[0] * x[1] * unit; },
                  {sum.finish(FLT_EPSILON, DBL_MAX), scale})};
    llvm::append_range(arguments, llvm::map_range(loops, Estimate::fromBits));
    Estimate score =
        edit ? propagate([=](auto x) { return x[0] / unit; }, {edit(arguments)})
             : arguments[0];
    if (isMasked && !mask)
      return read(3, loops).getBits() ? score : Estimate{-HUGE_VAL};
    if (isMasked)
      score = propagate([](auto x) { return x[0] + x[1]; },
                        {score, read(3, loops)});
    score.addBias(std::abs(score.value) * FLT_EPSILON);
    return score;
  };
  Array scores =
      store.make({rows.getElementCount(), keys.getElementCount()}, getScore);
  const FloatFormat *format = getFormat(getElementTypeOrSelf(op.inputs[2]));
  Array weights = evaluateSoftmax(store, scores, 1, format);

  AffineMap toLoops = inverseAndBroadcastProjectedPermutation(maps.back());
  const FloatFormat *result = getFormat(getElementTypeOrSelf(op.outputs[0]));
  // A kernel rounds the weights before it divides them by their sum.
  double rounding = std::ldexp(1.0, -format->fractionBits);
  return {store.make(outputs[0].sizes, [=](ArrayRef<int64_t> at) {
    Indices loops = toLoops.compose(at);
    int64_t row = 0;
    for (auto [index, size] : llvm::zip_equal(loops, rows.sizes))
      row = size == 1 ? row : row * size + index;
    Sum sum;
    for (int64_t key : llvm::seq(keys.getElementCount()))
      if (scores.get({row, key}).value != -HUGE_VAL)
        sum.addProduct(weights.get({row, key}),
                       read(2, add(loops, keys.locate(key))), rounding, 0);
    return sum.finish(FLT_EPSILON, DBL_MAX).roundTo(*result);
  })};
}

Arrays source::evaluateFrontendOp(Environment &environment,
                                  const FrontendOp &op) {
  Evaluator evaluator(environment, op);
  switch (op.kind) {
  case FrontendOp::Attention:
    return evaluator.attention();
  case FrontendOp::Gather:
    return evaluator.gather();
  case FrontendOp::Scan:
    return evaluator.scan();
  case FrontendOp::Scatter:
    return evaluator.scatter();
  case FrontendOp::Sort:
    return evaluator.sort(op.inputs.empty() ? evaluator.outputs
                                            : evaluator.inputs,
                          evaluator.getRegion());
  default:
    return evaluator.topK();
  }
}

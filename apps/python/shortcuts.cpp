// Whole calls of the package's functions, for arguments that the C interface takes as they are.
// Only the result's shape and type are worked out here, and that interface checks the rest.
// Anything else is declined, with nothing written, and the function in Python then converts it or
// explains.
#include <algorithm>

#include "apps/python/core.h"
#include "runtime/core/packed_weights.h"
#include "runtime/tables/reduce_spec.h"

namespace widen::python {
namespace {

// In the order of widen/_shortcuts.py's tuple.
enum Field { kKind, kPositions, kRequired, kRules, kFixed, kDtypes };

struct Shape {
  int rank = 0;
  int64_t extents[WIDEN_MAX_RANK + 1];

  Shape() = default;
  Shape(const widen_tensor &tensor, int axes) : rank(axes) {
    std::copy_n(tensor.shape, axes, extents);
  }
  explicit Shape(const widen_tensor &tensor) : Shape(tensor, tensor.rank) {}

  void append(int64_t extent) { extents[rank++] = extent; }
  // With the first axes of a tensor. The C interface refuses extents that do not fit.
  void broadcast(const widen_tensor &tensor, int axes) {
    Shape other(tensor, axes);
    if (other.rank > rank) std::swap(*this, other);
    for (int back = 1; back <= other.rank; ++back) {
      if (extents[rank - back] == 1) extents[rank - back] = other.extents[other.rank - back];
    }
  }
};

// These two edit the Operand that the tensor points to.
void insert_axis(widen_tensor &tensor, int at) {
  if (tensor.rank == WIDEN_MAX_RANK) throw nb::value_error("an array has too many axes");
  for (const int64_t *field : {tensor.shape, tensor.strides}) {
    auto *values = const_cast<int64_t *>(field);
    std::copy_backward(values + at, values + tensor.rank, values + tensor.rank + 1);
    values[at] = 1;
  }
  ++tensor.rank;
}

void swap_with_last(widen_tensor &tensor, int axis) {
  for (const int64_t *field : {tensor.shape, tensor.strides}) {
    auto *values = const_cast<int64_t *>(field);
    std::swap(values[axis], values[tensor.rank - 1]);
  }
}

// Each function returns false to decline.
class Shortcut {
 public:
  explicit Shortcut(nb::handle signature) : signature_(signature) {}

  bool take_all(const nb::tuple &operands, const nb::dict &options) {
    const auto positions = nb::borrow<nb::tuple>(field(kPositions));
    if (operands.size() > positions.size()) return false;
    for (size_t at = 0; at < operands.size(); ++at) {
      if (!take(positions[at], operands[at])) return false;
    }
    for (const auto [name, value] : options) {
      if (!take(name, value)) return false;
    }
    for (const auto [name, value] : nb::borrow<nb::dict>(field(kFixed)))
      arguments_.add(text_of(name), value);
    return operands.size() >= nb::cast<size_t>(field(kRequired));
  }

  bool run() {
    const std::string_view kind = text_of(field(kKind));
    if (kind == "gemm") return multiply(arguments_.gemm());
    if (kind == "cast") return convert(arguments_.cast());
    if (kind == "reduce") return reduce_axes(arguments_.reduce());
    if (kind == "softmax") return along_rows(kSoftmax, softmax, arguments_.softmax());
    if (kind == "norm") return along_rows(kNorm, norm, arguments_.norm());
    return attend(arguments_.attention());
  }

  nb::object result() {
    return made_ ? as_result(std::move(made_)) : nb::borrow(arguments_["out"]);
  }

 private:
  nb::handle field(Field which) const { return PyTuple_GET_ITEM(signature_.ptr(), which); }

  // A rule is an argument's name here, and either a set of the types that it may have or a
  // dictionary of its values' codes.
  bool take(nb::handle parameter, nb::handle value) {
    PyObject *rule = PyDict_GetItem(field(kRules).ptr(), parameter.ptr());
    if (rule == nullptr) return false;
    const std::string_view name = text_of(PyTuple_GET_ITEM(rule, 0));
    PyObject *accepted = PyTuple_GET_ITEM(rule, 1);
    if (!arguments_[name].is_none()) return false;
    if (PyDict_Check(accepted)) {
      value = PyDict_GetItem(accepted, value.ptr());
    } else if (PySet_Contains(accepted, value.type().ptr()) != 1) {
      return false;
    } else if (name == "clamp" && !value.is_none()) {
      return take_clamp(nb::borrow<nb::tuple>(value));
    } else if (name == "b" && std::string_view(Py_TYPE(value.ptr())->tp_name) == "Packed") {
      arguments_.add("packed", packed_ = value.attr("data"));
      return true;
    }
    arguments_.add(name, value);
    return value.is_valid();
  }

  bool take_clamp(const nb::tuple &ends) {
    const auto is_end = [](nb::handle end) {
      return end.is_none() || PyFloat_CheckExact(end.ptr()) || PyLong_CheckExact(end.ptr());
    };
    if (ends.size() != 2 || !is_end(ends[0]) || !is_end(ends[1])) return false;
    arguments_.add("clamp_min", ends[0]);
    arguments_.add("clamp_max", ends[1]);
    return true;
  }

  // Checks `out` if it was given, and else makes it. The spec gets its type.
  bool prepare(widen_tensor &out, Spec &spec, const Shape &shape) {
    spec.out = arguments_.code("out_dtype");
    if (out.type != WIDEN_NO_TYPE) {
      return (spec.out == WIDEN_NO_TYPE || spec.out == out.type) &&
             !is_read_only(arguments_["out"]) &&
             std::equal(out.shape, out.shape + out.rank, shape.extents, shape.extents + shape.rank);
    }
    if (choose_result_type(spec, nullptr) != WIDEN_OK) return false;
    const nb::handle dtype = PyDict_GetItem(field(kDtypes).ptr(), nb::int_(spec.out).ptr());
    if (!dtype.is_valid()) return false;
    made_ = new_array(shape.rank, shape.extents, dtype);
    if (!out_.read(made_)) return false;
    out = out_.tensor;
    return true;
  }

  static Spec gemm_spec(const widen_gemm_args &args, widen_type b) {
    Spec spec;
    spec.a = args.a.type;
    spec.b = b;
    spec.acc = args.accumulator;
    spec.c = args.c.type;
    spec.bias = args.bias.type;
    spec.gate = args.gate.type;
    spec.a_scale = args.a_scale.type;
    spec.b_scale = args.b_scale.type;
    spec.scale = static_cast<int32_t>(args.scale != nullptr);
    spec.alpha = static_cast<int32_t>(args.alpha != nullptr);
    spec.activation = args.activation;
    return spec;
  }

  bool multiply(widen_gemm_args args) {
    PackedWeights weights;
    if (packed_ &&
        open_packed(args.packed_b, args.packed_b_size, "b", weights, nullptr) != WIDEN_OK)
      return false;
    const int64_t packed_shape[] = {weights.header.k, weights.header.n};
    const widen_tensor b =
        packed_ ? widen_tensor_of(nullptr, weights.header.type, 2, packed_shape, nullptr) : args.b;
    const bool a_is_vector = args.a.rank == 1;
    const bool b_is_vector = b.rank == 1;
    // These have rules of their own.
    const int vector_rank = std::max(
        {args.bias.rank, args.a_scale.rank, args.b_scale.rank, args.a_zero.rank, args.b_zero.rank});
    if (args.a.rank == 0 || b.rank == 0 || vector_rank > 1 || (b_is_vector && args.bias.rank > 0))
      return false;

    Shape shape;
    if (args.batch_reduce == 0) {
      shape.broadcast(args.a, std::max(args.a.rank - 2, 0));
      shape.broadcast(b, std::max(b.rank - 2, 0));
    }
    if (!a_is_vector) shape.append(args.a.shape[args.a.rank - 2]);
    if (!b_is_vector) shape.append(b.shape[b.rank - 1]);
    // A type that nobody chose must not saturate, which only a look at the result can tell.
    const bool is_chosen = args.out.type != WIDEN_NO_TYPE || arguments_.code("out_dtype") != 0;
    const bool is_shifted = args.bias.type != WIDEN_NO_TYPE || args.c.type != WIDEN_NO_TYPE ||
                            args.out_zero != nullptr || args.clamp_min != nullptr ||
                            args.clamp_max != nullptr;
    Spec spec = gemm_spec(args, b.type);
    if (!prepare(args.out, spec, shape) || (!is_chosen && is_shifted && is_integer(spec.out)))
      return false;

    if (a_is_vector) insert_axis(args.a, 0);
    if (b_is_vector) insert_axis(args.b, 1);
    for (widen_tensor *like_result : {&args.out, &args.c, &args.gate}) {
      if (like_result->type == WIDEN_NO_TYPE) continue;
      if (b_is_vector) insert_axis(*like_result, like_result->rank);
      if (a_is_vector && like_result->rank > 0) insert_axis(*like_result, like_result->rank - 1);
    }
    return call(gemm, args, nullptr) == WIDEN_OK;
  }

  bool convert(widen_cast_args args) {
    // These become f32 first, which needs no other kernel.
    if (args.activation != 0 && (is_integer(args.in.type) || is_integer(args.gate.type)))
      return false;
    Spec spec;
    spec.kind = kCast;
    spec.in = args.in.type;
    spec.activation = args.activation;
    return prepare(args.out, spec, Shape(args.in)) && call(cast, args, nullptr) == WIDEN_OK;
  }

  bool reduce_axes(widen_reduce_args args) {
    // To NumPy, no axes are not all of them, and a cumsum without one flattens.
    if (args.axis_count == 0 && (!arguments_["axis"].is_none() || args.op == WIDEN_REDUCE_CUMSUM))
      return false;
    AxisSet axes = 0;
    if (resolve_axes(args.op, args.in.rank, args.axes, args.axis_count, axes, nullptr) != WIDEN_OK)
      return false;
    Shape shape;
    shape.rank = reduced_shape(args.op, args.in.shape, args.in.rank, axes,
                               arguments_.code("keepdims") != 0, shape.extents);
    Spec spec;
    spec.kind = kReduce;
    spec.op = args.op;
    spec.in = args.in.type;
    spec.acc = args.accumulator;
    // An f64 that the caller chose may widen the sum.
    const bool may_widen = args.out.type == WIDEN_F64 || arguments_.code("out_dtype") == WIDEN_F64;
    return (!may_widen || spec.in == WIDEN_F64) && prepare(args.out, spec, shape) &&
           call(reduce, args, nullptr) == WIDEN_OK;
  }

  template <typename Args>
  bool along_rows(Kind kind, Entry<Args> entry, Args args) {
    const int rank = args.in.rank;
    const int axis = arguments_["axis"].is_none() ? -1 : arguments_.code("axis");
    Spec spec;
    spec.kind = kind;
    spec.in = args.in.type;
    spec.norm = arguments_.code("op");
    if (axis < -rank || axis >= rank || !prepare(args.out, spec, Shape(args.in))) return false;
    for (widen_tensor *each : {&args.in, &args.out}) swap_with_last(*each, (axis + rank) % rank);
    return call(entry, args, nullptr) == WIDEN_OK;
  }

  bool attend(widen_attention_args args) {
    const bool is_one_head = std::max({args.q.rank, args.k.rank, args.v.rank}) == 2;
    Shape shape;
    for (widen_tensor *each : {&args.q, &args.k, &args.v}) {
      if (each->rank < 2) return false;
      if (each->rank == 2) insert_axis(*each, 0);
      shape.broadcast(*each, each->rank - 3);
    }
    if (!is_one_head) shape.append(args.q.shape[args.q.rank - 3]);
    shape.append(args.q.shape[args.q.rank - 2]);
    shape.append(args.v.shape[args.v.rank - 1]);
    Spec spec;
    spec.kind = kAttention;
    spec.query = args.q.type;
    if (!prepare(args.out, spec, shape)) return false;
    if (is_one_head) insert_axis(args.out, 0);
    return call(attention, args, nullptr) == WIDEN_OK;
  }

  nb::handle signature_;
  Arguments arguments_;
  nb::object packed_;  // another thread may repack the weights meanwhile
  nb::object made_;
  Operand out_;
};

}  // namespace

nb::object shortcut(const nb::tuple &signature, const nb::tuple &operands,
                    const nb::dict &options) {
  try {
    Shortcut it(signature);
    return it.take_all(operands, options) && it.run() ? it.result() : nb::none();
  } catch (const std::exception &) {
    return nb::none();
  }
}

}  // namespace widen::python

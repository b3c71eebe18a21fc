// PyTorch's tensors and reductions, as coll takes them.
#pragma once

#include <ATen/ATen.h>

#include <coll/coll.hpp>
#include <torch/csrc/distributed/c10d/Types.hpp>

namespace coll_torch {

using tensors = std::vector<at::Tensor>;

/// What this rank finds wrong with a call before coll sees it.
struct refusal : coll::argument_error {
  using argument_error::argument_error;
};

template <class... Pieces>
void require(bool holds, const Pieces&... cause) {
  if (!holds) throw refusal{c10::str(cause...)};
}

template <class Item>
const Item& only(const std::vector<Item>& list) {
  require(list.size() == 1, "the call takes one tensor or list from each rank, not ", list.size());
  return list.front();
}

inline std::optional<coll::dtype> dtype_of(at::ScalarType type) {
  switch (type) {
    case at::kBool:
      return coll::dtype::boolean;
    case at::kChar:
      return coll::dtype::int8;
    case at::kShort:
      return coll::dtype::int16;
    case at::kInt:
      return coll::dtype::int32;
    case at::kLong:
      return coll::dtype::int64;
    case at::kByte:
      return coll::dtype::uint8;
    case at::kUInt16:
      return coll::dtype::uint16;
    case at::kUInt32:
      return coll::dtype::uint32;
    case at::kUInt64:
      return coll::dtype::uint64;
    case at::kHalf:
      return coll::dtype::float16;
    case at::kBFloat16:
      return coll::dtype::bfloat16;
    case at::kFloat:
      return coll::dtype::float32;
    case at::kDouble:
      return coll::dtype::float64;
    case at::kComplexFloat:
      return coll::dtype::complex64;
    case at::kComplexDouble:
      return coll::dtype::complex128;
    default:
      return std::nullopt;
  }
}

/// A type that coll lacks, such as an 8-bit float, travels as the integer of its size.
inline coll::dtype carrier_of(const at::Tensor& tensor) {
  if (const auto known = dtype_of(tensor.scalar_type())) return *known;
  const auto bytes = tensor.element_size();
  require(!tensor.is_quantized() && bytes <= 4, "tensors of ", tensor.scalar_type(), " are not supported");
  return bytes == 1 ? coll::dtype::uint8 : bytes == 2 ? coll::dtype::uint16 : coll::dtype::uint32;
}

inline coll::any_op reduction_of(const c10d::ReduceOp& how, const at::Tensor& tensor) {
  require(dtype_of(tensor.scalar_type()).has_value(), "tensors of ", tensor.scalar_type(), " cannot be reduced");
  // To PyTorch, True + True is True.
  const bool is_bool = tensor.scalar_type() == at::kBool;
  switch (how.op_) {
    case c10d::ReduceOp::SUM:
      return is_bool ? coll::any_op{coll::op::logical_or} : coll::op::sum;
    case c10d::ReduceOp::PRODUCT:
      return is_bool ? coll::any_op{coll::op::logical_and} : coll::op::prod;
    case c10d::ReduceOp::PREMUL_SUM:
      return coll::op::sum;
    case c10d::ReduceOp::AVG:
      return coll::op::mean;
    case c10d::ReduceOp::MIN:
      return coll::op::min;
    case c10d::ReduceOp::MAX:
      return coll::op::max;
    case c10d::ReduceOp::BAND:
      return coll::op::bit_and;
    case c10d::ReduceOp::BOR:
      return coll::op::bit_or;
    case c10d::ReduceOp::BXOR:
      return coll::op::bit_xor;
    default:
      throw refusal{"the reduction is not known"};
  }
}

/// Makes the views of one call, and owns the copies that a few tensors need.
class views {
 public:
  coll::any_view in(const at::Tensor& tensor) { return view(tensor, false); }
  coll::any_view out(const at::Tensor& tensor) { return view(tensor, true); }

  /// The input of a reduction.
  coll::any_view in(const at::Tensor& tensor, const c10d::ReduceOp& how) {
    if (how.op_ != c10d::ReduceOp::PREMUL_SUM) return in(tensor);
    const auto* const factor = dynamic_cast<const c10d::PreMulSumSupplement*>(how.supplement_.get());
    require(factor != nullptr, "PREMUL_SUM has no factor");
    require(tensor.is_floating_point() || tensor.is_complex(), "PREMUL_SUM needs floating-point or complex numbers");
    const c10::InferenceMode no_autograd;
    const double by = factor->tensor_factor.defined() ? factor->tensor_factor.item<double>() : factor->double_factor;
    return in(copies_.emplace_back(tensor * by, at::Tensor{}).first);
  }

  template <class... How>
  std::vector<coll::any_view> in(const tensors& list, const How&... how) {
    std::vector<coll::any_view> result;
    result.reserve(list.size());
    for (const at::Tensor& tensor : list) result.push_back(in(tensor, how...));
    return result;
  }

  std::vector<coll::any_view> out(const tensors& list) {
    std::vector<coll::any_view> result;
    result.reserve(list.size());
    for (const at::Tensor& tensor : list) result.push_back(out(tensor));
    return result;
  }

  /// Once the call has succeeded.
  void copy_back() const {
    for (const auto& [copy, original] : copies_) {
      const c10::InferenceMode no_autograd;
      if (original.defined()) original.copy_(copy);
    }
  }

 private:
  coll::any_view view(const at::Tensor& tensor, bool is_written) {
    require(tensor.layout() == at::kStrided && !tensor.is_nested(), "sparse and nested tensors are not supported");
    require(tensor.is_cpu(), "tensors must be on the CPU, not on ", tensor.device());
    require(tensor.numel() == 0 || tensor.storage().data() != nullptr, "the tensor's storage has been freed");
    const coll::dtype type = carrier_of(tensor);
    if (!tensor.is_contiguous() && tensor.sizes().size() > coll::max_axes) {
      const c10::InferenceMode no_autograd;
      return view(copies_.emplace_back(tensor.contiguous(), is_written ? tensor : at::Tensor{}).first, is_written);
    }
    // PyTorch asks only that the numbers of elements fit, so coll need not see the axes of contiguous tensors.
    const auto at = [&](auto* data) {
      return tensor.is_contiguous() ? coll::any_view{data, type, std::array{tensor.numel()}}
                                    : coll::any_view{data, type, tensor.sizes(), tensor.strides()};
    };
    return is_written ? at(tensor.mutable_data_ptr()) : at(tensor.const_data_ptr());
  }

  std::vector<std::pair<at::Tensor, at::Tensor>> copies_;  ///< Each with the tensor that it is to go back to, if any.
};

}  // namespace coll_torch

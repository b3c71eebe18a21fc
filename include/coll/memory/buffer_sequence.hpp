// Several buffers as one stream.
#pragma once

#include "coll/memory/apart.hpp"
#include "coll/memory/copy.hpp"
#include "coll/memory/keepalive.hpp"
#include "coll/memory/small_list.hpp"

namespace coll::detail {

/// A plain array costs it a few words, so that hundreds of small ones add little to a call.
class buffer_sequence final : public buffer_chain {
 public:
  void reserve(std::size_t count) {
    pieces_.reserve(count);
    lengths_.reserve(count);
  }

  template <class T, class Shape, class Space>
  void add(const view<T, Shape, Space>& buffer) {
    if constexpr (std::same_as<Space, host_memory> && Shape::ndim == 1) {
      if (buffer.strides()[0] == 1) {
        lengths_.push_back(buffer.size());
        return add_piece(reinterpret_cast<std::byte*>(buffer.data()), buffer.size() * sizeof(T), plain);
      }
    }
    add(describe_view(buffer));
  }

  void add(const region& buffer) {
    lengths_.push_back(buffer.count());
    described_.push_back(buffer);
    add_piece(buffer.data, buffer.bytes, described_.size() - 1);
  }

  [[nodiscard]] std::span<const std::size_t> lengths() const override { return lengths_; }

  [[nodiscard]] region buffer(std::size_t index, const element_type& element) const override {
    const piece& found = pieces_[index];
    return found.description != plain ? described_[found.description]
                                      : describe_dense(found.data, element, {1, {lengths_[index]}});
  }

  /// That of the first buffer that was added as a region.
  [[nodiscard]] const element_type& element_or(const element_type& otherwise) const {
    return described_.empty() ? otherwise : *described_[0].element;
  }

  /// Valid while this object stays where it is.
  [[nodiscard]] region joined(const element_type& element) const {
    auto* const self = const_cast<buffer_sequence*>(this);
    region result = describe_dense(reinterpret_cast<std::byte*>(self), element, {1, {bytes_ / element.size}});
    result.chain = this;
    // A device packs all of them at once.
    const auto is_like_first = [this](const region& next) {
      return next.device == described_[0].device && next.stream == described_[0].stream;
    };
    if (described_.empty() || described_[0].device == nullptr || described_.size() != pieces_.size() ||
        !std::all_of(described_.begin(), described_.end(), is_like_first))
      return result;
    result.dense = false;
    result.device = described_[0].device;
    result.stream = described_[0].stream;
    return result;
  }

  [[nodiscard]] bool reaches_device() const override {
    return std::any_of(described_.begin(), described_.end(), [](const region& next) { return !next.on_host(); });
  }

  void for_each(std::size_t offset, std::size_t length, callback<void(const region&)> visit) const override {
    for_each_piece(offset, length, [&](const piece& next, std::size_t start, std::size_t count) {
      visit(next.description == plain ? describe_bytes(next.data + start, count)
                                      : described_[next.description].window(start, count));
    });
  }

  void require_writable_and_apart(const element_type& element, const call_site& site) const override {
    small_list<address_span> spans;
    spans.reserve(pieces_.size());
    for (std::size_t i = 0; i != pieces_.size(); ++i) {
      const piece& next = pieces_[i];
      if (next.bytes == 0) continue;
      address_span& span = spans.push_back({});
      span.begin = reinterpret_cast<std::uintptr_t>(next.data);
      span.end = span.begin + next.bytes;
      span.index = i;
      if (next.description == plain && next.data != nullptr) continue;
      const region described = buffer(i, element);
      require_writable(described, site);
      span = address_span::of(described, i);
    }
    require_apart(spans, [&](std::size_t i) { return buffer(i, element); }, "buffers ", site);
  }

  void read(std::size_t offset, std::size_t length, std::byte* to) const override {
    for_each_piece(offset, length, [&](const piece& next, std::size_t start, std::size_t count) {
      if (next.description == plain) copy_bytes(to, next.data + start, count);
      else detail::read(described_[next.description], start, count, to);
      to += count;
    });
  }

  void write(std::size_t offset, std::size_t length, const std::byte* from) const override {
    for_each_piece(offset, length, [&](const piece& next, std::size_t start, std::size_t count) {
      if (next.description == plain) copy_bytes(next.data + start, from, count);
      else detail::write(described_[next.description], start, count, from);
      from += count;
    });
  }

  keepalive kept;

 private:
  static constexpr std::size_t plain = dyn;

  struct piece {
    std::byte* data;
    std::size_t bytes;
    std::size_t end;          ///< In the stream.
    std::size_t description;  ///< An index into `described_`, or `plain`.
  };

  void add_piece(std::byte* data, std::size_t bytes, std::size_t description) {
    // Field by field: copying a temporary that was just written stalls the processor.
    piece& added = pieces_.push_back({});
    added.data = data;
    added.bytes = bytes;
    added.end = bytes_ += bytes;
    added.description = description;
  }

  template <class Visit>
  void for_each_piece(std::size_t offset, std::size_t length, Visit visit) const {
    auto next =
        std::partition_point(pieces_.begin(), pieces_.end(), [offset](const piece& p) { return p.end <= offset; });
    for (; length != 0; ++next) {
      const std::size_t count = smaller(next->end - offset, length);
      if (count != 0) visit(*next, next->bytes - (next->end - offset), count);
      offset += count;
      length -= count;
    }
  }

  small_list<piece> pieces_;
  std::vector<std::size_t> lengths_;
  small_list<region> described_;
  std::size_t bytes_ = 0;
};

}  // namespace coll::detail

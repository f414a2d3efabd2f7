#include "unified_buffer.h"

#include <utility>

#include "launch.h"

namespace ascendc {
namespace {
constexpr int kMostBuffers = 64;
}

void UnifiedBuffer::clear() {
  is_cleared_.reset();
  buffers_.clear();
  forget_buffers();
}

int UnifiedBuffer::add_buffers(int count, int64_t bytes, bool is_in_unified_buffer) {
  const int first = static_cast<int>(buffers_.size());
  bytes = in_whole_blocks(bytes);
  for (int i = 0; i < count; ++i) {
    buffers_.push_back({used_, bytes, is_in_unified_buffer, first});
    if (is_in_unified_buffer) used_ += bytes;
  }
  const int64_t capacity = launch().settings.unified_buffer_bytes;
  if (used_ > capacity) {
    const std::string message = "brings the buffers to " + bytes_text(used_) +
                                ", and the unified buffer has " + grouped(capacity);
    if (used_ > kRoom) stop("misuse", message);
    report("misuse", message);
  }
  if ((live_ += count) > kMostBuffers) report("misuse", "makes more than 64 buffers");
  return first;
}

Buffer& UnifiedBuffer::buffer(int number) {
  if (number < 0 || number >= static_cast<int>(buffers_.size())) {
    stop("misuse", "was given a tensor that has no buffer");
  }
  return buffers_[number];
}

Bytes UnifiedBuffer::at(int64_t address, int64_t size) {
  for (int64_t page = address / kPageBytes; page * kPageBytes < address + size; ++page) {
    if (is_cleared_[page]) continue;
    is_cleared_[page] = true;
    std::memset(storage_->data + page * kPageBytes, 0, kPageBytes);
    std::memset(storage_->undefined + page * kPageBytes, 0xFF, kPageBytes);
    std::fill_n(storage_->blocks + page * kPageBytes / kBlockBytes, kPageBytes / kBlockBytes,
                Block{});
  }
  return {storage_->data + address, storage_->undefined + address};
}

// The compiler makes scalar access wait for any pipe that has used the same buffer.
void UnifiedBuffer::order_scalar_access(Pipe pipe, const Buffer& used, bool is_write) {
  Buffer& kind = buffers_[used.first_of_its_kind];
  PipeClocks& clocks = core().clocks;
  if (pipe != kScalar) {
    (is_write ? kind.last_written : kind.last_read)[pipe] = clocks.now(pipe);
    return;
  }
  for (const Pipe other : {kVector, kCopyIn, kCopyOut}) {
    const Time last = std::max(kind.last_written[other], is_write ? kind.last_read[other] : 0);
    if (!clocks.has_seen(kScalar, other, last)) clocks.scalar_waits_for(other);
  }
  // It may put its wait for another buffer here too, so no later copy in is sure to be in a race.
  if (!is_write) clocks.presume_finished(kCopyIn);
}

void UnifiedBuffer::report_race(Pipe pipe, Pipe other, Stamp stamp, const char* ours,
                                const char* theirs) {
  if (launch().report.has("race")) return;
  report("race",
         std::string(ours) + " on " + name_of(pipe) + " what " +
             launch().report.call_of(stamp.site) + " " + theirs + " on " + name_of(other) +
             ", and nothing orders them",
         {stamp.site, core().index()});
}

Bytes UnifiedBuffer::read(Pipe pipe, Local tensor, int64_t offset, int64_t size) {
  const Buffer& own = buffer(tensor.buffer);
  if (!own.is_in_unified_buffer) lack("the cube's buffers");
  const int64_t start = tensor.address + offset, end = start + size;
  trace(start, size);
  if (start < own.address || end > own.address + own.bytes) note("reads past a local buffer");
  if (start < 0 || end > kRoom) {
    if (size > kRoom) stop("misuse", "reads " + bytes_text(size) + " of the unified buffer");
    outside_.assign(2 * kRoom, 0xFF);
    return {outside_.data(), outside_.data() + kRoom};
  }
  order_scalar_access(pipe, own, false);
  const Bytes bytes = at(start, size);
  Core& running = core();
  if (any_set(bytes.undefined, size)) {
    const int64_t first = std::find_if(bytes.undefined, bytes.undefined + size,
                                       [](uint8_t bits) { return bits != 0; }) -
                          storage_->undefined;
    // Junk past a tensor's end is usual, so of two operands the one that is undefined sooner
    // counts.
    const int64_t element = (first - tensor.address) / tensor.element_bytes;
    if (!running.first_reader || element < running.first_undefined) {
      const Site earlier = storage_->blocks[first / kBlockBytes].first_reader;
      running.first_reader = earlier ? earlier : running.site;
      running.first_undefined = element;
    }
  }
  if (pipe == kScalar) return bytes;
  // What it reads of its neighbours is of no use to it, so their writes are no race.
  const int64_t last = std::min(end, own.address + own.bytes);
  const auto seen = running.clocks.of(pipe).times;
  const Stamp now{seen[pipe], running.site};
  for (int64_t place = start / kBlockBytes; place * kBlockBytes < last; ++place) {
    Block& block = storage_->blocks[place];
    if (seen[block.writer] < block.written.time) {
      report_race(pipe, block.writer, block.written, "reads", "writes");
    }
    block.read[pipe - 1] = now;
  }
  return bytes;
}

Bytes UnifiedBuffer::write(Pipe pipe, Local tensor, int64_t offset, int64_t size) {
  const Buffer& own = buffer(tensor.buffer);
  if (!own.is_in_unified_buffer) lack("the cube's buffers");
  const int64_t start = tensor.address + offset, end = start + size;
  trace(start, size);
  if (size > 0 && (start < own.address || end > own.address + own.bytes)) {
    const std::string message = "wrote at byte " +
                                grouped(std::max(start - own.address, own.bytes)) +
                                " of a local buffer of " + bytes_text(own.bytes);
    if (start < 0 || end > kRoom) stop("out_of_bounds", message);
    report("out_of_bounds", message);
  }
  order_scalar_access(pipe, own, true);
  const Bytes bytes = at(start, size);
  const Core& running = core();
  const auto seen = running.clocks.of(pipe).times;
  for (int64_t place = start / kBlockBytes; place * kBlockBytes < end; ++place) {
    Block& block = storage_->blocks[place];
    if (running.first_reader || size >= kBlockBytes) block.first_reader = running.first_reader;
    if (pipe == kScalar) continue;
    if (seen[block.writer] < block.written.time) {
      report_race(pipe, block.writer, block.written, "writes", "writes");
    }
    for (const Pipe reader : {kVector, kCopyIn, kCopyOut}) {
      if (seen[reader] < block.read[reader - 1].time) {
        report_race(pipe, reader, block.read[reader - 1], "overwrites", "reads");
      }
    }
    block.written = {seen[pipe], running.site};
    block.writer = pipe;
  }
  return bytes;
}

// Where an earlier copy of other values may land after this one, the bytes are undefined.
void UnifiedBuffer::copy_in(Local tensor, int64_t offset, int64_t size, Bytes from) {
  const int64_t start = tensor.address + offset;
  const bool is_inside = start >= 0 && start + size <= kRoom && start % kBlockBytes == 0;
  const Bytes old = is_inside ? at(start, size) : from;
  for (int64_t done = 0; is_inside && done < size; done += kBlockBytes) {
    const Block& block = storage_->blocks[(start + done) / kBlockBytes];
    if (block.writer != kCopyIn || !core().clocks.may_overtake(kCopyIn, block.written.time) ||
        !std::memcmp(old.data + done, from.data + done, kBlockBytes)) {
      continue;
    }
    for (int64_t i = done; i < done + kBlockBytes; ++i) {
      if (old.data[i] != from.data[i]) from.undefined[i] = 0xFF;
    }
    report_overtaking(kCopyIn, "in a local buffer", {block.written.site, core().index()});
  }
  move_bytes(write(kCopyIn, tensor, offset, size), from, size);
}

void UnifiedBuffer::spoil(Local tensor, int64_t size) {
  const Buffer& own = buffer(tensor.buffer);
  size = std::min(size, own.address + own.bytes - tensor.address);
  if (size <= 0) return;
  const Site reader = std::exchange(core().first_reader, 0);
  std::memset(write(kVector, tensor, 0, size).undefined, 0xFF, size);
  core().first_reader = reader;
}

void use_as_scratch(Local scratch, int64_t bytes) {
  core().clocks.issue(kVector);
  core().memory.spoil(scratch, bytes);
}

void require_alignment(Local tensor, int bytes) {
  if (const int64_t rest = tensor.address % bytes) {
    report("misuse", "was given a tensor that starts " + bytes_text(rest) + " past a multiple of " +
                         std::to_string(bytes));
  }
}

}  // namespace ascendc

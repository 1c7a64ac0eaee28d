#pragma once

#include <array>
#include <cstdint>

#include "compute/operations.h"

// Checks that a baseline JPEG's Huffman codes add up to exactly the picture's blocks. libjpeg calls
// a picture corrupt when they do not, but nvJPEG returns before its engines have read them.
//
// Codes can only be read in order, yet a reader that starts at a wrong place soon falls into step.
// So each thread reads a chunk from a guess, and then again from where the chunk before it ended,
// until no chunk's start changes.
namespace saccade::jpeg {

constexpr int coefficients = 64;  // In a block.
constexpr int check_threads = 512;

struct Code {
  std::uint8_t bits = 1;                 // With those of its value.
  std::uint8_t step = coefficients + 1;  // Coefficients passed, or 0 for the rest of the block.
};

// Looked up by the next 16 bits. Long codes are rare and start with ones, so below `long_codes` the
// first `short_bits` are enough.
struct CodeTable {
  static constexpr int short_bits = 10;
  static constexpr std::uint32_t long_codes = 0xf800;

  SACCADE_HOST_DEVICE static std::uint32_t index_of(std::uint32_t next) {
    return next < long_codes ? next >> (16 - short_bits) : next - long_codes + (1 << short_bits);
  }

  std::array<Code, (1 << short_bits) + 0x10000 - long_codes> codes;
};

struct Place {
  std::uint32_t bit = 0;
  std::uint16_t block = 0;  // Within its MCU.
  std::uint16_t coefficient = 0;
};

// The data from one restart marker to the next is an interval, and is cut into chunks.
struct Chunk {
  Place from;
  std::uint32_t end = 0;  // It has the codes that start before this bit.
  // Only an interval's first chunk has these.
  std::uint32_t interval_chunks = 0;
  std::uint32_t interval_blocks = 0;
  std::uint32_t interval_end = 0;  // With the bits that pad its last byte.
  // What reading it found.
  Place to;
  std::uint32_t blocks = 0;
  bool is_read = false;
  bool is_faulty = false;
};

// In memory it is followed by its chunks, by the coded bytes without markers and stuffing, and by
// `scan_slack` more.
struct alignas(16) Scan {
  std::array<CodeTable, 4> tables;  // Two for DC, then two for AC.
  std::uint32_t table_choices = 0;  // For each block of an MCU, a bit for DC and a bit for AC.
  int blocks_in_mcu = 1;
  int chunk_count = 0;
};

constexpr int scan_slack = 16;

SACCADE_HOST_DEVICE inline std::uint64_t big_endian(std::uint32_t word) {
  return word << 24 | (word & 0xff00) << 8 | (word >> 8 & 0xff00) | word >> 24;
}

SACCADE_HOST_DEVICE inline void read_chunk(const Scan& scan, const std::uint32_t* words,
                                           Chunk& chunk) {
  const std::uint32_t end = chunk.end;
  std::uint32_t bit = chunk.from.bit;
  int block = chunk.from.block;
  int coefficient = chunk.from.coefficient;
  std::uint32_t blocks = 0;
  bool is_faulty = false;
  const std::uint32_t* next = words + bit / 32;
  std::uint64_t window = big_endian(*next++) << (32 + bit % 32);
  int held = 32 - static_cast<int>(bit % 32);
  while (bit < end) {
    if (held < 32) {
      window |= big_endian(*next++) << (32 - held);
      held += 32;
    }
    const int is_ac = coefficient > 0 ? 1 : 0;
    const CodeTable& table =
        scan.tables[2 * is_ac + (scan.table_choices >> (2 * block + is_ac) & 1)];
    const Code code = table.codes[CodeTable::index_of(static_cast<std::uint32_t>(window >> 48))];
    window <<= code.bits;
    held -= code.bits;
    bit += code.bits;
    coefficient = code.step == 0 ? coefficients : coefficient + code.step;
    if (coefficient >= coefficients) {
      is_faulty = is_faulty || coefficient > coefficients;
      coefficient = 0;
      block = block + 1 == scan.blocks_in_mcu ? 0 : block + 1;
      ++blocks;
    }
  }
  chunk.to = {bit, static_cast<std::uint16_t>(block), static_cast<std::uint16_t>(coefficient)};
  chunk.blocks = blocks;
  chunk.is_faulty = is_faulty;
  chunk.is_read = true;
}

// Returns whether the chunk must be read again.
SACCADE_HOST_DEVICE inline bool follow(const Chunk& before, Chunk& chunk) {
  chunk.is_read = chunk.from.bit == before.to.bit && chunk.from.block == before.to.block &&
                  chunk.from.coefficient == before.to.coefficient;
  chunk.from = before.to;
  return !chunk.is_read;
}

SACCADE_HOST_DEVICE inline bool is_whole_interval(const Chunk* first) {
  std::uint32_t blocks = 0;
  bool is_faulty = false;
  for (std::uint32_t index = 0; index < first->interval_chunks; ++index) {
    blocks += first[index].blocks;
    is_faulty |= first[index].is_faulty;
  }
  const Place& end = first[first->interval_chunks - 1].to;
  return !is_faulty && blocks == first->interval_blocks && end.coefficient == 0 &&
         end.bit <= first->interval_end;
}

// Every thread of the team calls this, with a `thread` from 0. `any` waits for all of them, and
// tells whether any passed true. False also stands for a scan whose readers do not fall into step.
template <typename Any>
SACCADE_HOST_DEVICE bool is_sound(const Scan& scan, Chunk* chunks, int thread, int threads,
                                  Any any) {
  constexpr int most_rounds = 100;
  const auto* words = reinterpret_cast<const std::uint32_t*>(chunks + scan.chunk_count);
  bool has_moved = true;
  for (int round = 0; has_moved; ++round) {
    if (round == most_rounds) {
      return false;
    }
    for (int index = thread; index < scan.chunk_count; index += threads) {
      if (!chunks[index].is_read) {
        read_chunk(scan, words, chunks[index]);
      }
    }
    has_moved = any(false);
    for (int index = thread; index < scan.chunk_count; index += threads) {
      has_moved |= chunks[index].interval_chunks == 0 && follow(chunks[index - 1], chunks[index]);
    }
    has_moved = any(has_moved);
  }
  bool is_broken = false;
  for (int index = thread; index < scan.chunk_count; index += threads) {
    is_broken |= chunks[index].interval_chunks > 0 && !is_whole_interval(chunks + index);
  }
  return !any(is_broken);
}

}  // namespace saccade::jpeg

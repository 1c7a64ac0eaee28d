#pragma once

#include <cuda.h>

#include <cstdint>

#include "kernels/conv/warp.cuh"

// Hopper's barriers, tensor copies and warpgroup products. Only code for sm_90a may call these.
// Addresses of 32 bits are in shared memory.
namespace saccade::kernels::hopper {

struct Barriers {
  std::uint64_t filled;
  std::uint64_t freed;
};

// A place in a ring of stages, as one loader or one reader sees it.
struct Cursor {
  __device__ std::uint32_t data() const { return start + stage * stage_bytes; }
  __device__ std::uint32_t filled() const { return barriers + stage * sizeof(Barriers); }
  __device__ std::uint32_t freed() const { return filled() + sizeof(std::uint64_t); }

  __device__ void advance() {
    if (++stage == stages) {
      stage = 0;
      parity ^= 1;
    }
  }

  std::uint32_t start;
  std::uint32_t barriers;
  int stage_bytes;
  int stages;
  int stage = 0;
  std::uint32_t parity = 0;
};

// True in one thread of a converged warp.
__device__ inline bool is_elected() {
  std::uint32_t elected = 0;
  asm volatile("{.reg .pred p; elect.sync _|p, 0xffffffff; selp.u32 %0, 1, 0, p;}" : "=r"(elected));
  return elected != 0;
}

__device__ inline void create_barrier(std::uint32_t barrier, int arrivals) {
  asm volatile("mbarrier.init.shared::cta.b64 [%0], %1;" ::"r"(barrier), "r"(arrivals) : "memory");
}

// Between creating barriers and the block's synchronisation.
__device__ inline void publish_barriers() {
  asm volatile("fence.proxy.async.shared::cta;" ::: "memory");
}

__device__ inline void arrive(std::uint32_t barrier) {
  asm volatile("mbarrier.arrive.shared::cta.b64 _, [%0];" ::"r"(barrier) : "memory");
}

// A whole warpgroup changes how many registers each of its threads has.
template <int Left>
__device__ inline void give_registers() {
  asm volatile("setmaxnreg.dec.sync.aligned.u32 %0;" ::"n"(Left));
}

template <int Wanted>
__device__ inline void take_registers() {
  asm volatile("setmaxnreg.inc.sync.aligned.u32 %0;" ::"n"(Wanted));
}

// For the whole of a converged warp.
__device__ inline void free_stage(std::uint32_t barrier) {
  if (is_elected()) {
    arrive(barrier);
  }
}

// Until the phase of this parity has ended. On a new barrier, parity 1 has.
__device__ inline void await(std::uint32_t barrier, std::uint32_t parity) {
  asm volatile(
      "{.reg .pred p; again: mbarrier.try_wait.parity.shared::cta.b64 p, [%0], %1; "
      "@!p bra again;}" ::"r"(barrier),
      "r"(parity)
      : "memory");
}

__device__ inline void prefetch_map(const CUtensorMap& map) {
  asm volatile("prefetch.tensormap [%0];" ::"l"(&map) : "memory");
}

// Arrives, and makes the phase also wait for copies of this size.
__device__ inline void expect_bytes(std::uint32_t barrier, int bytes) {
  asm volatile("mbarrier.arrive.expect_tx.shared::cta.b64 _, [%0], %1;" ::"r"(barrier), "r"(bytes)
               : "memory");
}

// Copies a box, with zeros where it lies outside the tensor. Coordinates are innermost first.
__device__ inline void load_box(std::uint32_t to, const CUtensorMap& map, int4 at,
                                std::uint32_t barrier) {
  asm volatile(
      "cp.async.bulk.tensor.4d.shared::cluster.global.tile.mbarrier::complete_tx::bytes "
      "[%0], [%1, {%3, %4, %5, %6}], [%2];" ::"r"(to),
      "l"(&map), "r"(barrier), "r"(at.x), "r"(at.y), "r"(at.z), "r"(at.w)
      : "memory");
}

// Copies one tap of the windows that follow one another from the one whose corner is `at`.
__device__ inline void load_windows(std::uint32_t to, const CUtensorMap& map, int4 at, int2 tap,
                                    std::uint32_t barrier) {
  asm volatile(
      "cp.async.bulk.tensor.4d.shared::cluster.global.im2col.mbarrier::complete_tx::bytes "
      "[%0], [%1, {%3, %4, %5, %6}], [%2], {%7, %8};" ::"r"(to),
      "l"(&map), "r"(barrier), "r"(at.x), "r"(at.y), "r"(at.z), "r"(at.w),
      "h"(static_cast<std::uint16_t>(tap.x)), "h"(static_cast<std::uint16_t>(tap.y))
      : "memory");
}

// A matrix whose rows of 32, 64 or 128 bytes are swizzled as a tensor copy leaves them. The swizzle
// goes by the address, so each run of 8 rows may start at any row. `start` is the address over 16,
// and `run_pitch` counts rows from one run to the next.
template <int RowBytes>
__device__ inline std::uint64_t describe(std::uint32_t start, std::uint32_t run_pitch = 8) {
  constexpr std::uint32_t swizzle = RowBytes == 128 ? 1 : RowBytes == 64 ? 2 : 3;
  return std::uint64_t{swizzle << 30 | run_pitch * (RowBytes / 16)} << 32 | start;
}

// Among the block's first `threads` threads.
__device__ inline void synchronize_first(int threads) {
  asm volatile("bar.sync 1, %0;" ::"r"(threads) : "memory");
}

// Before the first product after other instructions have used its sums.
__device__ inline void begin_products() {
  asm volatile("wgmma.fence.sync.aligned;" ::: "memory");
}

__device__ inline void commit_products() {
  asm volatile("wgmma.commit_group.sync.aligned;" ::: "memory");
}

// Until at most `Pending` commits are unfinished.
template <int Pending>
__device__ inline void await_products() {
  asm volatile("wgmma.wait_group.sync.aligned %0;" ::"n"(Pending) : "memory");
}

// Keeps the compiler from moving uses of the sums across this point.
template <int Count>
__device__ inline void pin(float (&sums)[Count]) {
#pragma unroll
  for (float& sum : sums) {
    asm volatile("" : "+f"(sum)::"memory");
  }
}

#define SACCADE_SUMS_4(at) \
  "+f"(sums[at]), "+f"(sums[(at) + 1]), "+f"(sums[(at) + 2]), "+f"(sums[(at) + 3])
#define SACCADE_SUMS_16(at) \
  SACCADE_SUMS_4(at), SACCADE_SUMS_4((at) + 4), SACCADE_SUMS_4((at) + 8), SACCADE_SUMS_4((at) + 12)
#define SACCADE_NAMES_16 "%0,%1,%2,%3,%4,%5,%6,%7,%8,%9,%10,%11,%12,%13,%14,%15"
#define SACCADE_NAMES_32 \
  SACCADE_NAMES_16 ",%16,%17,%18,%19,%20,%21,%22,%23,%24,%25,%26,%27,%28,%29,%30,%31"
#define SACCADE_NAMES_48 \
  SACCADE_NAMES_32 ",%32,%33,%34,%35,%36,%37,%38,%39,%40,%41,%42,%43,%44,%45,%46,%47"
#define SACCADE_NAMES_64 \
  SACCADE_NAMES_48 ",%48,%49,%50,%51,%52,%53,%54,%55,%56,%57,%58,%59,%60,%61,%62,%63"
#define SACCADE_NAMES_80 \
  SACCADE_NAMES_64 ",%64,%65,%66,%67,%68,%69,%70,%71,%72,%73,%74,%75,%76,%77,%78,%79"
#define SACCADE_NAMES_96 \
  SACCADE_NAMES_80 ",%80,%81,%82,%83,%84,%85,%86,%87,%88,%89,%90,%91,%92,%93,%94,%95"
#define SACCADE_NAMES_112 \
  SACCADE_NAMES_96 ",%96,%97,%98,%99,%100,%101,%102,%103,%104,%105,%106,%107,%108,%109,%110,%111"
#define SACCADE_NAMES_120 SACCADE_NAMES_112 ",%112,%113,%114,%115,%116,%117,%118,%119"
#define SACCADE_NAMES_128 SACCADE_NAMES_120 ",%120,%121,%122,%123,%124,%125,%126,%127"
#define SACCADE_SUMS_64(at)                                                    \
  SACCADE_SUMS_16(at), SACCADE_SUMS_16((at) + 16), SACCADE_SUMS_16((at) + 32), \
      SACCADE_SUMS_16((at) + 48)
#define SACCADE_PRODUCT(shape, names, matrices, ...)                                       \
  asm volatile("wgmma.mma_async.sync.aligned." shape ".f32.f16.f16 {" names "}, " matrices \
               ", 1, 1, 1, 0, 0;"                                                          \
               : __VA_ARGS__                                                               \
               : "l"(left), "l"(right))

// Starts adding the product of 64 rows and 2 * Count columns, over 16 FP16 numbers. Of each 8
// columns, a thread gets columns 2 * (lane % 4) and the next, first in row 16 * warp + lane / 4 and
// then 8 rows below.
template <int Count>
__device__ inline void multiply(float (&sums)[Count], std::uint64_t left, std::uint64_t right) {
  if constexpr (Count == 8) {
    SACCADE_PRODUCT("m64n16k16", "%0,%1,%2,%3,%4,%5,%6,%7", "%8, %9", SACCADE_SUMS_4(0),
                    SACCADE_SUMS_4(4));
  } else if constexpr (Count == 16) {
    SACCADE_PRODUCT("m64n32k16", SACCADE_NAMES_16, "%16, %17", SACCADE_SUMS_16(0));
  } else if constexpr (Count == 32) {
    SACCADE_PRODUCT("m64n64k16", SACCADE_NAMES_32, "%32, %33", SACCADE_SUMS_16(0),
                    SACCADE_SUMS_16(16));
  } else if constexpr (Count == 48) {
    SACCADE_PRODUCT("m64n96k16", SACCADE_NAMES_48, "%48, %49", SACCADE_SUMS_16(0),
                    SACCADE_SUMS_16(16), SACCADE_SUMS_16(32));
  } else if constexpr (Count == 64) {
    SACCADE_PRODUCT("m64n128k16", SACCADE_NAMES_64, "%64, %65", SACCADE_SUMS_64(0));
  } else if constexpr (Count == 80) {
    SACCADE_PRODUCT("m64n160k16", SACCADE_NAMES_80, "%80, %81", SACCADE_SUMS_64(0),
                    SACCADE_SUMS_16(64));
  } else if constexpr (Count == 96) {
    SACCADE_PRODUCT("m64n192k16", SACCADE_NAMES_96, "%96, %97", SACCADE_SUMS_64(0),
                    SACCADE_SUMS_16(64), SACCADE_SUMS_16(80));
  } else {
    static_assert(Count == 128);
    SACCADE_PRODUCT("m64n256k16", SACCADE_NAMES_128, "%128, %129", SACCADE_SUMS_64(0),
                    SACCADE_SUMS_64(64));
  }
}

#define SACCADE_MIXTURE(shape, names, matrices, ...)                                       \
  asm volatile("wgmma.mma_async.sync.aligned." shape ".f32.f16.f16 {" names "}, " matrices \
               ", 1, 1, 1, 1;"                                                             \
               : __VA_ARGS__                                                               \
               : "r"(left[0]), "r"(left[1]), "r"(left[2]), "r"(left[3]), "l"(right))

// The same with the left matrix in registers, and a row of the right one for each of the 16 terms.
template <int Count>
__device__ inline void multiply(float (&sums)[Count], const unsigned (&left)[4],
                                std::uint64_t right) {
  if constexpr (Count == 16) {
    SACCADE_MIXTURE("m64n32k16", SACCADE_NAMES_16, "{%16,%17,%18,%19}, %20", SACCADE_SUMS_16(0));
  } else {
    static_assert(Count == 32);
    SACCADE_MIXTURE("m64n64k16", SACCADE_NAMES_32, "{%32,%33,%34,%35}, %36", SACCADE_SUMS_16(0),
                    SACCADE_SUMS_16(16));
  }
}

}  // namespace saccade::kernels::hopper

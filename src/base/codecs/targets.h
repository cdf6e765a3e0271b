// The instruction sets that the codecs are compiled for. Include this before any header of Highway.
#pragma once

// The others would add compile time and no speed. All of these have vectors of a fixed size, which the
// searches keep in structs and arrays.
#define HWY_DISABLED_TARGETS (~(HWY_SCALAR | HWY_EMU128 | HWY_SSE4 | HWY_AVX2 | HWY_AVX3 | HWY_NEON))

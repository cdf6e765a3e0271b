// clang-tidy includes this first, with libc++, so that it refuses what a Mac's compiler would: there
// uint64_t is unsigned long long, and so not the same type as size_t.
#pragma once

#include <bits/types.h>
#define __int64_t long long
#define __uint64_t unsigned long long
#include <stdint.h>
#undef __INT64_C
#undef __UINT64_C
#define __INT64_C(number) number##LL
#define __UINT64_C(number) number##ULL

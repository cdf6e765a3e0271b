// Sentences that depend on the machine. The page fills in the same ones.
#pragma once

#include <string_view>

namespace weigh {

inline constexpr std::string_view kOldCardPhrase =
    "vLLM needs compute capability {} for this model, and {} has {}. Choose --runtime llama.cpp.";
inline constexpr std::string_view kNoFp8Phrase =
    "{} is not known to compute in FP8. Without it, fp8 saves memory but no time.";
inline constexpr std::string_view kEqualSharesPhrase =
    "{} gives each card an equal share, so all count as the smallest. llama.cpp can use them in full.";
inline constexpr std::string_view kCardOrderPhrase =
    "`llama-server --list-devices` must show the cards in this order.";

}  // namespace weigh

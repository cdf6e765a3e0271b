// Where each of llama.cpp's architectures can multiply a pooled vector by a matrix.
#pragma once

#include <cstdint>
#include <string_view>

namespace weigh {

enum class DensePlace : std::uint8_t {
  kNowhere,
  kAfterAnyPooling,   // "dense_2"
  kHeadOnFirstToken,  // a classifier's "cls" with its tanh, then "cls.output"
  kHeadOnMean,        // "cls.output"
};

struct DenseSlot {
  std::string_view architecture;
  DensePlace place = DensePlace::kNowhere;
  bool takes_bias = true;
  bool has_second = false;   // "dense_3", which gives the layers' width
  bool has_answers = false;  // besides, it can rank by a softmax over the rows of "cls.output"
};

DenseSlot dense_slot_of(std::string_view architecture);

}  // namespace weigh

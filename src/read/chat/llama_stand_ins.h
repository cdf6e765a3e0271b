// llama.cpp's chat code asks a loaded model for its templates and their tokens. Here a ChatTemplate answers,
// so that no model is loaded and the rest of llama.cpp is not linked.
#pragma once

#include "read/chat/chat_template.h"

struct llama_vocab {
  weigh::ChatTemplate chat;
};

struct llama_model {
  llama_vocab vocab;
};

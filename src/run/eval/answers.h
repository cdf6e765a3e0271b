// Puts the user's questions to a model.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "base/core/monitor.h"
#include "run/eval/checks.h"
#include "run/runner/engine.h"

namespace weigh {

struct Exam {
  std::vector<Question> questions;
  std::uint64_t repeats = 1;       // above one, answers are sampled with the seeds 1, 2 and so on
  bool continues_prompts = false;  // for a model without a chat template
  int threads = 0;
};

// Each gives a question's repeats together, question by question.
// A llama-server runs on loopback only while an answer is not yet stored.
std::vector<std::string> answers_of(const Runnable& model, const Exam& exam, const Monitor& monitor);
std::vector<std::string> answers_of(const std::string& address, const Exam& exam, const Monitor& monitor);

}  // namespace weigh

// The README.md of a repository of quants, and its plot.
#pragma once

#include <string>
#include <vector>

#include "read/formats/model_card.h"
#include "run/eval/results.h"

namespace weigh {

inline constexpr const char* kPlotFile = "quality.svg";

struct CardRow {
  std::string tag;   // that picks it after a colon
  std::string file;  // the first, if it is split
  std::size_t parts = 1;
  std::string fits;  // the smallest card
  const Candidate* measured = nullptr;
};

struct CardContents {
  ModelCard front;
  std::string name;        // of the model, in characters that are safe anywhere
  std::string repository;  // may be empty
  std::vector<CardRow> rows;
  std::string method;  // of the measuring, in sentences of weigh's own
  std::string projector;
  std::string imatrix;
  std::string server_flag;
  std::vector<std::string> notes;  // for the caller of an embedder or reranker
  std::string run_flags;
  bool suits_ollama = true;  // the repository gives it the same prompts
  bool needs_newer_ollama = false;
  std::string command;  // that makes it all again
};

std::string card_text(const CardContents& card);
std::string plot_svg(const std::vector<CardRow>& rows);

// What the table and the plot show as lost: the KL divergence, or for a model that writes no text, the share
// that disagrees.
Estimate loss_of(const Candidate& candidate);

}  // namespace weigh

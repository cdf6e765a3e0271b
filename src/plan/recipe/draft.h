// The first step of every conversion: each target's recipe and side data, from the source's headers alone.
#pragma once

#include <memory>
#include <span>
#include <string>
#include <vector>

#include "base/io/network_hooks.h"
#include "plan/recipe/folder_recipe.h"
#include "plan/recipe/key_edits.h"
#include "plan/recipe/output.h"
#include "plan/recipe/recipe.h"
#include "read/source/source.h"

namespace weigh {

struct DraftOptions {
  MixOptions mix;
  std::string pre_tokenizer;  // llama.cpp's name, in place of the one recognised
  bool needs_tokenizer = true;
  FolderOptions folder;
  std::string original;  // the model whose config and tokenizer a folder made from a GGUF takes
  NetworkHooks network;
  bool keeps_mtp = true;
  bool with_card_keys = false;
  bool is_reference = false;  // only weigh runs the file, in the original's place
  bool is_outlook = false;    // nothing will be written, so an approximation needs no allowance
  KeyEdits edits;
  std::string chat_template;  // read from the file that `edits` names
};

// Calibration or a search may still change its recipe.
struct Draft {
  Recipe recipe;
  std::shared_ptr<const SideData> side;
};

// One for each target. Those of GGUF share their layout. Throws for a target that the source cannot become.
std::vector<Draft> draft_outputs(const Source& source, std::span<const Target> targets,
                                 const DraftOptions& options, std::vector<std::string>& warnings);

}  // namespace weigh

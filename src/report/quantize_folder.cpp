#include "report/quantize_job.h"

#include "recipe/folder_recipe.h"

namespace weigh {

void quantize_to_folder(QuantizeJob&, const FolderTarget&) {}

}  // namespace weigh

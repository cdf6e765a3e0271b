// The unit of work: some rows of one tensor, read once and encoded for every output that wants them.
#pragma once

#include <cstdint>
#include <vector>

#include "convert/importance.h"
#include "convert/view_reader.h"
#include "core/error.h"
#include "io/output_file.h"

namespace weigh {

// Where one output keeps a tensor.
struct Destination {
  OutputFile* file = nullptr;
  std::uint64_t offset = 0;
  DType type = DType::kF32;
};

struct Job {
  const OutputTensor* tensor = nullptr;
  RowRange rows;  // within one piece and one matrix
  std::vector<Destination> destinations;
};

// The weights hold what the output cannot, so that trying again is no use.
class UnwritableValue : public Error {
 public:
  explicit UnwritableValue(const std::string& message) : Error(ErrorKind::kInput, message) {}
};

// Throws unless run_job can make `tensor` in `type`.
void require_convertible(const Model& model, const OutputTensor& tensor, DType type);

// Safe to call concurrently.
void run_job(const Model& model, const Importance& importance, const Job& job);

}  // namespace weigh

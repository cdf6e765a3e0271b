#include "read/dataset/dataset.h"

#include <fmt/format.h>

#include <algorithm>
#include <filesystem>
#include <optional>
#include <utility>

#include "base/core/error.h"
#include "base/core/text.h"
#include "base/core/units.h"
#include "base/io/local_folder.h"
#include "base/io/user_text.h"
#include "read/dataset/fields.h"
#include "read/dataset/rows.h"

namespace weigh {
namespace {

namespace fs = std::filesystem;

// The fields are chosen by this many rows of each file.
constexpr std::size_t kFirstRows = 20;
// Of more than this, only evenly spaced runs are read, where the format allows.
constexpr std::uint64_t kMostReadBytes = 64 * kMiB;

// What Hugging Face's tools put beside the data.
bool describes_data(const std::string& path) {
  const std::string name = to_lower(fs::path(path).filename().string());
  return name == "readme.md" || name.starts_with("license") || name == "dataset_info.json" ||
         name == "dataset_infos.json" || name == "dataset_dict.json" || name == "state.json";
}

// The end of a line, or else of a word, or else of a character, in the second half of `text`.
std::size_t cut_in(std::string_view text) {
  for (const char gap : {'\n', ' '}) {
    const std::size_t found = text.rfind(gap);
    if (found != std::string_view::npos && found > text.size() / 2) return found + 1;
  }
  std::size_t end = text.size() - 1;
  while (end > 1 && (text[end] & 0xc0) == 0x80) --end;
  return end;
}

// Adds one file to the sample.
class FileSampler {
 public:
  FileSampler(const DatasetRequest& request, const std::string& path, Sample& sample)
      : request_(request), path_(path), sample_(sample) {}

  // It skips `jump` times as much as it reads, if it can. Gives the share of the file that was read.
  double read(double jump, std::vector<std::string>& warnings, bool takes_pieces = true) {
    TextReader reader(path_, kMaxStreamedBytes, request_.cancel);
    std::string piece = reader.read();
    const TextFormat format = text_format(path_, piece);
    if (format != TextFormat::kPlain)
      cutter_ = format == TextFormat::kCsv ? csv_cutter(path_) : json_cutter(path_, takes_pieces);
    if (!cutter_ && text_format("", piece) == TextFormat::kJson)
      warnings.push_back(fmt::format(
          "{} is taken as plain text, escapes and all. If it holds rows of JSON, end its name in .jsonl.",
          path_));
    std::uint64_t read_bytes = 0;
    std::uint64_t skipped_bytes = 0;
    for (std::uint64_t run = 0; !piece.empty() && read_bytes < kMaxStreamedBytes; piece = reader.read()) {
      throw_if_cancelled(request_.cancel);
      add(piece);
      if (has_row_after_pieces_) return read_whole_rows(jump, warnings);
      read_bytes += piece.size();
      const auto gap = static_cast<std::uint64_t>(static_cast<double>(run += piece.size()) * jump);
      const bool may_jump =
          gap > 0 && run >= 16 * request_.passage_bytes && (!cutter_ || cutter_->is_one_a_line());
      if (!may_jump || !reader.skip(gap)) continue;
      skipped_bytes += gap;
      run = 0;
      is_after_jump_ = true;
      unsampled_.clear();
      if (cutter_) cutter_->drop_unfinished();
    }
    const bool is_cut = !piece.empty() || reader.is_cut();
    if (is_cut)
      warnings.push_back(fmt::format(
          "Only the first {} of {} were sampled. Unpacked, plain text and JSON Lines are sampled whole.",
          format_binary_bytes(kMaxStreamedBytes), path_));
    if (cutter_ && !is_cut) cutter_->end([&](RawRow&& row) { add_row(std::move(row)); });
    if (cutter_ && !fields_) settle_fields();
    if (!fields_ && !refusal_.empty()) fail("{}", refusal_);
    if (!other_list_.empty())
      warnings.push_back(fmt::format("The rows of {} are taken from its list '{}', and '{}' is left out.",
                                     path_, list_, other_list_));
    add_text("", /*ends=*/true);
    if (lacking_rows_ > 0)
      warnings.push_back(fmt::format("{} of {} rows that were read of {} have no '{}', and are left out.",
                                     format_exact(lacking_rows_), format_exact(parsed_rows_), path_,
                                     field()));
    return read_bytes == 0
               ? 1
               : static_cast<double>(read_bytes) / static_cast<double>(read_bytes + skipped_bytes);
  }

  std::string field() const { return fields_ ? printable(fields_->label()) : ""; }

 private:
  // The long object was only the first of the rows, so its lists are not the data.
  double read_whole_rows(double jump, std::vector<std::string>& warnings) {
    sample_ = before_pieces_.value_or(sample_);
    FileSampler again(request_, path_, sample_);
    const double share = again.read(jump, warnings, /*takes_pieces=*/false);
    fields_ = again.fields_;
    return share;
  }

  void add(std::string_view piece) {
    if (is_after_jump_) {
      const std::size_t end = piece.find('\n');
      if (end == std::string_view::npos && cutter_) return;
      piece.remove_prefix(end + 1);
      is_after_jump_ = continues_ = false;
    }
    if (!cutter_) return add_text(piece, /*ends=*/false);
    cutter_->add(piece, [&](RawRow&& row) { add_row(std::move(row)); });
  }

  void add_text(std::string_view text, bool ends) {
    unsampled_ += text;
    std::string_view rest = unsampled_;
    while (rest.size() > request_.passage_bytes || (ends && !rest.empty())) {
      const std::size_t length =
          rest.size() > request_.passage_bytes ? cut_in(rest.substr(0, request_.passage_bytes)) : rest.size();
      if (sample_.wants_next())
        sample_.keep({.text = std::string(rest.substr(0, length)), .continues = continues_});
      rest.remove_prefix(length);
      continues_ = true;
    }
    unsampled_.erase(0, unsampled_.size() - rest.size());
    continues_ = continues_ && !ends;
  }

  void add_row(RawRow&& row) {
    if (row.is_piece) {
      if (!before_pieces_) before_pieces_ = sample_;
      add_piece(cutter_->parse(row));
    } else if (before_pieces_) {
      has_row_after_pieces_ = true;
    } else if (!fields_) {
      first_rows_.push_back(cutter_->parse(row));
      if (first_rows_.size() == kFirstRows) settle_fields();
    } else if (row.bytes() > request_.passage_bytes) {
      add_passage(take(cutter_->parse(row)));
    } else if (sample_.wants_next()) {
      if (Passage passage = take(cutter_->parse(row)); passage.bytes() > 0) sample_.keep(std::move(passage));
    }
  }

  // The first list that has texts is read. Pieces before it may hold other things, such as another column.
  void add_piece(const JsonNode& piece) {
    WrappedRows wrapped = wrapped_rows(piece, request_.field, list_);
    if (wrapped.rows.empty() && !list_.empty()) {
      if (other_list_.empty()) other_list_ = wrapped_rows(piece, request_.field).list;
      return;
    }
    const bool is_one_row = wrapped.rows.empty();
    if (is_one_row) wrapped.rows = {piece};
    try {
      if (!fields_) choose_by(wrapped.rows);
    } catch (const Error& error) {
      if (refusal_.empty() || !is_one_row) refusal_ = error.what();
      return;
    }
    list_ = wrapped.list;
    if (is_one_row) return add_passage(passage_of(piece, fields_.value_or(Fields())));
    for (const JsonNode& row : wrapped.rows) add_passage(take(row));
  }

  void choose_by(std::span<const JsonNode> rows) {
    fields_ = choose_fields(rows.first(std::min(rows.size(), kFirstRows)), request_.field, path_);
  }

  void settle_fields() {
    if (first_rows_.size() == 1) {
      WrappedRows wrapped = wrapped_rows(first_rows_.front(), request_.field);
      if (!wrapped.rows.empty()) first_rows_ = std::move(wrapped.rows);
    }
    if (first_rows_.empty()) return;
    choose_by(first_rows_);
    for (const JsonNode& row : std::exchange(first_rows_, {})) add_passage(take(row));
  }

  Passage take(const JsonNode& row) {
    Passage passage = passage_of(row, *fields_);
    ++parsed_rows_;
    if (passage.bytes() == 0) ++lacking_rows_;
    return passage;
  }

  void add_passage(Passage passage) {
    if (passage.chat.empty()) return add_text(passage.text, /*ends=*/true);
    if (sample_.wants_next()) sample_.keep(std::move(passage));
  }

  const DatasetRequest& request_;
  const std::string& path_;
  Sample& sample_;
  std::unique_ptr<RowCutter> cutter_;  // none for plain text
  std::optional<Fields> fields_;
  std::vector<JsonNode> first_rows_;
  std::string list_;        // of a long object, that the rows are taken from
  std::string other_list_;  // that is left out
  std::string refusal_;     // why its pieces so far gave no rows
  std::optional<Sample> before_pieces_;
  bool has_row_after_pieces_ = false;
  std::string unsampled_;
  bool continues_ = false;
  bool is_after_jump_ = false;
  std::uint64_t parsed_rows_ = 0;
  std::uint64_t lacking_rows_ = 0;
};

std::vector<FileEntry> files_at(const std::string& path, std::vector<std::string>& warnings) {
  std::error_code no_size;
  if (!fs::is_directory(path, no_size))
    return {{path, fs::is_regular_file(path, no_size) ? fs::file_size(path) : 0}};
  std::vector<FileEntry> files = local_folder(path)->list().value_or(std::vector<FileEntry>());
  if (!std::ranges::all_of(files, describes_data, &FileEntry::path))
    std::erase_if(files, [](const FileEntry& file) { return describes_data(file.path); });
  std::erase_if(files, [&](const FileEntry& file) {
    const fs::path whole = fs::path(path) / file.path;
    if (!fs::is_other(whole, no_size)) return false;
    warnings.push_back(fmt::format("{} is a pipe, a device or a socket, and is left out.", whole.string()));
    return true;
  });
  if (files.empty()) fail("the folder {} has no files. Name a text, a data set, or a folder of them.", path);
  for (FileEntry& file : files) file.path = fs::path(path) / file.path;
  return files;
}

}  // namespace

Dataset read_dataset(const DatasetRequest& request) {
  Dataset dataset;
  const std::vector<FileEntry> files = files_at(request.path, dataset.warnings);
  double all_bytes = 0;
  for (const FileEntry& file : files) all_bytes += static_cast<double>(file.size);
  const double jump =
      std::max(0.0, all_bytes / static_cast<double>(std::max(kMostReadBytes, 4 * request.sample_bytes)) - 1);
  Sample sample(request.sample_bytes);
  std::vector<std::string> fields;
  std::vector<std::string> unread;
  double skipped_bytes = 0;
  for (const FileEntry& file : files) {
    FileSampler sampler(request, file.path, sample);
    try {
      skipped_bytes += static_cast<double>(file.size) * (1 - sampler.read(jump, dataset.warnings));
    } catch (const Error& error) {
      if (error.kind() == ErrorKind::kCancelled) throw;
      unread.emplace_back(error.what());
    }
    if (!sampler.field().empty()) fields.push_back(sampler.field());
  }
  // A folder of texts may hold a picture too.
  if (2 * unread.size() >= files.size()) fail("{}", unread.front());
  if (!unread.empty())
    dataset.warnings.push_back(fmt::format("{} of the {} files in {} are left out. {}", unread.size(),
                                           files.size(), request.path, unread.front()));
  if (!request.field.empty() && fields.empty())
    dataset.warnings.push_back(
        fmt::format("{} is plain text, so --field does not apply to it.", request.path));
  remove_repeats(fields);
  dataset.field = join(fields, ", ");
  dataset.share = sample.share() * (1 - skipped_bytes / std::max(all_bytes, 1.0));
  dataset.passages = sample.take();
  return dataset;
}

}  // namespace weigh

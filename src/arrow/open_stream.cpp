#include <arrow/buffer.h>
#include <arrow/c/abi.h>
#include <arrow/c/bridge.h>
#include <arrow/io/memory.h>
#include <arrow/ipc/reader.h>
#include <arrow/record_batch.h>
#include <parquet/arrow/reader.h>

#include <functional>

#include "data/formats/arrow_interface.h"

namespace {

using Batch = std::shared_ptr<arrow::RecordBatch>;
using Source = std::shared_ptr<arrow::io::BufferReader>;

// Arrow's readers trust a file's offsets, and so does the C interface.
class CheckedBatches final : public arrow::RecordBatchReader {
 public:
  CheckedBatches(std::shared_ptr<arrow::Schema> schema, std::function<arrow::Result<Batch>()> next)
      : schema_(std::move(schema)), next_(std::move(next)) {}

  std::shared_ptr<arrow::Schema> schema() const override { return schema_; }

  arrow::Status ReadNext(Batch* batch) override try {
    ARROW_ASSIGN_OR_RAISE(*batch, next_());
    return *batch ? (*batch)->ValidateFull() : arrow::Status::OK();
  } catch (const std::exception& error) {
    return arrow::Status::Invalid(error.what());
  }

 private:
  std::shared_ptr<arrow::Schema> schema_;
  std::function<arrow::Result<Batch>()> next_;
};

using Opened = arrow::Result<std::shared_ptr<CheckedBatches>>;

// With no threads, so that a process may fork afterwards; and in small batches, since a row may hold a picture.
Opened open_parquet(const Source& source) {
  constexpr int64_t kRowsAtOnce = 256;
  parquet::ArrowReaderProperties properties(false);
  properties.set_pre_buffer(false);
  properties.set_batch_size(kRowsAtOnce);
  parquet::ReaderProperties checking;
  checking.set_page_checksum_verification(true);
  parquet::arrow::FileReaderBuilder builder;
  ARROW_RETURN_NOT_OK(builder.Open(source, checking));
  ARROW_ASSIGN_OR_RAISE(const std::shared_ptr<parquet::arrow::FileReader> file,
                        builder.properties(properties)->Build());
  std::shared_ptr<arrow::Schema> schema;
  ARROW_RETURN_NOT_OK(file->GetSchema(&schema));
  ARROW_ASSIGN_OR_RAISE(const std::shared_ptr<arrow::RecordBatchReader> batches, file->GetRecordBatchReader());
  // A pair, so that the batches go before their file.
  return std::make_shared<CheckedBatches>(schema, [both = std::pair(file, batches)] { return both.second->Next(); });
}

Opened open_ipc(const Source& source, bool has_footer) {
  auto options = arrow::ipc::IpcReadOptions::Defaults();
  options.use_threads = false;
  if (!has_footer) {
    ARROW_ASSIGN_OR_RAISE(const auto batches, arrow::ipc::RecordBatchStreamReader::Open(source, options));
    return std::make_shared<CheckedBatches>(batches->schema(), [batches] { return batches->Next(); });
  }
  ARROW_ASSIGN_OR_RAISE(const auto file, arrow::ipc::RecordBatchFileReader::Open(source, options));
  return std::make_shared<CheckedBatches>(file->schema(), [file, next = 0]() mutable -> arrow::Result<Batch> {
    return next < file->num_record_batches() ? file->ReadRecordBatch(next++) : Batch();
  });
}

arrow::Status open_stream(std::string_view bytes, ArrowArrayStream* stream) try {
  const auto source = std::make_shared<arrow::io::BufferReader>(std::make_shared<arrow::Buffer>(bytes));
  ARROW_ASSIGN_OR_RAISE(const auto batches, bytes.starts_with("PAR1") ? open_parquet(source)
                                                                      : open_ipc(source, bytes.starts_with("ARROW1")));
  return arrow::ExportRecordBatchReader(batches, stream);
} catch (const std::exception& error) {
  return arrow::Status::Invalid(error.what());
}

}  // namespace

const char* burnish_arrow_open(const void* bytes, size_t size, ArrowArrayStream* stream) {
  thread_local std::string fault;
  const arrow::Status status = open_stream({static_cast<const char*>(bytes), size}, stream);
  fault = status.message();
  return status.ok() ? nullptr : fault.c_str();
}

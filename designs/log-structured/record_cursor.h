#pragma once

#include <memory>
#include <vector>

#include "designs/log-structured/index_record.h"

namespace sealbench::lsm {

// Index records in ascending order of LBA, one for each. What it reads must not change meanwhile.
class RecordCursor {
 public:
  virtual ~RecordCursor() = default;
  virtual bool next(IndexRecord& out) = 0;
};

// The newest record of each LBA among several cursors.
class MergeCursor final : public RecordCursor {
 public:
  // Newest first.
  void add(std::unique_ptr<RecordCursor> cursor) {
    Input input{std::move(cursor), {}};
    if (input.cursor->next(input.head)) inputs_.push_back(std::move(input));
  }

  bool next(IndexRecord& out) override {
    if (inputs_.empty()) return false;
    const IndexRecord* lowest = &inputs_.front().head;
    for (const Input& input : inputs_) {
      if (input.head.lba < lowest->lba) lowest = &input.head;
    }
    out = *lowest;
    for (auto input = inputs_.begin(); input != inputs_.end();) {
      const bool ended = input->head.lba == out.lba && !input->cursor->next(input->head);
      input = ended ? inputs_.erase(input) : input + 1;
    }
    return true;
  }

 private:
  struct Input {
    std::unique_ptr<RecordCursor> cursor;
    IndexRecord head;
  };

  std::vector<Input> inputs_;
};

}  // namespace sealbench::lsm

#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "sink/sink.h"

// Detections as rows of RFC 4180.
namespace saccade::sink {

// Without it Excel reads a file in the machine's legacy encoding.
constexpr std::string_view byte_order_mark = "\xEF\xBB\xBF";
constexpr std::string_view csv_line_end = "\r\n";
constexpr std::string_view csv_columns =
    "source,frame,pts,time,width,height,label,class,score,left,top,right,bottom,track,tags";

// The columns that may follow those.
struct CsvExtras {
  bool attributes = false;  // For a run with classifiers.
  bool speed = false;       // For one with a `ground`.
};

std::string csv_header(CsvExtras extras);
bool is_csv_header(std::string_view row);

// A field from any bytes. An apostrophe goes wherever a spreadsheet could see a formula begin.
std::string csv_field(std::string_view text);

// The text that csv_field() made this field from.
std::string csv_text(std::string_view field);

void append_rows(std::string& out, const FrameResult& result,
                 const std::vector<std::string>& labels, CsvExtras extras);

}  // namespace saccade::sink

#include "base/storage/file_stamp.h"

#include <sys/stat.h>

namespace saccade {

FileStamp::FileStamp(const std::filesystem::path& path) {
  if (struct stat file{}; stat(path.c_str(), &file) == 0) {
    facts_ = {static_cast<std::int64_t>(file.st_dev),
              static_cast<std::int64_t>(file.st_ino),
              file.st_size,
              file.st_mtim.tv_sec,
              file.st_mtim.tv_nsec,
              file.st_ctim.tv_sec,
              file.st_ctim.tv_nsec};
  } else {
    absent_ = path;
  }
}

}  // namespace saccade

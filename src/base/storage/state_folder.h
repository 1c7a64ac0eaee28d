#pragma once

#include <filesystem>
#include <system_error>

// Keeps other users out of the state folder: the token, passwords, events and pictures.
namespace saccade {

// Gives a folder that everyone may enter the mode 0700. One that is not Saccade's alone, such as
// /tmp or a home, keeps its mode, and Saccade's own folders in it are closed instead.
void close_state_folder(const std::filesystem::path& folder);

// Call it before writing there, with the folder inside that is to be used, if any. Gives the cause
// when the folder cannot be made.
std::error_code make_state_folder(const std::filesystem::path& folder,
                                  const char* inside = nullptr);

// Call it before writing an output, which could else be the first to make the state folder.
void make_state_folder_if_it_holds(const std::filesystem::path& folder,
                                   const std::filesystem::path& output);

}  // namespace saccade

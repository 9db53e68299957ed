#pragma once

// Landlock 1, which Linux has up to 5.18, answers EXDEV to every rename or hard link between two folders. Triton makes
// such a rename for each file that it caches. These functions do the same job with a copy. The copy is made under a
// temporary name in the destination's folder and then renamed, so it still appears whole or not at all.
namespace kernelpad {

// Each takes the `answer` and the arguments of a call that was just made. If that call was refused with EXDEV although
// both paths are on one file system, it makes the copy. It returns what the call should return, and sets errno.
int rename_if_refused(int answer, int from_folder, const char* from, int to_folder, const char* to, unsigned flags);
int link_if_refused(int answer, int from_folder, const char* from, int to_folder, const char* to);

}  // namespace kernelpad

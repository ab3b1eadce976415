/* Makes the folders that a node keeps its state in. */
#pragma once

/* Opens a folder, making it and its parents if need be, for the owner alone. -1 sets errno. */
int folder_open(const char *path);

/* Removes a tree that a workload made, whatever its depth and modes. It follows no link, and
 * leaves alone what is mounted there. */
#pragma once

/* Empties the open DIR. Nothing may be writing to it. */
void tree_empty(int dir);

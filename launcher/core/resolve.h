#pragma once

#include "common/resolve.h"

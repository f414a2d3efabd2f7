// Any element type, as doubles.
#pragma once

#include "compare.h"

namespace dnm {

void widen(Values values, size_t start, size_t count, double* target);
long double exactly(Values values, size_t position);  // holds any 64-bit integer too
bool has_avx2();

}  // namespace dnm

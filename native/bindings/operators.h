#pragma once

#include <nanobind/nanobind.h>

void bind_comparison(nanobind::module_& module);
void bind_launches(nanobind::module_& module);

# With dnmetis and openvino installed in the active Python:
#   cmake -S . -B build && cmake --build build
cmake_minimum_required(VERSION 3.20)
project(dnmetis_openvino LANGUAGES CXX)

find_package(Python REQUIRED COMPONENTS Interpreter)
function(ask_python result)
  execute_process(COMMAND ${Python_EXECUTABLE} -P ${ARGN} OUTPUT_VARIABLE answer
                  OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
  set(${result} "${answer}" PARENT_SCOPE)
endfunction()
ask_python(dnmetis_include -m dnmetis_orch backend include-dir)
if(NOT OpenVINO_DIR)
  ask_python(wheel -c "print(__import__('importlib.util').util.find_spec('openvino').submodule_search_locations[0])")
  set(OpenVINO_DIR "${wheel}/cmake")
endif()
find_package(OpenVINO REQUIRED COMPONENTS Runtime)

# The build tree's RPATH points at the wheel's libraries, whose soname changes with each release.
add_library(dnmetis_openvino MODULE backend.cpp)
target_compile_features(dnmetis_openvino PRIVATE cxx_std_17)
target_compile_options(dnmetis_openvino PRIVATE -Wall -Wextra)
target_include_directories(dnmetis_openvino PRIVATE "${dnmetis_include}")
target_link_libraries(dnmetis_openvino PRIVATE openvino::runtime)

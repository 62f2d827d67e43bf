# Use with add_subdirectory or FetchContent, or install it and call find_package(steady).
cmake_minimum_required(VERSION 3.18)
project(steady LANGUAGES CXX)

include(GNUInstallDirs)
find_package(benchmark REQUIRED)
find_package(OpenMP REQUIRED)
find_package(CUDAToolkit QUIET)
find_path(NUMA_INCLUDE_DIR numa.h REQUIRED)
find_library(NUMA_LIBRARY numa REQUIRED)
option(STEADY_WITH_CUDA "Find GPUs for --cuda, and mark NVTX ranges" ${CUDAToolkit_FOUND})

file(GLOB sources CONFIGURE_DEPENDS src/*.cpp src/host/*.cpp)
add_library(steady STATIC ${sources})
add_library(steady::steady ALIAS steady)
set_target_properties(steady PROPERTIES POSITION_INDEPENDENT_CODE ON)
target_compile_features(steady PUBLIC cxx_std_17)
target_include_directories(steady
  PUBLIC $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>
         $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>
  PRIVATE ${NUMA_INCLUDE_DIR})
target_link_libraries(steady PUBLIC benchmark::benchmark OpenMP::OpenMP_CXX PRIVATE ${NUMA_LIBRARY})
set(needs_cuda 0)
if(STEADY_WITH_CUDA)
  set(needs_cuda 1)
  find_package(CUDAToolkit REQUIRED)
  target_compile_definitions(steady PRIVATE STEADY_WITH_CUDA)
  target_link_libraries(steady PRIVATE CUDA::cudart_static ${CMAKE_DL_LIBS})
endif()

set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/steady)
configure_file(steady-config.cmake.in steady-config.cmake @ONLY)
install(TARGETS steady EXPORT steady-targets)
install(DIRECTORY include/ TYPE INCLUDE)
install(EXPORT steady-targets NAMESPACE steady:: DESTINATION ${package_folder})
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/steady-config.cmake DESTINATION ${package_folder})

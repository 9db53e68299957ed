# What the runner puts into a profiled harness is compiled into it, so that it stays one file that starts without CUDA.
kernelpad_embed(kernelpad_runner profiler_hook_files ${CMAKE_CURRENT_LIST_DIR}/hooks
                ${CMAKE_CURRENT_LIST_DIR}/hooks/sitecustomize.py ${CMAKE_CURRENT_LIST_DIR}/hooks/ncu.sh)

# FindCUDAToolkit insists on parts that a toolkit from pip or conda lacks; the tracer needs only CUPTI.
find_program(KERNELPAD_NVCC nvcc HINTS ENV CUDA_HOME ENV CUDA_PATH PATHS /usr/local/cuda PATH_SUFFIXES bin)
if(KERNELPAD_NVCC)
  file(REAL_PATH ${KERNELPAD_NVCC} toolkit)
  # It may be a script that starts the real one.
  execute_process(COMMAND ${KERNELPAD_NVCC} --dryrun -E -x cu /dev/null OUTPUT_QUIET ERROR_VARIABLE settings)
  if(settings MATCHES "_HERE_=([^\n]+)")
    file(REAL_PATH ${CMAKE_MATCH_1}/nvcc toolkit)
  endif()
  cmake_path(SET toolkit NORMALIZE ${toolkit}/../..)
  set(roots ${toolkit} ${toolkit}/extras/CUPTI ${toolkit}/targets/${CMAKE_SYSTEM_PROCESSOR}-linux)
  find_path(KERNELPAD_CUDA_INCLUDE cuda.h HINTS ${roots} PATH_SUFFIXES include)
  find_path(KERNELPAD_CUPTI_INCLUDE cupti.h HINTS ${roots} PATH_SUFFIXES include)
  find_library(KERNELPAD_CUPTI cupti HINTS ${roots} PATH_SUFFIXES lib64 lib)
endif()

set(cuda_major 0)
if(KERNELPAD_CUDA_INCLUDE AND KERNELPAD_CUPTI_INCLUDE AND KERNELPAD_CUPTI)
  file(STRINGS ${KERNELPAD_CUDA_INCLUDE}/cuda.h version REGEX "^#define CUDA_VERSION ")
  string(REGEX MATCH "[0-9]+" version "${version}")
  math(EXPR cuda_major "${version} / 1000")
endif()

set(tracer "")
if(cuda_major GREATER_EQUAL 12)
  add_library(kernelpad_cupti_tracer MODULE ${CMAKE_CURRENT_LIST_DIR}/cupti/tracer.cpp)
  target_include_directories(kernelpad_cupti_tracer SYSTEM PRIVATE ${KERNELPAD_CUPTI_INCLUDE} ${KERNELPAD_CUDA_INCLUDE})
  target_link_libraries(kernelpad_cupti_tracer PRIVATE ${KERNELPAD_CUPTI} Threads::Threads)
  # It is loaded into programs that have no sanitizer runtime.
  target_compile_options(kernelpad_cupti_tracer PRIVATE -fno-sanitize=all -fno-exceptions -fvisibility=hidden)
  target_link_options(kernelpad_cupti_tracer PRIVATE -fno-sanitize=all -s)
  # Its name tells the runner which libcupti to find and to link beside it.
  set_target_properties(kernelpad_cupti_tracer PROPERTIES
    PREFIX "" OUTPUT_NAME tracer-for-libcupti SUFFIX .so.${cuda_major}
    CUDA_MAJOR ${cuda_major} BUILD_WITH_INSTALL_RPATH ON INSTALL_RPATH "$ORIGIN")
  set(tracer ${CMAKE_CURRENT_BINARY_DIR}/tracer-for-libcupti.so.${cuda_major})
  add_dependencies(kernelpad_runner kernelpad_cupti_tracer)
else()
  message(STATUS "No CUPTI of CUDA 12 or later: the runner will not record CUDA timelines of its own")
endif()
kernelpad_embed(kernelpad_runner cupti_tracer_files ${CMAKE_CURRENT_BINARY_DIR} ${tracer})

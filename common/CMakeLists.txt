add_library(kernelpad_common STATIC)
kernelpad_sources(kernelpad_common job text base json zip)
kernelpad_sources(kernelpad_common http async)
kernelpad_sources(kernelpad_common trace)
kernelpad_optimise(kernelpad_common 2)
target_include_directories(kernelpad_common PUBLIC ${PROJECT_SOURCE_DIR})
set_source_files_properties(base/version.cpp PROPERTIES COMPILE_DEFINITIONS KERNELPAD_VERSION="${PROJECT_VERSION}")
target_link_libraries(kernelpad_common
  PUBLIC Boost::json Boost::url fmt::fmt OpenSSL::SSL OpenSSL::Crypto Threads::Threads ZLIB::ZLIB PkgConfig::libzip
  PRIVATE PkgConfig::libisal)

add_library(kernelpad_common STATIC)
kernelpad_sources(kernelpad_common text base json async http zip job trace)
target_include_directories(kernelpad_common PUBLIC ${PROJECT_SOURCE_DIR})
set_source_files_properties(base/version.cpp PROPERTIES COMPILE_DEFINITIONS KERNELPAD_VERSION="${PROJECT_VERSION}")
target_link_libraries(kernelpad_common
  PUBLIC Boost::json Boost::url fmt::fmt OpenSSL::SSL OpenSSL::Crypto Threads::Threads ZLIB::ZLIB PkgConfig::libzip
  PRIVATE PkgConfig::libisal)

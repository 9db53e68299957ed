set(web ${CMAKE_CURRENT_LIST_DIR})
file(GLOB_RECURSE web_files CONFIGURE_DEPENDS ${web}/*.html ${web}/*.css ${web}/*.js ${web}/*.svg)
kernelpad_embed(kernelpad_launcher service_page_files ${web} ${web_files})
kernelpad_embed(kernelpad_launcher openapi_files ${web} ${web}/openapi.json)

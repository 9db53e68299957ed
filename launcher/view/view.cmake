kernelpad_embed(kernelpad_launcher viewer_page_files ${CMAKE_CURRENT_LIST_DIR}/page
                ${CMAKE_CURRENT_LIST_DIR}/page/index.html ${CMAKE_CURRENT_LIST_DIR}/page/page.js)

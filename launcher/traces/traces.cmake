set(page ${CMAKE_CURRENT_LIST_DIR}/page)
kernelpad_embed(kernelpad_launcher viewer_page_files ${page} ${page}/index.html ${page}/page.js ${page}/perfetto.js)

set(script ${CMAKE_CURRENT_LIST_DIR}/kernelpad)
kernelpad_embed(kernelpad completion_files ${CMAKE_CURRENT_LIST_DIR} ${script}.bash ${script}.zsh ${script}.fish)

install(FILES ${script}.bash DESTINATION ${CMAKE_INSTALL_DATADIR}/bash-completion/completions RENAME kernelpad)
install(FILES ${script}.zsh DESTINATION ${CMAKE_INSTALL_DATADIR}/zsh/site-functions RENAME _kernelpad)
install(FILES ${script}.fish DESTINATION ${CMAKE_INSTALL_DATADIR}/fish/vendor_completions.d)

# What `kernelpad init` writes is what this repository runs.
file(GLOB workflows CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/.github/workflows/*_workflow.yml)
file(GLOB_RECURSE actions CONFIGURE_DEPENDS
  ${PROJECT_SOURCE_DIR}/.github/actions/kernelpad/*.yml ${PROJECT_SOURCE_DIR}/.github/actions/kernelpad/*.sh)
kernelpad_embed(kernelpad_launcher workflow_files ${PROJECT_SOURCE_DIR} ${workflows} ${actions})

widen_add_pytest(example.embed test_embed.py
  WIDEN=$<TARGET_FILE:widen_cli> EMBED=$<TARGET_FILE:embed>)
set_property(TEST example.embed PROPERTY ENVIRONMENT_MODIFICATION
  PYTHONPATH=path_list_append:${PROJECT_SOURCE_DIR}/apps/examples/embed)

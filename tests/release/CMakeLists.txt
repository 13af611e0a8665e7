# What release 0.1.0 promised. Later releases add files here, and change none.
foreach(subject library commands)
  widen_add_pytest(release.${subject} test_${subject}.py WIDEN=$<TARGET_FILE:widen_cli>
    WIDEN_ARCHIVE=$<TARGET_FILE:widen> WIDEN_GENERATOR=$<TARGET_FILE:widen_generator>)
endforeach()

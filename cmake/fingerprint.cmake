# Usage: cmake -DOUTPUT=FILE.cpp -P fingerprint.cmake SOURCE...
set(hashes "")
math(EXPR last "${CMAKE_ARGC} - 1")
foreach(at RANGE 4 ${last})
  file(SHA256 "${CMAKE_ARGV${at}}" hash)
  string(APPEND hashes ${hash})
endforeach()
string(SHA256 hash "${hashes}")
file(WRITE "${OUTPUT}" "namespace widen { extern const char kSourceFingerprint[] = \"${hash}\"; }\n")

#include "tests/support/support.h"

widen::Library widen::test::library_under_test() {
  return with_reference(kCatalogue);
}

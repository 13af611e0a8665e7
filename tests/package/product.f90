! Prints 6, through the drop-in, and 0, the status of a call into libwiden.a.
program product
  use iso_c_binding
  interface
    integer(c_int32_t) function create(threads, context, error) bind(c, name="widen_context_create")
      import
      integer(c_int32_t), value :: threads
      type(c_ptr) :: context
      type(c_ptr), value :: error
    end function
  end interface
  type(c_ptr) :: context
  real :: a(1) = 2, b(1) = 3, c(1)
  call sgemm("N", "N", 1, 1, 1, 1.0, a, 1, b, 1, 0.0, c, 1)
  print "(i0, 1x, i0)", nint(c(1)), create(2, context, c_null_ptr)
end program

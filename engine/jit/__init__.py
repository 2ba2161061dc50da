"""What the kernels need from the compiler. No other package imports numba."""

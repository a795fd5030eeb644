"""Every compiled function. No other package imports numba or llvmlite."""

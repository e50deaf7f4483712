"""Events that set each other off.

    rate of type d at t = background_d(t) + Σ over earlier events j of kernel_{d, type j}(t − t_j, mark j)

The kernel is a positive mixture of fixed shapes, so the log-likelihood is concave in its weights. `likelihood` has that
as a pure JAX function. The fit runs in NumPy and LAPACK, and compiles nothing.
"""

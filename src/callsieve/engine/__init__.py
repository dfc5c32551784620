"""A program and chunks of output in, events out.

Cython compiles each module that has a .pxd file beside it, from this same source. The .pxd only adds C types, so
an attribute or a method's argument that is added here must be added there too.
"""
